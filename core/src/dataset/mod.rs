//! Labelled examples.
