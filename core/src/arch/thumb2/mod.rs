//! The inner loops for cores with Thumb-2: the M3, and those with the DSP extension.
//!
//! Each function checks its slices and then runs assembly whose addresses depend on those checked
//! sizes alone, never on the weights. The two kinds of core differ only in the few macros of
//! `dsp.s` and `m3.s`.

#![expect(unsafe_code, reason = "tuned loops")]

/// `asm!` with the macros of `dsp.s` or `m3.s` in scope.
macro_rules! with_arithmetic {
    ($file:literal, $($operands:tt)*) => {
        cfg_select! {
            dsp => { with_arithmetic!(@ "dsp.s", "multiply_word", $file, $($operands)*) }
            _ => { with_arithmetic!(@ "m3.s", "load_weights", $file, $($operands)*) }
        }
    };
    (@ $arithmetic:literal, $own:literal, $file:literal, $($operands:tt)*) => {
        core::arch::asm!(
            include_str!($arithmetic),
            include_str!($file),
            ".irp name, pair_step, single_step, scale_down, scale_rounded",
            ".purgem \\name",
            ".endr",
            concat!(".purgem ", $own),
            $($operands)*
        )
    };
}

pub(crate) mod add;
pub(crate) mod depthwise3;
#[cfg(dsp)]
pub(crate) mod depthwise_int16;
#[cfg(dsp)]
pub(crate) mod direct_depthwise;
#[cfg(dsp)]
pub(crate) mod dot;
#[cfg(dsp)]
pub(crate) mod dot_int4;
#[cfg(dsp)]
pub(crate) mod fft;
#[cfg(dsp)]
pub(crate) mod gemm_pairs;
pub(crate) mod gemm_tiles;
#[cfg(target_abi = "eabihf")]
pub(crate) mod gemv_f32;
pub(crate) mod im2col;
#[cfg(dsp)]
pub(crate) mod lstm;
#[cfg(dsp)]
pub(crate) mod matmul;
#[cfg(not(dsp))]
pub(crate) mod merged_tiles;
#[cfg(dsp)]
pub(crate) mod pool;
#[cfg(dsp)]
pub(crate) mod pool_int16;
pub(crate) mod pool_sums;
#[cfg(dsp)]
pub(crate) mod projection;
#[cfg(not(dsp))]
mod twin_tiles;

use super::bounds::last;
use super::strided::Strided2d;
use crate::format::Fault;
use crate::format::requantise::OutputStage;

/// Bounds some `channels` of `pixels`. The loops only saturate, since most activations have the same
/// bounds as a byte.
#[inline(never)]
fn clamp(
    output: &mut [i8],
    pixels: &Strided2d,
    channels: usize,
    bounds: OutputStage,
) -> Result<(), Fault> {
    pixels.visit(0, |pixel| {
        let bytes = output.get_mut(pixel..)?.get_mut(..channels)?;
        bytes.iter_mut().for_each(|byte| *byte = bounds.min.max(*byte).min(bounds.max));
        Some(())
    })
}
