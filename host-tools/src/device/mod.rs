//! Running images on a Cortex-M: under QEMU, or at the end of a serial port.

pub mod carried;
