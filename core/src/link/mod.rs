//! What the `tazzina` command and its firmware say to each other. `docs/link.md` specifies it.
//!
//! The protocol is stable. These Rust types are not: they serve only those two programs.

#![doc(hidden)]

mod frame;
mod message;
mod page;
mod update;

pub use frame::{MAX_FRAME_BYTES, Receiver, encode};
pub use message::{
    Hello, KernelSet, LayerTrace, Measurement, PortType, Pushed, Reply, Request, Stop,
};
pub use page::{Page, records};
pub use update::{DeviceStatus, Update, Verify};

/// The version of the protocol.
pub const PROTOCOL: u8 = 1;

/// How a device refuses a kind of request that it does not know.
pub const UNKNOWN_REQUEST: &[u8] = b"the request needs newer firmware";

/// The most bytes of data or text in one message.
pub const CHUNK_BYTES: usize = 240;

/// The bytes on each side of the arena that the firmware watches for stray writes.
pub const GUARD_BYTES: usize = 32;

/// Among the figures that the `bench` program sends, says that a fault's `pc` and `lr` follow.
pub const BENCH_FAULT: u64 = u64::MAX;

/// The speed of a serial port, which has 8 data bits, no parity and one stop bit.
pub const BAUD: u32 = 115_200;
