//! Chains: neighbouring layers that run in one loop, a few rows at a time.
//!
//! Each layer keeps only the rows that its readers' windows still need, so nothing is computed
//! twice and no byte of the result changes.
//!
//! - [`stage`] says which input rows a layer needs for some output rows, and lowers such a piece.
//! - [`pace`] finds how many rows each layer of a chain makes in a turn, and how many are kept.
//! - [`cost`] estimates a chain's RAM and time, and [`search`] chooses the chains for a budget.
//! - [`calls`] spells a chain out in the schedule.

mod accumulate;
mod calls;
mod cost;
mod layers;
mod order;
mod pace;
mod resize;
mod search;
mod stage;
#[cfg(test)]
mod tests;

pub use calls::apply;
pub use layers::Layers;
pub use order::order_branches;
pub use search::{Choice, Search};
