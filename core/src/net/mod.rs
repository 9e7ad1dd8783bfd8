//! Describing a net in code.
