//! Drops the taps of a convolution that only ever meet padding, as a 5x5 window has on a 2x2 map.

use std::ops::Range;

use tazzina::op::{Op, Rounding, Sweep};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::ir::Node;

pub fn trim(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let (Op::Convolution(op), Some(weights)) = (&mut node.op, &mut node.weights) else {
        return Ok(Verdict::Keep);
    };
    let (input, whole) = (rewriter.graph[node.inputs[0]].shape, op.window);
    let (rows, down) = trimmed(whole.rows, input[1])?;
    let (columns, across) = trimmed(whole.columns, input[2])?;
    (op.window.rows, op.window.columns) = (rows, columns);
    if op.window != whole {
        let channels = weights.depth() / whole.taps();
        weights.retain_depth(|index| {
            let tap = index / channels;
            down.contains(&(tap / whole.columns.size))
                && across.contains(&(tap % whole.columns.size))
        });
    }
    Ok(Verdict::Keep)
}

/// A sweep with the same outputs, and which taps it has kept.
fn trimmed(sweep: Sweep, length: usize) -> Result<(Sweep, Range<usize>)> {
    let Sweep { size, stride, dilation, pad_before, pad_after } = sweep;
    let last_start = (sweep.outputs(length, Rounding::Down)? - 1) * stride;
    // Whole taps go, and the padding that they span goes with them.
    let before = (pad_before.saturating_sub(last_start) / dilation).min(size - 1);
    let beyond = sweep.extent().saturating_sub(pad_before + length).min(pad_after);
    let after = (beyond / dilation).min(size - 1 - before);
    let (pad_before, pad_after) = (pad_before - before * dilation, pad_after - after * dilation);
    Ok((
        Sweep { size: size - before - after, pad_before, pad_after, ..sweep },
        before..size - after,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each output, the taps that meet an input, and that input.
    fn meetings(sweep: Sweep, length: usize, first_tap: usize) -> Vec<Vec<(usize, usize)>> {
        let of = |output: usize| {
            let input = |tap: usize| {
                (output * sweep.stride + tap * sweep.dilation).checked_sub(sweep.pad_before)
            };
            let taps = (0..sweep.size).filter_map(|tap| Some((first_tap + tap, input(tap)?)));
            taps.filter(|&(_, input)| input < length).collect()
        };
        (0..sweep.outputs(length, Rounding::Down).unwrap()).map(of).collect()
    }

    #[test]
    fn every_tap_that_meets_an_input_stays() {
        assert_eq!(trimmed(Sweep::new(5, 1, 2), 2).unwrap(), (Sweep::new(3, 1, 1), 1..4));
        for code in 0..5_usize.pow(6) {
            let [size, stride, dilation, length, pad_before, pad_after] = [0, 1, 2, 3, 4, 5]
                .map(|digit| code / 5_usize.pow(digit) % 5 + usize::from(digit < 4));
            let sweep = Sweep { size, stride, dilation, pad_before, pad_after };
            if let Ok((short, taps)) = trimmed(sweep, length) {
                assert_eq!(meetings(short, length, taps.start), meetings(sweep, length, 0));
            }
        }
    }
}
