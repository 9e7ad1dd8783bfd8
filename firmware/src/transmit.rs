//! Sending to the host: frames from `serve`, and bare numbers from `bench`.

use tazzina::link::{self, Reply, Stop};

use crate::adapter::{Adapter, Board};

pub fn bytes(frame: &[u8]) {
    frame.iter().copied().for_each(Board::send);
}

/// Sends a reply that belongs to no request.
#[inline(never)] // Its buffers must not stay on the stack during inference.
pub fn notice(reply: &Reply<'_>) {
    bytes(link::encode(0, reply, &mut [0; _]).unwrap_or_default());
}

/// Says why the firmware cannot go on. It says so again whenever the host speaks, as the first
/// time may be lost, or have had no listener.
pub fn stop(why: Stop<'_>) -> ! {
    loop {
        notice(&Reply::Stopped(why));
        while Board::receive() != Some(0) {}
    }
}

/// Sends one of `bench`'s figures.
#[inline(never)]
pub fn figure(value: u64) {
    bytes(&value.to_le_bytes());
}

/// Reports a hard fault at `pc`, in the way of this program.
pub fn fault(pc: u32, lr: u32) -> ! {
    if cfg!(feature = "bench") {
        [link::BENCH_FAULT, pc.into(), lr.into()].into_iter().for_each(figure);
        loop {
            cortex_m::asm::wfi();
        }
    }
    stop(Stop::Fault { pc, lr })
}
