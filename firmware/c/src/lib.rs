//! The functions of `tazzina.h`, which documents them. Each turns pointers into references and
//! slices, trusting the caller for what the header asks.
//!
//! Handles, streams, splits and slots each have their own type of failure and their own `error_text`, so a
//! program links neither the code nor the messages of a part that it does not use.

#![no_std]
// `tazzina-tools` depends on this crate only for its sources.
#![cfg(feature = "device")]

mod flash;
mod handle;
mod inference;
mod info;
mod memory;
mod object;
mod pointer;
#[cfg(feature = "prebuilt")]
mod prebuilt;
mod signing;
mod slots;
mod split;
mod status;
mod stream;
mod tensor;
mod text;
mod update;

/// The header's enumerators, and the sizes of its opaque structures.
#[expect(dead_code, reason = "types are numbered as `DType` is")]
mod header {
    /// The alignment of an opaque structure, and the unit of its size.
    pub const OPAQUE_WORD: usize = 2 * size_of::<usize>();

    include!(concat!(env!("OUT_DIR"), "/header.rs"));
}

#[cfg(feature = "prebuilt")]
use prebuilt::KERNELS;
// `tazzina export` looks for this name, to bound the stack.
#[cfg(not(feature = "prebuilt"))]
#[unsafe(export_name = "chosen_kernels")]
static KERNELS: &[tazzina::kernel::Kernel] = include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// No input makes `tazzina` panic. If a bug does, the program's own fault handler learns of it.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    #[cfg(target_os = "none")]
    // SAFETY: an undefined instruction does nothing but fault.
    unsafe {
        core::arch::asm!("udf #0", options(noreturn))
    }
    #[cfg(not(target_os = "none"))]
    {
        // SAFETY: this is the signature in C's standard.
        unsafe extern "C" {
            safe fn abort() -> !;
        }
        abort()
    }
}
