//! Hands out the stream's memory, piece after piece.

use crate::format::Fault;
use crate::format::model::Place;
use crate::kernel::Buffer;

pub(super) struct Allocator {
    pub(super) next: usize,
    pub(super) arena_bytes: usize,
}

impl Allocator {
    pub(super) fn take<T>(&mut self, count: usize) -> Result<Buffer<T>, Fault> {
        let buffer = Buffer::new(Place::arena(self.next), count, self.arena_bytes)?;
        self.next = buffer.bytes().end;
        Ok(buffer)
    }
}
