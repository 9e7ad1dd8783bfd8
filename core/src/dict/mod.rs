//! Dictionaries of named tensors: calibration tables, learned parameters, test data.
//!
//! A [`DictView`] reads an image's tensors in place. A [`Dict`] owns its own, up to a fixed
//! capacity, and can change them. [`Tensors`] is the one way to read both, and to derive new
//! dictionaries from them. Keys are always in bytewise order.
//!
//! ```
//! use tazzina::dict::{Dict, DictError, DictView, Tensors};
//! use tazzina::tensor::TensorView;
//! use tazzina::{Aligned, Image};
//!
//! # let mut factory = Dict::<16>::new();
//! # factory.insert("gain", TensorView::new(&[3], &[1.0f32, 0.5, 2.0])?)?;
//! # let mut flash = Aligned([0; 64]);
//! # let flash = factory.write_image(&mut flash.0)?;
//! // Read in place what `tazzina build --tensors` packed.
//! let stored = DictView::open(&Image::open(flash)?)?;
//! assert_eq!(stored.values::<f32>("gain")?, [1.0, 0.5, 2.0]);
//!
//! // Change a copy, with room for 64 bytes of elements.
//! let mut tuned: Dict<64> = stored.to_dict()?;
//! tuned.values_mut::<f32>("gain")?[1] = 0.75;
//! tuned.insert("boots", TensorView::new(&[], &[7u32])?)?;
//! assert_eq!(tuned.to_string(), "boots: u32 scalar [7]\ngain: f32 3 [1.0, 0.75, 2.0]");
//!
//! // Make it an image again, ready to be programmed.
//! let mut page = Aligned([0; 128]);
//! let image = tuned.write_image(&mut page.0)?;
//! assert_eq!(DictView::open(&Image::open(image)?)?, tuned.view());
//! # Ok::<(), DictError>(())
//! ```

mod columns;
mod error;
mod listing;
mod owned;
mod several;
mod storage;
#[doc(hidden)]
pub mod stored;
mod tensors;
mod update;
mod view;

pub use error::{DictError, KeyExcerpt};
pub use listing::Listing;
pub use owned::Dict;
pub use several::{columns_of_all, flatten_all, merge, sum, unflatten_all};
pub use tensors::Tensors;
pub use view::DictView;
