//! The firmware and the C library, compiled or put together from prebuilt parts, and their ELF files.

pub mod cargo;
pub mod elf;
pub mod firmware;
mod kernel_groups;
pub mod prebuilt;
