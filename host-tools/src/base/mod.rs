//! What every part uses: errors, files, tensors, and flash images in the host's memory.

#[macro_use]
pub mod error;

pub mod engine;
pub mod files;
pub mod image_file;
pub mod memory;
pub mod names;
pub mod progress;
pub mod settings;
pub mod size;
pub mod stream;
pub mod tensor;
