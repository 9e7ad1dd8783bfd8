//! Tensor dictionaries.
