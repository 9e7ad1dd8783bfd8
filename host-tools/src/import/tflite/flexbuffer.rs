//! The options of a custom operator: a FlexBuffer that maps names to numbers.

use crate::Result;

const MAP: u8 = 9;

/// A map, or none, which has no entries.
#[derive(Default)]
pub struct Options<'a> {
    bytes: &'a [u8],
    length: usize,
    /// Where each vector starts, and the bytes of its elements.
    keys: (usize, usize),
    values: (usize, usize),
}

fn unsigned(bytes: &[u8], start: usize, width: usize) -> Option<u64> {
    let mut number = [0; 8];
    number.get_mut(..width)?.copy_from_slice(bytes.get(start..)?.get(..width)?);
    Some(u64::from_le_bytes(number))
}

/// Where the offset that is stored at `start` leads. Offsets point backwards.
fn follow(bytes: &[u8], start: usize, width: usize) -> Option<usize> {
    start.checked_sub(unsigned(bytes, start, width)?.try_into().ok()?)
}

fn damaged() -> crate::Error {
    error!("its custom options are damaged").help("copy or export the model again")
}

impl<'a> Options<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.is_empty() { Ok(Self::default()) } else { Self::map(bytes).ok_or_else(damaged) }
    }

    fn map(bytes: &'a [u8]) -> Option<Self> {
        let (front, &[tag, root_width]) = bytes.split_last_chunk()?;
        let start = follow(bytes, front.len().checked_sub(root_width.into())?, root_width.into())?;
        let width = 1 << (tag & 3);
        let prefix = start.checked_sub(3 * width)?;
        let keys =
            (follow(bytes, prefix, width)?, unsigned(bytes, prefix + width, width)? as usize);
        let length = unsigned(bytes, prefix + 2 * width, width)? as usize;
        let is_sound = tag >> 2 == MAP && keys.1 <= 8 && length <= bytes.len();
        is_sound.then_some(Self { bytes, length, keys, values: (start, width) })
    }

    /// An integer, a float or a truth value, if the map has the key.
    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        let Self { bytes, keys: (start, width), .. } = *self;
        let is_wanted = |&index: &usize| {
            let name = follow(bytes, start + index * width, width).and_then(|at| bytes.get(at..));
            name.and_then(|name| name.strip_prefix(key.as_bytes())?.first()) == Some(&0)
        };
        let entry = (0..self.length).find(is_wanted);
        entry.map(|index| self.value(index).ok_or_else(damaged)).transpose()
    }

    pub fn required(&self, key: &str) -> Result<f64> {
        self.number(key)?.ok_or_else(|| error!("it lacks the option {key:?}"))
    }

    fn value(&self, index: usize) -> Option<f64> {
        let (start, width) = self.values;
        let bits = unsigned(self.bytes, start + index * width, width)?;
        let spare = 64 - 8 * width;
        Some(match (self.bytes.get(start + self.length * width + index)? >> 2, width) {
            (1, _) => ((bits << spare) as i64 >> spare) as f64,
            (2 | 26, _) => bits as f64,
            (3, 4) => f32::from_bits(bits as u32).into(),
            (3, 8) => f64::from_bits(bits),
            _ => return None,
        })
    }
}
