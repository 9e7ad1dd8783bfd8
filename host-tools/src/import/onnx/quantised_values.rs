//! Quantised values are int8 in the graph, whether the model has them as int8 or as uint8.

use tazzina::tensor::{DType, Quantisation};

use crate::Result;
use crate::import::common::Builder;
use crate::ir::{Encoding, ValueId};

/// What a type's integers exceed int8's by.
pub fn excess(dtype: DType) -> i32 {
    if dtype == DType::U8 { 128 } else { 0 }
}

pub fn moved_zero(quantisation: Quantisation, by: i32) -> Quantisation {
    Quantisation { zero_point: quantisation.zero_point + by, ..quantisation }
}

/// A quantised value in the type that the model gives it.
pub fn in_own_type(builder: &mut Builder, value: ValueId) -> Result<ValueId> {
    let Some(own) = builder[value].encoding.quantisation else { return Ok(value) };
    let dtype = builder.dtype(value);
    builder.convert(value, Encoding { dtype, quantisation: Some(moved_zero(own, excess(dtype))) })
}

/// A quantised value's integers, for an operator that computes with them as they are.
pub fn as_plain_integers(builder: &mut Builder, value: ValueId) -> Result<ValueId> {
    let dtype = builder.dtype(value);
    builder.stored_integers(value, dtype, excess(dtype))
}
