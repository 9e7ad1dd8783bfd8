//! The tables of tree ensembles and support vector machines. `docs/kernels/classical.md` has them
//! in full.
//!
//! | Kernel | Table |
//! |---|---|
//! | tree ensemble | a [`Root`] for each tree, then words: the trees' nodes, and lists of values |
//! | SVM | each pair's intercept, where each class's vectors end, then each vector and its coefficients |
//! | SVM probabilities | each pair's slope and intercept for Platt scaling |

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Where a tree starts, and what its leaves hold.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Root {
    /// Twice the position of its first node, plus 1 if that is a leaf.
    pub start: u32,
    /// The one output whose value each leaf is, or [`Root::LISTS`].
    pub output: u32,
}

impl Root {
    /// Each leaf is the position of a list: a [`ListHead`], then floats.
    pub const LISTS: u32 = u32::MAX;
}

/// Which outputs a list of values is for.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct ListHead {
    pub first: u16,
    pub count: u16,
}

/// The first of a branch's two words. The second is a threshold, as a [`key`].
///
/// The *near* child follows the branch, and the *far* one follows that after a gap. Above the four
/// flags lie the feature, in [`feature_bits`], and then the words in the gap. So a walk can only go
/// forwards.
pub mod branch {
    pub const NEAR_IS_LEAF: u32 = 1;
    pub const FAR_IS_LEAF: u32 = 2;
    /// Where NaN goes.
    pub const MISSING_IS_FAR: u32 = 4;
    /// Keys that equal the threshold go far. Without it, those above the threshold do.
    pub const TESTS_EQUALITY: u32 = 8;
    pub const FLAG_BITS: u32 = 4;
}

/// The bits that hold the number of any of so many features.
pub fn feature_bits(features: usize) -> u32 {
    usize::BITS - features.saturating_sub(1).leading_zeros()
}

/// An integer that compares as the float with these bits does. `None` for NaN.
#[inline(always)]
pub fn key(bits: u32) -> Option<i32> {
    let size = (bits & !(1 << 31)) as i32;
    (size <= f32::INFINITY.to_bits() as i32).then_some(if bits >> 31 == 0 { size } else { -size })
}
