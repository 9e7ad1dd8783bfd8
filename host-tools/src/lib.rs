//! Turns trained networks, tensors and datasets into checked flash images for Cortex-M.
//!
//! [`Build`] does what `tazzina build` does. In a build script, [`Build::embed`] also writes the
//! image into the firmware, with constants for its arena, shapes and kernels:
//!
//! ```no_run
//! tazzina_tools::Build::new().model("kws.tflite").board("nrf52840-dk").embed("kws")?;
//! # Ok::<(), tazzina_tools::Error>(())
//! ```
//!
//! The default feature `cli` adds the command. A build script compiles sooner without it.

#![warn(missing_docs)]
// Without the command, much of what it shares with build scripts has no caller.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each module imports only those above it.
#[macro_use]
mod base;

mod ir;

mod import;

mod data;

mod target;

mod compile;

mod estimate;

mod build;

#[cfg(feature = "cli")]
mod toolchain;

mod export;

#[cfg(feature = "cli")]
mod device;

#[cfg(feature = "cli")]
mod report;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use base::error::{Error, Result};
pub use build::preprocessing::Preprocess;
pub use build::{Build, Built};
pub use compile::Activations;
pub use compile::Ram;
pub use data::{ChannelOrder, Fit};
pub use export::caffe::write_caffe;
pub use import::StateMode;
pub use target::Core;
