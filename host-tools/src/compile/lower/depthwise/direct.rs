//! Depthwise layers of a few output pixels: tiny maps, and the steps of a streaming model.

use std::ops::Range;

use tazzina::format::depthwise::{Channel, DirectHead, DirectParams, DirectScale, InnerTaps};
use tazzina::format::requantise::QuantParams;
use tazzina::kernel::DIRECT_DEPTHWISE_I8;
use tazzina::op::{Sweep, Window};
use zerocopy::IntoBytes;

use super::{Tiler, joined, normalised};
use crate::Result;
use crate::compile::lower::Lowered;
use crate::compile::lower::lowered::rounded;
use crate::ir::Rounding;

/// With more, the kernels that copy tiles are quicker.
const MOST_PIXELS: usize = 4;

/// The layer with the direct kernel, if it suits that. `channels` have the input's zero point folded
/// into their biases, as for the other kernels.
pub fn lower(
    Tiler { op, input, output, .. }: &Tiler,
    values: &[i8],
    channels: &[Channel],
    (quant, rounding): (QuantParams, Rounding),
) -> Option<Result<Lowered>> {
    let (depth, taps, pixels) = (input.channels, op.window.taps(), output.height * output.width);
    let suits = input.batch == 1 && output.channels == depth && depth.is_multiple_of(4);
    (suits && pixels <= MOST_PIXELS).then_some(())?;

    let Window { rows, columns } = op.window;
    // The taps of a window that is one column go as one row.
    let is_turned = columns.size == 1;
    let inner = |pixel: usize| {
        let (top, down) = inside(&rows, pixel / output.width, input.height)?;
        let (left, across) = inside(&columns, pixel % output.width, input.width)?;
        let (rows, width) = if is_turned { (1, down.len()) } else { (down.len(), across.len()) };
        Some(InnerTaps {
            input: ((top * input.width + left) * depth).try_into().ok()?,
            first: (down.start * columns.size + across.start).try_into().ok()?,
            rows: rows.try_into().ok()?,
            columns: width.try_into().ok()?,
        })
    };
    let inner = (0..pixels).map(inner).collect::<Option<Vec<_>>>()?;

    let unfolded = |(channel, filter): (&Channel, &[i8])| {
        let folded = filter.iter().map(|&w| i32::from(w) * i32::from(quant.input_zero_point));
        normalised(Channel { bias: folded.fold(channel.bias, i32::wrapping_add), ..*channel })
    };
    let channels = Vec::from_iter(channels.iter().zip(values.chunks(taps)).map(unfolded));
    let is_shifted = channels.iter().all(|channel| channel.exponent < 0);
    let head = |group: &[Channel; 4]| DirectHead {
        biases: group.map(|it| it.bias),
        scales: group
            .map(|it| DirectScale { twice_mantissa: 2 * it.mantissa as u32, shift: !it.exponent }),
    };
    let heads = Vec::from_iter(channels.as_chunks().0.iter().map(head));
    let side_by_side = |group: &[i8]| -> Vec<i8> {
        (0..taps).flat_map(|tap| [0, 1, 2, 3].map(|lane| group[lane * taps + tap])).collect()
    };
    let data = joined(&heads, &Vec::from_iter(values.chunks(4 * taps).flat_map(side_by_side)));
    let row_step = (rows.dilation * input.width).saturating_mul(depth);
    let column_step = if is_turned { row_step } else { columns.dilation.saturating_mul(depth) };
    u32::try_from(row_step.max(column_step)).ok()?;
    let (groups, width, pixels) = (depth / 4, columns.size, inner.as_bytes());
    let params =
        DirectParams { groups, taps, width, row_step, column_step, quant, is_shifted, pixels };
    let lowered = Lowered::new(rounded(DIRECT_DEPTHWISE_I8, rounding), &params);
    Some(lowered.map(|lowered| Lowered { data, ..lowered }))
}

/// The first input under an output's window, and the taps that meet any. `None` if none does.
fn inside(sweep: &Sweep, output: usize, inputs: usize) -> Option<(usize, Range<usize>)> {
    let input = |tap: usize| {
        let padded = output * sweep.stride + tap * sweep.dilation;
        padded.checked_sub(sweep.pad_before).filter(|&input| input < inputs)
    };
    let (first, start) = (0..sweep.size).find_map(|tap| Some((input(tap)?, tap)))?;
    Some((first, start..start + (start..sweep.size).map_while(input).count()))
}
