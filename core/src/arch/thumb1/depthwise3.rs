//! Int8 depthwise convolution on the depthwise3 packing. Only the low byte of a cell is used here.

use core::arch::asm;
use core::mem::offset_of;

use super::runs::{Runs, each_run};
use crate::arch::args::{CellSteps, TileWalk};
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::depthwise::Channel;
use crate::format::requantise::{Multiplier, OutputStage};

/// The neighbouring pixels whose sums are made together.
const PIXELS: usize = 6;

/// Copies four adjacent channels of `pixels` into their planes.
pub(crate) fn gather(
    source: &[i8],
    pixels: &Strided2d,
    grid: &CellSteps,
    cells: &mut [i16],
) -> Result<(), Fault> {
    let places = Strided2d { column_step: 1, ..grid.places(pixels) };
    if pixels.room(source.len()) < 4 || places.room(cells.len()) <= 3 * grid.channel_step {
        return Err(Fault::Buffer);
    }
    let runs = Runs {
        rows: pixels.rows,
        columns: pixels.columns,
        argument: 2 * grid.channel_step,
        gaps: [pixels.column_step, 2],
        skips: [pixels.row_skip(), places.row_skip().wrapping_mul(2)],
    };
    // SAFETY: there is a pixel, each has four bytes of `source`, and each has a cell in four planes.
    unsafe {
        each_run!(
            source.as_ptr(),
            cells.as_mut_ptr(),
            &runs,
            "adds r6, r1, r3",
            "ldrb r4, [r0]",
            "strb r4, [r1]",
            "ldrb r4, [r0, #1]",
            "strb r4, [r6]",
            "ldrb r4, [r0, #2]",
            "strb r4, [r6, r3]",
            "adds r6, r3",
            "ldrb r4, [r0, #3]",
            "strb r4, [r6, r3]",
        );
    }
    Ok(())
}

pub(crate) struct Plan {
    pixels: Strided2d,
    windows: Strided2d,
    /// The strips and their triples, with the step and then the [skip](Strided2d::row_skip) in bytes.
    taps: [usize; 4],
    triples: usize,
    channel_step: usize,
    /// The cells that a channel's windows span, or `usize::MAX` if the loops cannot take them.
    cells: usize,
    output_stage: OutputStage,
}

/// What `depthwise3_finish.s` needs of a channel whose multiplier is below a half.
#[repr(C)]
struct Line {
    twice_mantissa: i32,
    shift: i32,
    zero_point: i32,
    bounds: [i32; 2],
}

impl Plan {
    /// The walk's taps are triples.
    #[inline(always)]
    pub(crate) fn new(walk: TileWalk, output_stage: OutputStage) -> Self {
        let TileWalk { pixels, taps, channel_step, .. } = walk;
        let (rows, columns) = (pixels.rows, pixels.columns.next_multiple_of(PIXELS));
        let windows = Strided2d { rows, columns, ..walk.windows };
        let most = if matches!(windows.column_step, 1 | 2) { usize::MAX } else { 0 };
        let cells = (usize::MAX - taps.room(windows.room(most))).saturating_add(3);
        let (step, skip) = (taps.column_step.wrapping_mul(2), taps.row_skip().wrapping_mul(2));
        let (triples, taps) = (taps.count(), [taps.rows, taps.columns, step, skip]);
        Self { pixels, windows, taps, triples, channel_step, cells, output_stage }
    }

    pub(crate) fn convolve<const EVEN: bool>(
        &self,
        channels: &[Channel],
        weights: &[[i8; 4]],
        cells: &[i16],
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let last_plane = channels.len().checked_sub(1).ok_or(Fault::Data)? * self.channel_step;
        if cells.len().saturating_sub(last_plane) < self.cells
            || self.pixels.room(target.len()) < channels.len()
            || weights.len() != channels.len() * self.triples
        {
            return Err(Fault::Buffer);
        }
        for (lane, channel) in channels.iter().enumerate() {
            // SAFETY: no count is 0. Each triple of each window, up to a multiple of six, has three
            // cells in the channel's plane. Each pixel has a byte for it, and it has its weights.
            unsafe {
                self.filter::<EVEN>(
                    channel,
                    weights.as_ptr().add(lane * self.triples),
                    cells.as_ptr().add(lane * self.channel_step),
                    target.as_mut_ptr().add(lane),
                );
            }
        }
        Ok(())
    }

