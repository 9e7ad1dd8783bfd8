//! Convolution, deconvolution and inner product, as im2col and GEMM.
//!
//! Each operator is safe code that gathers a few pixels' patches into scratch memory (im2col) and
//! hands them to a [`Packing`], which multiplies them by its filters (GEMM). So any operator works
//! with any packing. `docs/kernels/gemm.md` has the layouts.

mod convolution;
mod convolver;
mod deconvolution;
mod geometry;
mod inner_product;
mod matmul;
pub(crate) mod matmul_integer;
pub(crate) mod packing;
mod pooled;

pub use crate::arch::args::PAIR_PIXELS;
pub use convolver::Scratch;
pub use deconvolution::Phase;
pub use geometry::Geometry;
pub use packing::Packing;
pub(crate) use {
    convolution::Conv, deconvolution::Deconv, inner_product::InnerProduct, matmul::MatMulF32,
    pooled::PooledConv,
};

use crate::format::model::KernelId;
use crate::format::requantise::Number;

/// The operators that take packed weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Conv,
    PooledConv,
    Deconv,
    InnerProduct,
}

/// One way to pack weights and requantise, with its kernel for each operator.
pub struct Form<T: Number> {
    pub(super) gemm: &'static Packing<T>,
    /// The same layout, for inner products, which multiply one row at a time.
    pub(super) gemv: &'static Packing<T>,
    pub(super) kernels: &'static [(Kind, KernelId)],
}

impl<T: Number> Form<T> {
    /// The packing that this operator's kernel reads.
    pub const fn packing(&self, kind: Kind) -> &'static Packing<T> {
        if matches!(kind, Kind::InnerProduct) { self.gemv } else { self.gemm }
    }

    /// This operator's kernel, if it has one in this form.
    pub fn kernel(&self, kind: Kind) -> Option<KernelId> {
        self.kernels.iter().find(|&&(found, _)| found == kind).map(|&(_, id)| id)
    }
}
