//! Int8 depthwise convolution on the depthwise3 packing. The M3 and the cores with the DSP extension
//! differ only in the macros of `m3.s` and `dsp.s`.

use core::mem::offset_of;

use super::clamp;
use crate::arch::args::{CellSteps, TileWalk};
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::depthwise::Channel;
use crate::format::requantise::OutputStage;

/// `asm!` of a file, with the core's arithmetic in scope. The file must put back those of r4 to
/// r11 that are not operands.
macro_rules! depthwise_asm {
    ($file:literal, $($operands:tt)*) => {
        core::arch::asm!(
            #[cfg(dsp)]
            include_str!("dsp.s"),
            #[cfg(not(dsp))]
            include_str!("m3.s"),
            include_str!($file),
            ".irp name, regroup, widen, load_triple, pass, stride_1, stride_2, high_product, \
             shifter, narrow, repeat",
            r".purgem \name",
            ".endr",
            $($operands)*
            out("lr") _,
        )
    };
}

/// Widens four adjacent channels of `pixels` into their planes.
#[inline(always)]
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
    // SAFETY: There is a pixel, each has four bytes of `source`, and each has a cell in four planes.
    unsafe {
        widen(source.as_ptr(), pixels, cells.as_mut_ptr(), places.row_skip(), grid.channel_step)
    };
    Ok(())
}

/// # Safety
///
/// As [`gather`] checks.
#[inline(never)]
unsafe fn widen(source: *const i8, pixels: &Strided2d, cells: *mut i16, skip: usize, plane: usize) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        depthwise_asm!(
            "widen.s",
            inout("r0") source => _,
            inout("r1") pixels => _,
            inout("r2") cells => _,
            inout("r3") plane => _,
            inout("r12") skip.wrapping_mul(2) => _,
        );
    }
}

/// Of the multipliers that the finish takes. With the DSP extension it rounds ties away from zero by
/// multiplying by one more than a power of two, which is exact for every byte up to this shift.
const fn longest_shift(even: bool) -> i32 {
    if cfg!(dsp) && !even { 12 } else { 31 }
}

/// What [`filter`] keeps on the stack.
#[repr(C)]
#[allow(dead_code, reason = "the assembly builds it")]
struct Frame {
    // Finishing six pixels loads these four and the next two at once.
    /// 0 if the multiplier is a quarter or more, is tiny, or has ties to round to even.
    twice_mantissa: i32,
    /// The exponent, in the form that the `shifter` macro gives it.
    shifter: i32,
    /// The last of the six outputs.
    output: usize,
    /// The address of the loop that makes the sums.
    body: usize,

    steps: Steps,
    // Starting a channel loads the last two of the steps and these four at once.
    channel: usize,
    channels_left: usize,
    plane: usize,
    first_output: usize,

    weights: usize,
    bias: i32,
    rows_left: usize,
}

/// The part of the frame that is the same for all channels. Distances are in bytes.
#[repr(C)]
struct Steps {
    zero_point: i32,
    pixel_step: usize,
    tap_step: usize,
    strip_bytes: usize,
    strip_skip: usize,
    filter_bytes: usize,
    columns: usize,
    window_skip: usize,
    output_skip: usize,
    rows: usize,
    plane_step: usize,
}

const _: () = assert!(size_of::<Steps>() == 11 * 4, "eleven registers copy it");
const _: () = assert!(offset_of!(Frame, body) == 12, "m3.s knows the place");

pub(crate) struct Plan {
    steps: Steps,
    /// From the first pixel to the last.
    span: usize,
    /// The cells that a channel's windows span, or `usize::MAX` if the loop cannot take them.
    cells: usize,
    /// Which loop makes the sums, unless a channel's `twice_mantissa` is 0.
    body: u8,
    output_stage: OutputStage,
}

