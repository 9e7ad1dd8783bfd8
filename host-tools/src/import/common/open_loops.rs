//! What a builder remembers while it reads loops.

use std::collections::HashMap;

use tazzina::op::Loop;

use crate::base::tensor::Tensor;
use crate::ir::ValueId;

#[derive(Default)]
pub struct Loops {
    /// Those that are being read, from the outermost on.
    pub open: Vec<Open>,
    pub started: usize,
    /// The values that are another with some rows replaced.
    pub updates: HashMap<ValueId, Update>,
}

pub struct Open {
    pub own: Loop,
    pub first_node: usize,
    pub counters: Counters,
}

/// What some values of a loop hold in each turn.
pub type Counters = HashMap<ValueId, Vec<Tensor>>;

/// `list` with `item` in place of its rows from `start` on.
#[derive(Clone, Copy)]
pub struct Update {
    pub list: ValueId,
    pub item: ValueId,
    pub start: ValueId,
}