    /// Computes one channel.
    ///
    /// # Safety
    ///
    /// As [`convolve`](Self::convolve) checks.
    #[inline(never)]
    unsafe fn filter<const EVEN: bool>(
        &self,
        &Channel { bias, mantissa, exponent }: &Channel,
        weights: *const [i8; 4],
        cells: *const i16,
        target: *mut i8,
    ) {
        let Self { pixels, windows, output_stage, .. } = self;
        let multiplier = Multiplier { mantissa, exponent: exponent as i8 };
        let is_usual = exponent < 0 && !(EVEN && multiplier.meets_ties());
        let line = Line {
            twice_mantissa: mantissa << 1,
            shift: exponent.wrapping_neg(),
            zero_point: output_stage.zero_point.into(),
            bounds: [output_stage.min.into(), output_stage.max.into()],
        };
        let mut sums = [0; PIXELS];
        for row in 0..pixels.rows {
            let mut window = cells.wrapping_add(row * windows.row_step);
            let (mut output, mut left) =
                (target.wrapping_add(row * pixels.row_step), pixels.columns);
            while left > 0 {
                let (count, step) = (left.min(PIXELS), pixels.column_step);
                // SAFETY: the caller vouches for six windows, and for `count` outputs.
                unsafe {
                    self.sums(window, weights, bias, &mut sums);
                    if is_usual {
                        finish::<EVEN>(&line, &sums, count, output, step);
                    } else {
                        for (pixel, &sum) in sums.iter().take(count).enumerate() {
                            let byte = output_stage.apply(multiplier.round::<EVEN>(sum));
                            output.add(pixel * step).write(byte);
                        }
                    }
                }
                window = window.wrapping_add(PIXELS * windows.column_step);
                (output, left) = (output.wrapping_add(step.wrapping_mul(PIXELS)), left - count);
            }
        }
    }

    /// # Safety
    ///
    /// The cells of six windows from `window` on, and a channel's weights, must be readable.
    #[inline(never)] // The compiler cannot tell how long the loops are, so no branch may span them.
    unsafe fn sums(
        &self,
        window: *const i16,
        weights: *const [i8; 4],
        bias: i32,
        sums: &mut [i32; PIXELS],
    ) {
        // SAFETY: the caller vouches for the memory. The stack, r6 and r7 are put back.
        unsafe {
            asm!(
                include_str!("depthwise3_sums.s"),
                taps = const offset_of!(Self, taps),
                stride = const offset_of!(Self, windows.column_step),
                inout("r0") self => _,
                inout("r1") window => _,
                inout("r2") weights => _,
                inout("r3") bias => _,
                inout("r4") sums => _,
                out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
                out("lr") _,
            );
        }
    }
}

/// Requantises the first `count` sums. A multiplier that rounds to even must meet no ties.
///
/// # Safety
///
/// `count` is from 1 to 6, and so many bytes, `step` apart, must be writable from `output` on.
#[inline(always)]
unsafe fn finish<const EVEN: bool>(
    line: &Line,
    sums: &[i32; PIXELS],
    count: usize,
    output: *mut i8,
    step: usize,
) {
    // SAFETY: the caller vouches for the memory. The stack, r6 and r7 are put back.
    unsafe {
        with_requantisation!(
            "depthwise3_finish.s",
            twice = const !EVEN as u32,
            shift = const offset_of!(Line, shift),
            zero_point = const offset_of!(Line, zero_point),
            bounds = const offset_of!(Line, bounds),
            inout("r0") sums => _,
            inout("r1") count => _,
            inout("r2") step => _,
            out("r3") _,
            in("r4") line,
            inout("r5") output => _,
            out("r12") _,
        );
    }
}
