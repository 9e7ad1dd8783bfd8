//! JSON that needs no allocator: the host encodes it with postcard, and it is read in place.

use serde::{Deserialize, Serialize};
use tazzina::tensor::{DType, Shape, TensorView};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(&'a str),
    Tensor(DType, Shape, &'a [u8]),
    /// One key and value after another. The keys of a list are empty.
    Pairs(&'a [u8]),
}

impl<'a> Value<'a> {
    pub fn pairs(self) -> impl Iterator<Item = (&'a str, Self)> {
        let Self::Pairs(mut rest) = self else { panic!("{self:?} has no parts") };
        core::iter::from_fn(move || {
            let pair;
            (pair, rest) = (!rest.is_empty()).then(|| postcard::take_from_bytes(rest).unwrap())?;
            Some(pair)
        })
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.pairs().map(|(_, value)| value)
    }

    /// The value with this key, or null. So is every part of null.
    pub fn at(self, key: &str) -> Self {
        let found = (self != Self::Null).then(|| self.pairs().find(|pair| pair.0 == key));
        found.flatten().map_or(Self::Null, |(_, value)| value)
    }

    pub fn number(self) -> f64 {
        let Self::Number(number) = self else { panic!("{self:?} is no number") };
        number
    }

    pub fn text(self) -> &'a str {
        let Self::Text(text) = self else { panic!("{self:?} is no text") };
        text
    }

    pub fn tensor(self) -> TensorView<'a> {
        let Self::Tensor(dtype, shape, bytes) = self else { panic!("{self:?} is no tensor") };
        TensorView::from_bytes(dtype, shape, bytes).unwrap()
    }
}

/// The type that numpy calls `name`.
pub fn dtype(name: &str) -> DType {
    match name {
        "bool" => DType::Bool,
        "uint8" => DType::U8,
        "int32" => DType::I32,
        "float16" => DType::F16,
        "float32" => DType::F32,
        "float64" => DType::F64,
        _ => panic!("no vector had the type {name}"),
    }
}
