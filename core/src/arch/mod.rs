//! All that depends on the core: the kernels' inner loops, and the [`check`] that the core can run
//! them.
//!
//! `build.rs` derives the cfgs from the target and rustc's flags. Only `arithmetic` also tests one.

pub(crate) mod args;
#[cfg(any(thumb1, thumb2))]
mod bounds;
pub(crate) mod complex;
mod cpu;
#[cfg(helium)]
mod helium;
#[cfg(any(thumb1, all(thumb2, not(dsp))))]
mod merged;
#[cfg_attr(any(thumb1, thumb2), allow(dead_code, reason = "tuned loops replace some"))]
mod portable;
#[cfg(any(thumb1, all(thumb2, not(dsp))))]
pub(crate) mod scalar_pool;
pub(crate) mod strided;
#[cfg(thumb1)]
mod thumb1;
#[cfg(thumb2)]
#[cfg_attr(helium, allow(dead_code, reason = "Helium loops replace some"))]
mod thumb2;

pub use cpu::{CpuError, check};
pub(crate) use portable::{butterflies, gemm_f32, gemm_hybrid, lanes};

// Modules of the same name have the same interface, and give the same results.
cfg_select! {
    helium => {
        pub(crate) use helium::{add, depthwise, dot, dot_int4, gemm_vectors, im2col, matmul, pool};
        pub(crate) use thumb2::{depthwise3, gemm_tiles};
    }
    dsp => {
        pub(crate) use portable::{depthwise, gemm_vectors};
        pub(crate) use thumb2::{add, depthwise3, dot, dot_int4, gemm_tiles, im2col, matmul, pool};
    }
    thumb2 => {
        pub(crate) use portable::{depthwise, dot, dot_int4, gemm_vectors, matmul};
        pub(crate) use scalar_pool as pool;
        pub(crate) use thumb2::{add, depthwise3, gemm_tiles, im2col};
    }
    thumb1 => {
        pub(crate) use portable::{add, depthwise, dot, dot_int4, gemm_vectors, matmul};
        pub(crate) use scalar_pool as pool;
        pub(crate) use thumb1::{depthwise3, gemm_tiles, im2col};
    }
    _ => {
        pub(crate) use portable::{add, depthwise, depthwise3, dot, dot_int4, matmul};
        pub(crate) use portable::{gemm_tiles, gemm_vectors, im2col, pool};
    }
}

cfg_select! {
    helium => { pub(crate) use helium::{copy::copy, mul}; }
    _ => { pub(crate) use portable::{copy::copy, mul}; }
}

// The M3 alone has a different panel for unpaired tiles.
cfg_select! {
    all(thumb2, not(dsp)) => { pub(crate) use thumb2::merged_tiles::widen as widen_unpaired; }
    _ => { pub(crate) use im2col::widen as widen_unpaired; }
}

cfg_select! {
    helium => { pub(crate) use helium::{direct_depthwise, fft}; }
    dsp => { pub(crate) use thumb2::{direct_depthwise, fft}; }
    _ => { pub(crate) use portable::{direct_depthwise, fft}; }
}

pub(crate) use portable::gemm_pairs::next_pair;
cfg_select! {
    helium => { pub(crate) use {helium::pool_int16, thumb2::depthwise_int16, thumb2::gemm_pairs}; }
    dsp => { pub(crate) use thumb2::{depthwise_int16, gemm_pairs, pool_int16}; }
    _ => { pub(crate) use portable::{depthwise_int16, gemm_pairs, pool_int16}; }
}

// The recurrent kernels. Their rarer forms run the portable code on every core.
pub(crate) use portable::{lstm as portable_lstm, projection as portable_projection};
cfg_select! {
    helium => { pub(crate) use helium::{lstm, projection}; }
    dsp => { pub(crate) use thumb2::{lstm, projection}; }
    _ => { pub(crate) use portable::{lstm, projection}; }
}

cfg_select! {
    all(thumb2, target_abi = "eabihf") => { use thumb2::gemv_f32; }
    _ => { use portable::gemv_f32; }
}

/// The dot products of a patch of whole quads with `count` rows, or with the first few of more.
#[inline(never)] // The compiler cannot tell how long the loops are, so no branch may have to span them.
pub(crate) fn row_sums(count: usize, rows: &[i8], patch: &[i8]) -> Option<[i32; args::DOT_ROWS]> {
    match count {
        1 => dot::row_sums::<1>(rows, patch),
        2 => dot::row_sums::<2>(rows, patch),
        _ => dot::row_sums::<{ args::DOT_ROWS }>(rows, patch),
    }
}

/// Whether floats are passed in FPU registers, which proves that there is an FPU.
pub(crate) const HARD_FLOAT: bool = cfg!(target_abi = "eabihf");
