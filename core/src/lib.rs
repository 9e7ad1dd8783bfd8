//! Neural networks, tensors and datasets, read in place from one checked flash image.
//!
//! The `tazzina` command settles shapes, layouts, quantisation and every RAM offset on the host.
//! This crate validates the image once and then walks its list of layers. It needs no allocator
//! and does not panic on any input.
//!
//! ```
//! use tazzina::{Error, Image, Model, kernel};
//!
//! fn classify(flash: &[u8], arena: &mut [u8], pixels: &[u8]) -> Result<Option<usize>, Error> {
//!     let model = Model::open(&Image::open(flash)?, kernel::ALL)?;
//!     let mut runner = model.runner(arena)?;
//!     runner.set_input(0, pixels)?;
//!     runner.run()?;
//!     runner.best_class(0)
//! }
//! ```
//!
//! What is documented here keeps working in every later release. Hidden items serve only the
//! project's own tool and firmware, and may change.

#![cfg_attr(not(test), no_std)]
#![warn(unreachable_pub)]

#[cfg(target_endian = "big")]
compile_error!("images are read in place, and are little-endian");

pub mod arch;
mod arithmetic;
pub mod dataset;
pub mod dict;
mod error;
#[doc(hidden)]
pub mod format;
pub mod image;
pub mod kernel;
pub mod link;
pub mod model;
pub mod net;
#[doc(hidden)]
pub mod op;
mod self_test;
#[cfg(feature = "signing")]
pub mod signing;
pub mod slots;
pub mod spi_nor;
pub mod stream;
pub mod tensor;
mod wire;

pub use error::Error;
pub use image::{Aligned, Image};
pub use model::{Model, Runner};
pub use self_test::SelfTest;
pub use stream::Stream;
