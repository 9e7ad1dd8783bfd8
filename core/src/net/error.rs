use crate::tensor::ShapeError;

/// Why a layer cannot be added to a net.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum LayerError {
    #[error("the net has room for {capacity} layers and as many names of tops")]
    Full { capacity: usize },
    #[error("{what}: expected {bound}{expected}, found {found}")]
    Count { what: &'static str, bound: &'static str, expected: usize, found: usize },
    #[error("no earlier layer has bottom {index} as a top")]
    UnknownBottom { index: usize },
    #[error("top {index} is taken, and only a layer that reads a top can write it again")]
    RepeatedTop { index: usize },
    #[error("expected {expected} numbers in blob {index}, found {found}")]
    Blob { index: usize, expected: usize, found: usize },
    #[error("there is no axis {axis} among {rank}")]
    Axis { axis: i32, rank: usize },
    #[error("an axis of {length} does not divide into {parts} equal parts")]
    Parts { length: usize, parts: usize },
    #[error(transparent)]
    Shape(#[from] ShapeError),
}

/// A [`LayerError`], with the layer that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("layer {layer}: {problem}")]
#[non_exhaustive]
pub struct NetError {
    /// How many layers come before it.
    pub layer: usize,
    /// What is wrong.
    pub problem: LayerError,
}
