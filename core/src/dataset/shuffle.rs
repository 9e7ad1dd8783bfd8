/// The numbers below some length in a seeded random order, with no table.
///
/// A length and a seed give the same order on every machine and in every release. Take a new seed
/// for each epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Shuffle {
    len: usize,
    key: u32,
    half_bits: u32,
}

/// Four would do for long lists. Short ones need more before all their orders are equally likely.
const ROUNDS: u32 = 12;

/// With narrower halves, those rounds still favour some orders.
const LEAST_HALF_BITS: u32 = 3;

/// 2^32 divided by the golden ratio: its multiples are spread evenly.
const SPREAD: u32 = 0x9e37_79b9;

impl Shuffle {
    /// An order of `0..len`.
    pub fn new(len: usize, seed: u64) -> Self {
        let bits = usize::BITS - len.saturating_sub(1).leading_zeros();
        let key = mix(seed as u32 ^ mix((seed >> 32) as u32 ^ SPREAD));
        Self { len, key, half_bits: bits.div_ceil(2).max(LEAST_HALF_BITS) }
    }

    /// The number at a position, or `None` beyond the end.
    pub fn get(&self, position: usize) -> Option<usize> {
        if position >= self.len {
            return None;
        }
        // The cycle through `position` comes back to it, so it must come back below `len`.
        let mut number = self.permute(position);
        while number >= self.len {
            number = self.permute(number);
        }
        Some(number)
    }

    /// Every number, once.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let order = *self;
        (0..self.len).map_while(move |position| order.get(position))
    }

    /// A Feistel network: one to one on the numbers of `2 * half_bits` bits, whatever `mix` does.
    fn permute(&self, number: usize) -> usize {
        let mask = u32::MAX >> (u32::BITS - self.half_bits);
        let (mut left, mut right) = ((number >> self.half_bits) as u32, number as u32 & mask);
        for round in 0..ROUNDS {
            let key = self.key.wrapping_add(round.wrapping_mul(SPREAD));
            (left, right) = (right, left ^ (mix(key ^ right) & mask));
        }
        (left as usize) << self.half_bits | right as usize
    }
}

/// The finaliser of MurmurHash3: each bit in flips about half of the bits out.
fn mix(word: u32) -> u32 {
    let word = (word ^ (word >> 16)).wrapping_mul(0x85eb_ca6b);
    let word = (word ^ (word >> 13)).wrapping_mul(0xc2b2_ae35);
    word ^ (word >> 16)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn every_number_comes_once() {
        for len in (0..70).chain([255, 256, 257, 5000]) {
            let mut order: Vec<_> = Shuffle::new(len, len as u64).iter().collect();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len));
        }
        assert!(Shuffle::new(usize::MAX, 1).get(usize::MAX - 1).is_some());
    }

    #[test]
    fn the_orders_never_change() {
        assert!(Shuffle::new(10, 7).iter().eq([1, 0, 9, 5, 7, 6, 3, 4, 8, 2]));
        assert!(Shuffle::new(5000, 1).iter().take(4).eq([574, 4118, 4533, 2013]));
    }

    #[test]
    fn all_orders_of_a_short_list_are_equally_likely() {
        let mut counts = HashMap::<Vec<_>, f64>::new();
        for seed in 0..24_000 {
            *counts.entry(Shuffle::new(4, seed).iter().collect()).or_default() += 1.0;
        }
        let chi_squared: f64 = counts.values().map(|count| (count - 1e3).powi(2) / 1e3).sum();
        // With 23 degrees of freedom, chance exceeds 49.7 once in a thousand times.
        assert!(counts.len() == 24 && chi_squared < 49.7, "{chi_squared}");
    }
}
