//! The files that flashers take.

use std::path::Path;

use ihex::Record;
use zerocopy::IntoBytes;

use super::contents::{Contents, ERASED, Run};
use crate::board::Board;
use crate::{Result, files};

/// The most filling between the parts of a raw file. More means that one is not in flash at all.
const MOST_FILLING: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Raw,
    Hex,
    Uf2,
    Elf,
}

impl Format {
    /// The one that the file's extension names. Any other is raw bytes.
    pub fn of(path: &Path) -> Self {
        let named =
            [(".hex", Self::Hex), (".ihex", Self::Hex), (".uf2", Self::Uf2), (".elf", Self::Elf)];
        named
            .iter()
            .find(|(suffix, _)| files::has_suffix(path, suffix))
            .map_or(Self::Raw, |it| it.1)
    }

    pub fn encode(self, contents: &Contents, board: Option<&Board>) -> Result<Vec<u8>> {
        match self {
            Self::Raw => raw(contents),
            Self::Hex => Ok(hex(contents)),
            Self::Uf2 => Ok(uf2(contents, board.and_then(|board| board.uf2_family))),
            Self::Elf => contents.to_elf(),
        }
    }
}

fn raw(contents: &Contents) -> Result<Vec<u8>> {
    let is_far = |pair: &&[&Run]| u64::from(pair[1].address) - pair[0].end() > MOST_FILLING;
    if let Some([low, high]) = contents.runs().windows(2).find(is_far) {
        refuse!(
            "{:#x} and {:#x} are too far apart for a raw file", low.address, high.address;
            "write a .hex or an .elf"
        );
    }
    Ok(contents.joined(1 << 32).into_iter().flat_map(|run| run.bytes).collect())
}

fn hex(contents: &Contents) -> Vec<u8> {
    const LINE_BYTES: u32 = 16;
    let (mut records, mut segment) = (Vec::new(), None);
    for Run { mut address, bytes } in contents.joined(1) {
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let upper = (address >> 16) as u16;
            if segment.replace(upper) != Some(upper) {
                records.push(Record::ExtendedLinearAddress(upper));
            }
            // Ending at a multiple of its length keeps a line inside its 64 KiB.
            let line;
            (line, rest) =
                rest.split_at(rest.len().min((LINE_BYTES - address % LINE_BYTES) as usize));
            records.push(Record::Data { offset: address as u16, value: line.to_vec() });
            address = address.wrapping_add(line.len() as u32);
        }
    }
    records.push(Record::EndOfFile);
    ihex::create_object_file_representation(&records).expect("lines are short").into_bytes()
}

fn uf2(contents: &Contents, family: Option<u32>) -> Vec<u8> {
    const MAGIC: [u32; 3] = [0x0A32_4655, 0x9E5D_5157, 0x0AB1_6F30];
    const HAS_FAMILY: u32 = 0x2000;
    const PAYLOAD: usize = 256;
    const BLOCK: usize = 512;
    // The RP2040's boot ROM goes wrong if any sector but the last is only partly written.
    const SECTOR: u64 = 4096;

    let mut runs = contents.joined(SECTOR);
    for run in &mut runs {
        // It also skips a block that does not start at a multiple of its length.
        let lead = run.address % PAYLOAD as u32;
        run.bytes.splice(..0, vec![ERASED; lead as usize]);
        run.address -= lead;
    }
    let pieces = runs.iter().flat_map(|run| {
        let address = |index| run.address + (index * PAYLOAD) as u32;
        run.bytes.chunks(PAYLOAD).enumerate().map(move |(index, bytes)| (address(index), bytes))
    });
    let (count, flags) = (pieces.clone().count() as u32, family.map_or(0, |_| HAS_FAMILY));
    let block = |((address, bytes), number): ((u32, &[u8]), u32)| {
        let ([first, second, last], size, family) = (MAGIC, PAYLOAD as u32, family.unwrap_or(0));
        let head = [first, second, flags, address, size, number, count, family];
        let mut block = [head.as_bytes(), bytes].concat();
        block.resize(size_of_val(&head) + PAYLOAD, ERASED);
        block.resize(BLOCK - size_of_val(&last), 0);
        block.extend(last.to_le_bytes());
        block
    };
    pieces.zip(0..).flat_map(block).collect()
}