impl Plan {
    /// The walk's taps are triples.
    #[inline(always)]
    pub(crate) fn new(walk: TileWalk, output_stage: OutputStage) -> Self {
        let TileWalk { pixels, taps, channel_step, .. } = walk;
        let (rows, columns) = (pixels.rows, pixels.columns.next_multiple_of(6));
        let windows = Strided2d { rows, columns, ..walk.windows };
        let (body, most) = match (windows.column_step, taps.rows, taps.columns) {
            (1, 1, 3) => (u8::from(columns - pixels.columns >= 4), usize::MAX),
            (1, ..) => (2, usize::MAX),
            (2, ..) => (3, usize::MAX),
            _ => (0, 0),
        };
        let cells = (usize::MAX - taps.room(windows.room(most))).saturating_add(3);
        let zero_point = i32::from(output_stage.zero_point);
        let steps = Steps {
            zero_point: if cfg!(dsp) { zero_point } else { 2 * zero_point + 1 },
            pixel_step: pixels.column_step,
            tap_step: taps.column_step.wrapping_mul(2),
            strip_bytes: 4 * taps.columns,
            strip_skip: taps.row_skip().wrapping_mul(2),
            filter_bytes: 4 * taps.count(),
            columns: pixels.columns,
            window_skip: windows.row_skip().wrapping_mul(2),
            output_skip: Strided2d { columns, ..pixels }.row_skip(),
            rows,
            plane_step: 2 * channel_step,
        };
        Self { steps, span: usize::MAX - pixels.room(usize::MAX), cells, body, output_stage }
    }

    pub(crate) fn convolve<const EVEN: bool>(
        &self,
        channels: &[Channel],
        weights: &[[i8; 4]],
        cells: &[i16],
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let last = channels.len().checked_sub(1).ok_or(Fault::Data)?;
        if size_of_val(weights) != channels.len() * self.steps.filter_bytes
            || target.len().saturating_sub(self.span) <= last
            || cells.len().saturating_sub(last * (self.steps.plane_step / 2)) < self.cells
        {
            return Err(Fault::Buffer);
        }
        // SAFETY: No count is 0. Each triple of each window, up to a multiple of six, has three cells in
        // every channel's plane. Each pixel has a byte for every channel, and each channel its weights.
        unsafe {
            filter::<EVEN>(
                &self.steps,
                channels,
                cells.as_ptr(),
                target.as_mut_ptr(),
                weights.as_ptr(),
                self.body.into(),
            )
        };

        match self.output_stage {
            OutputStage { min: i8::MIN, max: i8::MAX, .. } => Ok(()),
            _ => self.clamp(channels.len(), target),
        }
    }

    #[inline(never)]
    fn clamp(&self, channels: usize, target: &mut [i8]) -> Result<(), Fault> {
        let Steps { rows, columns, pixel_step, output_skip, .. } = self.steps;
        let row_step =
            output_skip.wrapping_add(columns.next_multiple_of(6).wrapping_mul(pixel_step));
        let pixels = Strided2d { rows, columns, row_step, column_step: pixel_step };
        clamp(target, &pixels, channels, self.output_stage)
    }
}

/// # Safety
///
/// As [`Plan::convolve`] checks.
#[inline(never)]
unsafe fn filter<const EVEN: bool>(
    steps: &Steps,
    channels: &[Channel],
    cells: *const i16,
    target: *mut i8,
    weights: *const [i8; 4],
    body: usize,
) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        depthwise_asm!(
            "filter.s",
            even = const EVEN as u8,
            dsp = const cfg!(dsp) as u8,
            longest_shift = const longest_shift(EVEN),
            output = const offset_of!(Frame, output),
            body = const offset_of!(Frame, body),
            pixel_step = const offset_of!(Frame, steps.pixel_step),
            tap_step = const offset_of!(Frame, steps.tap_step),
            strip_bytes = const offset_of!(Frame, steps.strip_bytes),
            strip_skip = const offset_of!(Frame, steps.strip_skip),
            filter_bytes = const offset_of!(Frame, steps.filter_bytes),
            columns = const offset_of!(Frame, steps.columns),
            window_skip = const offset_of!(Frame, steps.window_skip),
            output_skip = const offset_of!(Frame, steps.output_skip),
            rows = const offset_of!(Frame, steps.rows),
            channel = const offset_of!(Frame, channel),
            weights = const offset_of!(Frame, weights),
            bias = const offset_of!(Frame, bias),
            rows_left = const offset_of!(Frame, rows_left),
            size = const size_of::<Frame>(),
            inout("r0") steps => _,
            inout("r1") channels.as_ptr() => _,
            inout("r2") channels.len() => _,
            inout("r3") cells => _,
            inout("r4") target => _,
            inout("r5") weights => _,
            inout("r12") body => _,
        );
    }
}
