//! The inner loops in safe Rust, for the host and wherever no tuned loop exists.

pub(crate) mod add;
pub(crate) mod butterflies;
pub(crate) mod copy;
pub(crate) mod depthwise;
pub(crate) mod depthwise3;
pub(crate) mod depthwise_int16;
pub(crate) mod direct_depthwise;
pub(crate) mod dot;
pub(crate) mod dot_int4;
pub(crate) mod fft;
pub(crate) mod gemm_f32;
pub(crate) mod gemm_hybrid;
pub(crate) mod gemm_pairs;
pub(crate) mod gemm_tiles;
pub(crate) mod gemm_vectors;
pub(crate) mod gemv_f32;
pub(crate) mod im2col;
pub(crate) mod lanes;
pub(crate) mod lstm;
pub(crate) mod matmul;
pub(crate) mod mul;
pub(crate) mod pool;
pub(crate) mod pool_int16;
pub(crate) mod projection;
