//! Compiling the firmware and the C library for Cortex-M, and reading the ELF files that result.

pub mod cargo;
pub mod elf;
pub mod firmware;
mod kernel_groups;
