//! Sends each defmt frame as a message of the link.

use core::cell::RefCell;

use critical_section::Mutex;
use tazzina::link::Reply;

use crate::transmit;

type Frame = heapless::Vec<u8, 64>;

static FRAME: Mutex<RefCell<Frame>> = Mutex::new(RefCell::new(Frame::new()));

#[defmt::global_logger]
struct Logger;

// SAFETY: no interrupt handler logs, so frames never nest, and the buffer has a lock of its own.
unsafe impl defmt::Logger for Logger {
    fn acquire() {}

    unsafe fn write(bytes: &[u8]) {
        // The host drops a frame that was cut short.
        critical_section::with(|section| {
            _ = FRAME.borrow_ref_mut(section).extend_from_slice(bytes)
        });
    }

    unsafe fn flush() {}

    unsafe fn release() {
        transmit::notice(&Reply::Log(&critical_section::with(|section| FRAME.take(section))));
    }
}
