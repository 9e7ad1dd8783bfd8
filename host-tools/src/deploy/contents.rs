//! What is to be in a board's flash.

use tazzina::image::ALIGNMENT;

use crate::Result;
use crate::board::Board;
use crate::device::elf;

pub(super) const ERASED: u8 = 0xFF;

/// Bytes at an address.
#[derive(Clone)]
pub(super) struct Run {
    pub address: u32,
    pub bytes: Vec<u8>,
}

impl Run {
    pub fn end(&self) -> u64 {
        u64::from(self.address) + self.bytes.len() as u64
    }

    fn pad_to(&mut self, end: u64) {
        self.bytes.resize((end - u64::from(self.address)) as usize, ERASED);
    }
}

/// Perhaps a program, and runs of data. Nothing overlaps.
#[derive(Default)]
pub struct Contents {
    /// The ELF, and what it loads.
    program: Option<(Vec<u8>, Vec<Run>)>,
    data: Vec<Run>,
}

impl Contents {
    /// A firmware's ELF, which must leave the board's image area alone.
    pub fn of_program(elf: Vec<u8>, board: &Board) -> Result<Self> {
        let run = |(address, bytes): (u32, &[u8])| Run { address, bytes: bytes.to_vec() };
        let runs = elf::loaded(&elf)?.into_iter().map(run).collect();
        let contents = Self { program: Some((elf, runs)), data: Vec::new() };
        if contents.runs().windows(2).any(|pair| pair[0].end() > u64::from(pair[1].address)) {
            refuse!("the firmware loads two sections at one address");
        }
        let area = board.memory.image;
        let intrudes =
            |it: &&Run| u64::from(it.address.max(area.address)) < it.end().min(area.end());
        if let Some(run) = contents.runs().into_iter().find(intrudes) {
            refuse!(
                "the firmware takes up {:#x} to {:#x}, and the image area is {:#x} to {:#x}",
                run.address, run.end(), area.address, area.end();
                "link the firmware for the board's memory.program, or move its memory.image"
            );
        }
        Ok(contents)
    }

    /// Adds an image that fits the board, and blanks the slots' records. Otherwise flashing the
    /// first slot's image again would change nothing, and an update would go on running.
    pub fn install(&mut self, board: &Board, image: &[u8]) -> Result<()> {
        self.add(board.image_address(), image)?;
        let (Some(slots), area) = (board.slots, board.memory.image) else { return Ok(()) };
        let pages = [area.size / 2, area.size].map(|end| area.address + (end - slots.page));
        pages.into_iter().try_for_each(|page| self.add(page, &vec![ERASED; slots.page as usize]))
    }

    /// Adds bytes where there are none yet.
    pub fn add(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        let run = Run { address, bytes: bytes.to_vec() };
        if !(address as usize).is_multiple_of(ALIGNMENT) || run.end() > 1 << 32 {
            refuse!(
                "an image of {} bytes cannot be at {address:#x}", bytes.len();
                "give an address that is a multiple of {ALIGNMENT}, with room below 4 GiB"
            );
        }
        self.data.push(run);
        Ok(())
    }

    /// In the order of their addresses.
    pub(super) fn runs(&self) -> Vec<&Run> {
        let program = self.program.iter().flat_map(|(_, runs)| runs);
        let mut runs: Vec<_> = program.chain(&self.data).collect();
        runs.sort_by_key(|run| run.address);
        runs
    }

    /// The runs, with all but the last filled out to a multiple of `boundary`, and joined where
    /// they then meet.
    pub(super) fn joined(&self, boundary: u64) -> Vec<Run> {
        let mut joined = Vec::<Run>::new();
        for run in self.runs() {
            let start = u64::from(run.address);
            if let Some(last) = joined.last_mut() {
                last.pad_to(last.end().next_multiple_of(boundary).min(start));
                if last.end() == start {
                    last.bytes.extend(&run.bytes);
                    continue;
                }
            }
            joined.push(run.clone());
        }
        joined
    }

    pub(super) fn to_elf(&self) -> Result<Vec<u8>> {
        let program = self.program.as_ref().map_or_else(elf::empty, |(elf, _)| elf.clone());
        self.data
            .iter()
            .try_fold(program, |so_far, run| elf::with_image(&so_far, run.address, &run.bytes))
    }
}
