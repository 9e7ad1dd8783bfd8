//! What the two programs share. `serve` answers the host; `bench` times one inference by itself.

#![no_std]
// `tazzina-tools` depends on this crate only for its sources.
#![cfg(target_os = "none")]

#[expect(unsafe_code, reason = "adapters touch the hardware")]
pub mod adapter;
pub mod arena;
pub mod measure;
#[cfg(feature = "stream")]
mod measure_stream;
pub mod transmit;

/// What this build was made for.
pub mod settings {
    include!(concat!(env!("OUT_DIR"), "/settings.rs"));
}
