//! Writing a message to C's buffer.

use core::fmt;

/// A buffer that holds a C string, and takes as much more as fits.
pub struct Text {
    end: *mut u8,
    /// Including the NUL's.
    room: usize,
}

impl Text {
    /// # Safety
    ///
    /// `start` has room for `size` bytes, or for all that will be written.
    pub unsafe fn new(start: *mut u8, size: usize) -> Self {
        Self { end: start, room: size }
    }

    /// In Armv6-M assembly, so that it also works on a core that cannot run the rest of the library.
    /// For a Cortex-M55, the compiler gives any such loop instructions that older cores lack.
    #[cfg(target_os = "none")]
    #[inline(never)]
    pub fn push(&mut self, text: &str) {
        if self.room == 0 {
            return;
        }
        // SAFETY: it reads no more than `text`, and writes no more than `room` bytes at `end`.
        unsafe {
            core::arch::asm!(
                "b 3f",
                "2: ldrb {byte}, [{from}]",
                "strb {byte}, [{end}]",
                "adds {from}, #1",
                "adds {end}, #1",
                "subs {room}, #1",
                "3: cmp {room}, #1",
                "beq 4f",
                "subs {left}, #1",
                "bcs 2b",
                "4: movs {byte}, #0",
                "strb {byte}, [{end}]",
                from = inout(reg) text.as_ptr() => _,
                left = inout(reg) text.len() => _,
                end = inout(reg) self.end,
                room = inout(reg) self.room,
                byte = out(reg) _,
                options(nostack),
            );
        }
    }

    #[cfg(not(target_os = "none"))]
    pub fn push(&mut self, text: &str) {
        let Some(most) = self.room.checked_sub(1) else { return };
        let length = text.len().min(most);
        // SAFETY: it reads no more than `text`, and writes no more than `room` bytes at `end`.
        unsafe {
            self.end.copy_from(text.as_ptr(), length);
            self.end = self.end.add(length);
            self.end.write(0);
        }
        self.room -= length;
    }
}

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}
