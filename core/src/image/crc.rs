//! zlib's CRC-32, from a table of 256 bytes. The usual one would be 5% of a small model's code.

const POLYNOMIAL: u32 = 0xEDB8_8320;

/// The most bits that one look-up takes in.
const BITS: u32 = 6;

static TABLE: [u32; 1 << BITS] = {
    let mut table = [0; _];
    let (mut entries, mut index) = (table.as_mut_slice(), 0);
    while let [entry, rest @ ..] = entries {
        let (mut remainder, mut bits) = (index, BITS);
        while bits > 0 {
            (remainder, bits) = ((remainder >> 1) ^ ((remainder & 1) * POLYNOMIAL), bits - 1);
        }
        (*entry, entries, index) = (remainder, rest, index + 1);
    }
    table
};

/// Divides on through the lowest `bits` bits. Fewer than [`BITS`] count as that many, of which the
/// first are zeros.
#[inline(always)]
#[expect(clippy::indexing_slicing, reason = "the index has six bits")]
fn step(remainder: u32, bits: u32) -> u32 {
    (remainder >> bits) ^ TABLE[(remainder as usize % (1 << bits)) << (BITS - bits)]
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
    #[inline(never)] // Its callers would change how its loop is compiled.
    pub fn update(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        let remainder = words.iter().fold(!self.0, |remainder, &word| {
            let remainder = step(step(step(remainder ^ u32::from_le_bytes(word), 2), 6), 6);
            step(step(step(remainder, 6), 6), 6)
        });
        self.0 = !rest
            .iter()
            .fold(remainder, |remainder, &byte| step(step(remainder ^ u32::from(byte), 4), 4));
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
