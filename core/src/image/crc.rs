//! zlib's CRC-32, from 128 bytes of tables. The usual one would be 4% of a small model's code.

const POLYNOMIAL: u32 = 0xEDB8_8320;

/// A CRC is linear, so a byte's entry in the usual table is the sum of those of its two halves.
static HALVES: [[u32; 16]; 2] = [table(0), table(4)];

const fn table(shift: u32) -> [u32; 16] {
    let mut table = [0; 16];
    let (mut entries, mut half) = (table.as_mut_slice(), 0);
    while let [entry, rest @ ..] = entries {
        let (mut remainder, mut bits) = (half << shift, u8::BITS);
        while bits > 0 {
            (remainder, bits) = ((remainder >> 1) ^ ((remainder & 1) * POLYNOMIAL), bits - 1);
        }
        (*entry, entries, half) = (remainder, rest, half + 1);
    }
    table
}

/// The CRC of all the bytes that it has taken in.
#[derive(Clone, Copy, Default)]
pub struct Crc(pub u32);

impl Crc {
    /// The CRC of these bytes alone.
    pub fn of(bytes: &[u8]) -> u32 {
        let mut crc = Self::default();
        crc.update(bytes);
        crc.0
    }

    /// Takes in the next bytes.
    #[expect(clippy::indexing_slicing, reason = "half a byte is below 16")]
    pub fn update(&mut self, bytes: &[u8]) {
        let [low, high] = &HALVES;
        self.0 = !bytes.iter().fold(!self.0, |remainder, &byte| {
            let index = usize::from(byte ^ remainder as u8);
            (remainder >> 8) ^ low[index % 16] ^ high[index / 16]
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_zlib_however_the_bytes_are_cut() {
        assert_eq!(Crc::of(b"123456789"), 0xCBF4_3926);
        let mut crc = Crc::default();
        Vec::from_iter(0..=u8::MAX).chunks(7).for_each(|piece| crc.update(piece));
        assert_eq!(crc.0, 0x2905_8C73);
    }
}
