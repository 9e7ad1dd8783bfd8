//! Lowers activations, conversions and binary operators.

mod add;
mod binary;
pub mod convert;
pub mod int16;
#[cfg(test)]
mod tests;
pub mod unary;

use tazzina::format::elementwise::BinaryF32Params;
use tazzina::kernel;
use tazzina::kernel::elementwise::is_common;
use tazzina::op::{Binary, Clamp, Function};

use super::Lowered;
use super::lowered::in_place;
use crate::Result;
use crate::ir::{Graph, Node};

pub fn binary_int8(graph: &Graph, node: &Node, op: Binary) -> Result<Lowered> {
    if op == Binary::Add
        && let Some(lowered) = add::lower(graph, node)?
    {
        return Ok(lowered);
    }
    binary::int8(graph, node, op)
}

pub fn binary_float(op: Binary, clamp: Clamp) -> Result<Lowered> {
    let kernel = if op == Binary::Pow { kernel::BINARY_RARE_F32 } else { kernel::BINARY_F32 };
    in_place(kernel, &BinaryF32Params { op, clamp })
}

pub fn unary_float(function: Function) -> Result<Lowered> {
    let kernel = match function {
        Function::Sin | Function::Cos => kernel::SINE_F32,
        _ if is_common(function) => kernel::UNARY_F32,
        _ => kernel::UNARY_RARE_F32,
    };
    in_place(kernel, &function)
}
