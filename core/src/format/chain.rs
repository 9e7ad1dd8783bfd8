//! Parameters of the kernels that join and end chains of rows.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::int16;
use super::reduce::Requantise;
use super::requantise::OutputStage;
use crate::op::{Clamp, Pool, Reduction};

/// For `ACCUMULATE_I8` and `ACCUMULATE_I16`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AccumulateParams {
    pub reduction: Reduction,
    /// Whether the totals hold nothing yet.
    pub is_first: bool,
}

/// For `ACCUMULATE_F32`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AccumulateF32Params {
    pub like: FloatLayer,
    /// In all calls together.
    pub terms: usize,
    pub is_first: bool,
}

/// Whose arithmetic a float accumulation repeats, so that it gives the same bits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum FloatLayer {
    Pooling(Pool, Clamp),
    Reduce(Reduction),
}

/// For the `ACCUMULATE_PRODUCTS` kernels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProductsParams<Last> {
    pub is_first: bool,
    /// In float, the activation that the last call applies. Otherwise nothing.
    pub last: Last,
}

/// For `REQUANTISE_TOTALS`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TotalsParams {
    pub finish: Finish,
    pub rounds_to_even: bool,
}

/// Whose arithmetic takes totals to int8.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Finish {
    /// Average pooling's. A maximum is the average of one term.
    Average {
        terms: u32,
        bounds: OutputStage,
    },
    Reduce(Requantise),
    /// An inner product's, with a [`TotalScaling`] for each total as the data.
    Channels(OutputStage),
}

/// For `REQUANTISE_WIDE_TOTALS`: whose arithmetic takes totals to int16.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WideFinish {
    /// Average pooling's. A maximum is the average of one term.
    Average { terms: u32, bounds: int16::OutputStage },
    /// A reduction's or an inner product's, with an [`int16::SumScaling`] for each total as the data.
    Scaled(int16::OutputStage),
}

/// What requantises one output of an inner product.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct TotalScaling {
    pub bias: i32,
    pub mantissa: i32,
    pub exponent: i32,
}
