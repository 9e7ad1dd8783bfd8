use core::convert::Infallible;
use std::collections::HashMap;

use super::*;

/// A chip that starts asleep, ignores commands while it is busy, and wraps round within a page.
#[derive(Default)]
struct Chip {
    id: [u8; 3],
    written: HashMap<usize, u8>,
    is_awake: bool,
    may_write: bool,
    busy_polls: u32,
}

impl Chip {
    fn answer(&mut self, sent: &[u8], answer: &mut [u8]) {
        let address_bytes = if matches!(sent[0], 0x12 | 0x13 | 0x21) { 4 } else { 3 };
        let address = sent[1..].iter().take(address_bytes).fold(0, |a, &b| a << 8 | usize::from(b));
        answer.fill(0xFF);
        match sent[0] {
            0xAB => self.is_awake = true,
            _ if !self.is_awake => {}
            0x05 => {
                answer[0] = (self.busy_polls > 0).into();
                self.busy_polls = self.busy_polls.saturating_sub(1);
            }
            _ if self.busy_polls > 0 => {}
            0x9F => answer.copy_from_slice(&self.id),
            0x06 => self.may_write = true,
            0x03 | 0x13 => {
                for (byte, at) in answer.iter_mut().zip(address..) {
                    *byte = *self.written.get(&at).unwrap_or(&0xFF);
                }
            }
            0x02 | 0x12 if self.start_change() => {
                for (byte, at) in sent[1 + address_bytes..].iter().zip(address..) {
                    *self.written.entry(address & !0xFF | at & 0xFF).or_insert(0xFF) &= byte;
                }
            }
            0x20 | 0x21 if self.start_change() => {
                self.written.retain(|at, _| at >> 12 != address >> 12);
            }
            other => panic!("command {other:#x} is unknown or not enabled"),
        }
    }

    fn start_change(&mut self) -> bool {
        self.busy_polls = 3;
        core::mem::take(&mut self.may_write)
    }
}

impl embedded_hal::spi::ErrorType for Chip {
    type Error = Infallible;
}

impl SpiDevice for Chip {
    fn transaction(&mut self, operations: &mut [Operation<'_, u8>]) -> Result<(), Infallible> {
        match operations {
            [Operation::Write(head)] => self.answer(head, &mut []),
            [Operation::Write(head), Operation::Read(answer)] => self.answer(head, answer),
            [Operation::Write(a), Operation::Write(b)] => self.answer(&[*a, *b].concat(), &mut []),
            other => panic!("{other:?}"),
        }
        Ok(())
    }
}

struct NoDelay;

impl DelayNs for NoDelay {
    fn delay_ns(&mut self, _: u32) {}
}

fn open(id: [u8; 3], busy_polls: u32) -> Result<SpiNor<Chip, NoDelay>, SpiNorError<Infallible>> {
    SpiNor::new(Chip { id, busy_polls, ..Chip::default() }, NoDelay)
}

#[test]
fn the_last_sectors_of_small_and_large_chips_are_written_read_and_erased() {
    for (size_code, mebibytes) in [(0x15, 2), (0x18, 16), (0x19, 32), (0x20, 64)] {
        let mut flash = open([0xEF, 0x40, size_code], 5).unwrap();
        let end: u32 = mebibytes << 20;
        assert_eq!(flash.capacity(), end as usize);

        let (start, bytes) =
            (end - 4096 - 300, (0..700).map(|i| (i % 251) as u8).collect::<Vec<_>>());
        let mut read = [0; 700];
        flash.write(start, &bytes).unwrap();
        assert_eq!(flash.spi.written[&(start as usize + 699)], bytes[699]);
        flash.erase(end - 4096, end).unwrap();
        flash.read(start, &mut read).unwrap();
        assert_eq!(read[..], [&bytes[..300], &[0xFF; 400]].concat());

        assert_eq!(flash.read(end - 699, &mut read), Err(SpiNorError::OutOfBounds));
        assert_eq!(flash.write(u32::MAX, &[0; 2]), Err(SpiNorError::OutOfBounds));
        assert_eq!(flash.erase(0, 100), Err(SpiNorError::NotAligned));
    }
}

#[test]
fn an_absent_or_stuck_chip_is_an_error() {
    assert_eq!(open([0xFF; 3], 0).err(), Some(SpiNorError::UnknownChip(0xFF_FFFF)));
    assert_eq!(open([0; 3], 0).err(), Some(SpiNorError::UnknownChip(0)));
    assert_eq!(open([0xEF, 0x40, 0x18], u32::MAX).err(), Some(SpiNorError::Timeout));
}
