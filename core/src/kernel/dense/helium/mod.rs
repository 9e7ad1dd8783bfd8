//! The inner loops for cores with Helium.
//!
//! Each function checks its slices and then runs assembly whose addresses depend on those checked
//! sizes alone, never on the weights.

#![expect(unsafe_code, reason = "tuned loops")]

mod blocks;
mod tiles;

pub(super) use blocks::copy;
pub(super) use tiles::multiply;
