use core::fmt;

use crate::Error;
use crate::tensor::{ShapeError, TensorError};

/// Why an operation on a dictionary failed. The dictionary is as it was before.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum DictError {
    #[error("the key {0} is missing")]
    Missing(KeyExcerpt),
    #[error("two tensors would have the key {0}")]
    Repeated(KeyExcerpt),
    #[error("the key {0} starts with none of the prefixes")]
    Unclaimed(KeyExcerpt),
    #[error("tensor {key}: {cause}")]
    Tensor { key: KeyExcerpt, cause: TensorError },
    #[error("tensor {key} has {columns} columns, and so no column {column}")]
    Column { key: KeyExcerpt, column: usize, columns: usize },
    #[error("the columns {start}..{end} run backwards")]
    Backwards { start: usize, end: usize },
    #[error("the flat slice needs {needed} elements and has {found}")]
    Flat { needed: usize, found: usize },
    #[error("a sum needs at least one dictionary")]
    NothingToSum,
    #[error("the elements need {needed} bytes, and the dictionary's BYTES is {capacity}")]
    Full { needed: usize, capacity: usize },
    #[error("the keys and shapes need {needed} bytes, and the dictionary's TABLE is {capacity}")]
    TableFull { needed: usize, capacity: usize },
    /// Lets one function use `?` on images, tensors and dictionaries alike.
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<TensorError> for DictError {
    fn from(cause: TensorError) -> Self {
        Self::Other(cause.into())
    }
}

impl From<ShapeError> for DictError {
    fn from(cause: ShapeError) -> Self {
        TensorError::from(cause).into()
    }
}

/// Names the tensor that an error is about.
pub(super) trait ForKey<T> {
    fn for_key(self, key: &str) -> Result<T, DictError>;
}

impl<T, E: Into<TensorError>> ForKey<T> for Result<T, E> {
    fn for_key(self, key: &str) -> Result<T, DictError> {
        self.map_err(|cause| DictError::Tensor { key: key.into(), cause: cause.into() })
    }
}

/// A key as an error keeps it: whole if it is short, or else its start and `...`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct KeyExcerpt(heapless::String<{ Self::CAPACITY }, u8>);

impl KeyExcerpt {
    const CAPACITY: usize = 31;

    /// The excerpt of `prefix` and `rest` joined.
    pub(super) fn joined(prefix: &str, rest: &str) -> Self {
        let ending = if prefix.len() + rest.len() > Self::CAPACITY { "..." } else { "" };
        let mut text = heapless::String::new();
        for character in prefix.chars().chain(rest.chars()) {
            if text.len() + character.len_utf8() + ending.len() > Self::CAPACITY {
                break;
            }
            _ = text.push(character);
        }
        _ = text.push_str(ending);
        Self(text)
    }

    /// The text that was kept.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for KeyExcerpt {
    fn from(key: &str) -> Self {
        Self::joined("", key)
    }
}

impl fmt::Display for KeyExcerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0)
    }
}
