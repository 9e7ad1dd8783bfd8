//! The inner loops for cores with Helium.
//!
//! Each function checks its slices and then runs assembly whose addresses depend on those checked
//! sizes alone, never on the weights.

#![expect(unsafe_code, reason = "tuned loops")]

/// `asm!` that may use every vector register and `lr`, which counts low-overhead loops.
///
/// The predicate register cannot be named, so each use has a function to itself that is never
/// inlined. That also keeps the compiler, which does not see through assembler macros, from
/// placing a short branch across one.
macro_rules! helium {
    ($($arguments:tt)*) => {
        core::arch::asm!(
            $($arguments)*
            out("lr") _,
            out("q0") _, out("q1") _, out("q2") _, out("q3") _,
            out("q4") _, out("q5") _, out("q6") _, out("q7") _,
        )
    };
}

pub(crate) mod add;
pub(crate) mod copy;
pub(crate) mod depthwise;
pub(crate) mod direct_depthwise;
pub(crate) mod dot;
pub(crate) mod dot_int4;
pub(crate) mod fft;
pub(crate) mod gemm_vectors;
pub(crate) mod im2col;
pub(crate) mod lstm;
pub(crate) mod matmul;
pub(crate) mod mul;
pub(crate) mod pool;
pub(crate) mod pool_int16;
pub(crate) mod projection;
