//! The depthwise layers of a streaming model's step, which have one output row or a few.

use tazzina::format::depthwise::{Channel, DirectParams};
use tazzina::format::requantise::OutputStage;
use tazzina::kernel::DIRECT_DEPTHWISE_I8;
use tazzina::op::Sweep;

use super::{Tiler, joined};
use crate::Result;
use crate::compile::lower::Lowered;
use crate::compile::lower::lowered::rounded;
use crate::ir::Rounding;

/// With more rows, the kernels that copy tiles are quicker.
const MOST_ROWS: usize = 4;

/// The layer with the direct kernel, if it suits that.
pub fn lower(
    Tiler { op, input, output, .. }: &Tiler,
    values: &[i8],
    channels: &[Channel],
    (stage, rounding): (OutputStage, Rounding),
) -> Option<Result<Lowered>> {
    let is_point = |sweep: Sweep, length: usize| (sweep.size, length) == (1, 1);
    let (sweep, rows) = match op.window {
        window if window.is_padded() => return None,
        window if is_point(window.columns, input.width) => (window.rows, output.height),
        window if is_point(window.rows, input.height) => (window.columns, output.width),
        _ => return None,
    };
    let (width, taps) = (input.channels, sweep.size);
    let suits = input.batch == 1 && output.channels == width && width.is_multiple_of(4);
    (suits && rows <= MOST_ROWS).then_some(())?;

    let side_by_side = |group: &[i8]| -> Vec<i8> {
        (0..taps).flat_map(|tap| [0, 1, 2, 3].map(|lane| group[lane * taps + tap])).collect()
    };
    let data = joined(channels, &Vec::from_iter(values.chunks(4 * taps).flat_map(side_by_side)));
    let [tap_step, row_step] = [sweep.dilation, sweep.stride].map(|rows| rows * width);
    let params = DirectParams { groups: width / 4, rows, taps, tap_step, row_step, stage };
    let lowered = Lowered::new(rounded(DIRECT_DEPTHWISE_I8, rounding), &params);
    Some(lowered.map(|lowered| Lowered { data, ..lowered }))
}
