//! Pooling in float.

use super::super::lattice::{Lattice, chunk};
use super::Poolable;
use crate::kernel::Fault;
use crate::layer::Clamp;

impl Poolable for f32 {
    type Bounds = Clamp;

    fn maxima(
        source: &[f32],
        cells: &Lattice,
        clamp: Clamp,
        target: &mut [f32],
    ) -> Result<(), Fault> {
        let greater = |best: f32, x: f32| if x > best { x } else { best };
        fold(source, cells, f32::MIN, greater, |best| clamp.apply(best), target)
    }

    fn averages(
        source: &[f32],
        cells: &Lattice,
        divisor: usize,
        clamp: Clamp,
        target: &mut [f32],
    ) -> Result<(), Fault> {
        fold(source, cells, 0.0, |sum, x| sum + x, |sum| clamp.apply(sum / divisor as f32), target)
    }
}

/// Combines each channel's cells in order. Channels go in fours, which share the loop's cost.
#[inline(always)]
fn fold(
    source: &[f32],
    cells: &Lattice,
    start: f32,
    combine: impl Fn(f32, f32) -> f32,
    finish: impl Fn(f32) -> f32,
    target: &mut [f32],
) -> Result<(), Fault> {
    let (fours, rest) = target.as_chunks_mut();
    for (four, target) in fours.iter_mut().enumerate() {
        let [mut a, mut b, mut c, mut d] = [start; 4];
        cells.visit(4 * four, |cell| {
            let &[w, x, y, z] = chunk(source, cell)?;
            (a, b, c, d) = (combine(a, w), combine(b, x), combine(c, y), combine(d, z));
            Some(())
        })?;
        *target = [finish(a), finish(b), finish(c), finish(d)];
    }
    for (channel, target) in (4 * fours.len()..).zip(rest) {
        let mut total = start;
        cells.visit(channel, |cell| source.get(cell).map(|&x| total = combine(total, x)))?;
        *target = finish(total);
    }
    Ok(())
}
