//! Pooling in int8, which works on the stored bytes.

use zerocopy::transmute;

use super::super::lattice::{Lattice, chunk};
use super::Poolable;
use crate::kernel::Fault;
use crate::kernel::requantise::Narrowing;

impl Poolable for i8 {
    type Bounds = Narrowing;

    fn maxima(
        source: &[i8],
        cells: &Lattice,
        Narrowing { min, max, .. }: Narrowing,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let (fours, rest) = target.as_chunks_mut();
        for (four, target) in fours.iter_mut().enumerate() {
            let [mut a, mut b, mut c, mut d] = [min; 4];
            cells.visit(4 * four, |cell| {
                let &[w, x, y, z] = chunk(source, cell)?;
                (a, b, c, d) = (a.max(w), b.max(x), c.max(y), d.max(z));
                Some(())
            })?;
            *target = [a.min(max), b.min(max), c.min(max), d.min(max)];
        }
        for (channel, target) in (4 * fours.len()..).zip(rest) {
            let mut best = min;
            cells.visit(channel, |cell| source.get(cell).map(|&x| best = best.max(x)))?;
            *target = best.min(max);
        }
        Ok(())
    }

    fn averages(
        source: &[i8],
        cells: &Lattice,
        divisor: usize,
        bounds: Narrowing,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        // Padding is a real zero, and so is the average of nothing.
        let divisor = divisor.clamp(1, i32::MAX as usize) as u32;
        let padding = divisor.wrapping_sub(cells.count() as u32) as i32;
        let padding = padding.wrapping_mul(bounds.zero_point.into());
        map_sums(source, cells, target, |sum| {
            let sum = sum.wrapping_add(padding);
            let size = ((sum.unsigned_abs() + divisor / 2) / divisor) as i32;
            let average = if sum < 0 { size.wrapping_neg() } else { size };
            average.max(bounds.min.into()).min(bounds.max.into()) as i8
        })
    }
}

/// Sets each channel of `target` to what `finish` makes of the sum of its cells.
#[inline(always)]
pub(in super::super) fn map_sums(
    source: &[i8],
    cells: &Lattice,
    target: &mut [i8],
    finish: impl Fn(i32) -> i8,
) -> Result<(), Fault> {
    let mut block = [0; 16];
    for (index, target) in target.chunks_mut(block.len()).enumerate() {
        let source = source.get(index * block.len()..).unwrap_or_default();
        sum(source, cells, block.get_mut(..target.len()).ok_or(Fault::Buffer)?)?;
        target.iter_mut().zip(&block).for_each(|(target, &sum)| *target = finish(sum));
    }
    Ok(())
}

/// The sums of the cells, for as many channels as `sums` has.
fn sum(source: &[i8], cells: &Lattice, sums: &mut [i32]) -> Result<(), Fault> {
    // Made unsigned, this many bytes add up within the halves of a word.
    const MOST_CELLS: usize = u16::MAX as usize / u8::MAX as usize;
    let count = cells.count();
    let paired = if count <= MOST_CELLS { sums.len() / 4 * 4 } else { 0 };
    let (fours, rest) = sums.split_at_mut(paired);
    for (four, sums) in fours.as_chunks_mut().0.iter_mut().enumerate() {
        let (mut even, mut odd) = (0, 0);
        cells.visit(4 * four, |cell| {
            let word: u32 = transmute!(*chunk::<4, _>(source, cell)?);
            let word = word ^ 0x8080_8080;
            (even, odd) = (even + (word & 0x00FF_00FF), odd + (word >> 8 & 0x00FF_00FF));
            Some(())
        })?;
        let signed = |half: u32| half as i32 - 128 * count as i32;
        *sums =
            [signed(even & 0xFFFF), signed(odd & 0xFFFF), signed(even >> 16), signed(odd >> 16)];
    }
    for (channel, target) in (paired..).zip(rest) {
        let mut sum = 0_i32;
        cells.visit(channel, |cell| source.get(cell).map(|&x| sum = sum.wrapping_add(x.into())))?;
        *target = sum;
    }
    Ok(())
}
