//! Turns trained networks, tensors and datasets into checked flash images for Cortex-M.

#[macro_use]
mod error;

mod board;
mod build;
#[doc(hidden)]
pub mod cli;
mod compile;
mod convert;
mod data;
mod deploy;
mod device;
mod engine;
mod export;
mod files;
mod formats;
mod graph;
mod image_file;
mod names;
mod progress;
mod report;
mod target;
mod tensor;

pub use build::{Build, Built};
pub use convert::write_caffe;
pub use error::{Error, Result};
pub use target::Core;
