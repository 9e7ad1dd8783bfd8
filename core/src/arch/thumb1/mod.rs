//! The inner loops for Armv6-M: the Cortex-M0 and M0+.
//!
//! Each function checks its slices and then runs assembly whose addresses depend on those checked
//! sizes alone, never on the weights. Every access is aligned. Most instructions reach only r0 to r7,
//! but `add` reaches all registers, so sums live in the high ones.

#![expect(unsafe_code, reason = "tuned loops")]

/// `asm!` of a file, with the macros of `requantise.s` in scope.
macro_rules! with_requantisation {
    ($file:literal, $($operands:tt)*) => {
        core::arch::asm!(
            include_str!("requantise.s"),
            include_str!($file),
            ".purgem high_word",
            ".purgem clamp",
            $($operands)*
        )
    };
}

pub(crate) mod depthwise3;
pub(crate) mod gemm_tiles;
pub(crate) mod im2col;
mod runs;
