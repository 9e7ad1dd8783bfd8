//! The loops of [`Triples`](super::Triples) for cores with Thumb-2: the M3, and those with the DSP
//! extension. The two kinds differ only in the macros of `m3.s` and `dsp.s`.

#![expect(unsafe_code, reason = "tuned loops")]

use core::mem::offset_of;

use super::super::lattice::Lattice;
use super::triples::Group;
use super::{Grid, Walk};
use crate::kernel::Fault;
use crate::kernel::requantise::Narrowing;

/// `asm!` of a file, with the core's arithmetic in scope. The file must put back r4 to r11.
macro_rules! with_arithmetic {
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
            clobber_abi("C"),
        )
    };
}

/// Widens four adjacent channels of `pixels` into their planes.
pub(super) fn gather(
    source: &[i8],
    pixels: &Lattice,
    grid: &Grid,
    cells: &mut [i16],
) -> Result<(), Fault> {
    let places = Lattice { column_step: 1, ..grid.places(pixels) };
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
unsafe fn widen(source: *const i8, pixels: &Lattice, cells: *mut i16, skip: usize, plane: usize) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        with_arithmetic!(
            "widen.s",
            in("r0") source,
            in("r1") pixels,
            in("r2") cells,
            in("r3") plane,
            in("r12") skip.wrapping_mul(2),
        );
    }
}

/// What [`filter`] keeps on the stack. Distances are in bytes.
#[derive(Default)]
#[repr(C)]
struct Frame {
    // Finishing six pixels loads these six at once.
    /// 0 if the multiplier is a quarter or more.
    twice_mantissa: i32,
    /// Stands for the exponent.
    shifter: i32,
    /// The last of the six outputs.
    output: usize,
    /// Says which loop makes the sums: the assembly turns it into an address.
    body: usize,
    zero_point: i32,
    pixel_step: usize,

    bias: i32,
    weights: usize,
    tap_step: usize,
    strip_bytes: usize,
    strip_skip: usize,
    filter_bytes: usize,
    rows_left: usize,
    columns: usize,
    window_skip: usize,
    output_skip: usize,

    // Starting a channel loads these six at once.
    rows: usize,
    channel: usize,
    channels_left: usize,
    plane: usize,
    plane_step: usize,
    first_output: usize,
}

const _: () = assert!(size_of::<Frame>() == 2 * 11 * 4, "eleven registers copy half of it");
const _: () = assert!(offset_of!(Frame, body) == 12, "m3.s knows the place");

impl Group<'_> {
    pub(super) fn convolve(
        &self,
        cells: &[i16],
        walk: &Walk,
        Narrowing { zero_point, min, max }: Narrowing,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        saturated(self, cells, walk, zero_point, target)?;
        // Most activations have the same bounds as a byte.
        if (min, max) == (i8::MIN, i8::MAX) {
            return Ok(());
        }
        walk.pixels.visit(0, |pixel| {
            let outputs = target.get_mut(pixel..)?.get_mut(..self.channels.len())?;
            outputs.iter_mut().for_each(|output| *output = min.max(*output).min(max));
            Some(())
        })
    }
}

/// Computes a group of channels, saturated to int8.
fn saturated(
    group: &Group<'_>,
    cells: &[i16],
    walk: &Walk,
    zero_point: i8,
    target: &mut [i8],
) -> Result<(), Fault> {
    let (Group { channels, weights, triples }, pixels) = (group, &walk.pixels);
    let (rows, columns) = (pixels.rows, pixels.columns.next_multiple_of(6));
    let windows = Lattice { rows, columns, ..walk.windows };
    let last_channel = channels.len().checked_sub(1).ok_or(Fault::Data)?;
    let room = triples.room(windows.room(cells.len()));
    if room < last_channel * walk.channel_step + 3
        || pixels.room(target.len()) < channels.len()
        || weights.len() != channels.len() * triples.count()
    {
        return Err(Fault::Buffer);
    }
    let frame = Frame {
        body: match (windows.column_step, triples.rows, triples.columns) {
            (1, 1, 3) if channels.iter().all(|channel| channel.exponent < -1) => 0,
            (1, ..) => 1,
            (2, ..) => 2,
            _ => return Err(Fault::Parameters),
        },
        zero_point: if cfg!(dsp) { zero_point.into() } else { 2 * i32::from(zero_point) + 1 },
        pixel_step: pixels.column_step,
        weights: weights.as_ptr().expose_provenance(),
        tap_step: triples.column_step.wrapping_mul(2),
        strip_bytes: 4 * triples.columns,
        strip_skip: triples.row_skip().wrapping_mul(2),
        filter_bytes: 4 * triples.count(),
        columns: pixels.columns,
        window_skip: windows.row_skip().wrapping_mul(2),
        output_skip: Lattice { columns, ..*pixels }.row_skip(),
        rows,
        channel: channels.as_ptr().expose_provenance(),
        channels_left: channels.len(),
        plane: cells.as_ptr().expose_provenance(),
        plane_step: 2 * walk.channel_step,
        first_output: target.as_mut_ptr().expose_provenance(),
        ..Frame::default()
    };
    // SAFETY: No count is 0. Each triple of each window, up to a multiple of six, has three cells in
    // every channel's plane. Each pixel has a byte for every channel, and each channel its weights.
    unsafe { filter(&frame) };
    Ok(())
}

/// # Safety
///
/// As [`saturated`] checks.
#[inline(never)]
unsafe fn filter(frame: &Frame) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        with_arithmetic!(
            "filter.s",
            output = const offset_of!(Frame, output),
            body = const offset_of!(Frame, body),
            pixel_step = const offset_of!(Frame, pixel_step),
            bias = const offset_of!(Frame, bias),
            weights = const offset_of!(Frame, weights),
            tap_step = const offset_of!(Frame, tap_step),
            strip_bytes = const offset_of!(Frame, strip_bytes),
            strip_skip = const offset_of!(Frame, strip_skip),
            filter_bytes = const offset_of!(Frame, filter_bytes),
            rows_left = const offset_of!(Frame, rows_left),
            columns = const offset_of!(Frame, columns),
            window_skip = const offset_of!(Frame, window_skip),
            output_skip = const offset_of!(Frame, output_skip),
            channel = const offset_of!(Frame, channel),
            rows = const offset_of!(Frame, rows),
            size = const size_of::<Frame>(),
            in("r0") frame,
        );
    }
}
