//! What the header's opaque structures have in common.

use core::fmt::Write;
use core::mem::MaybeUninit;

use tazzina::arch::{self, CpuError};

use crate::header;
use crate::pointer::Out;
use crate::status::{Failure, Status};
use crate::text::Text;

/// What an open [`Object`] holds between calls.
pub trait State {
    type Failure: Failure;

    /// Of a call on an object that is not open.
    const NOT_OPEN: Self::Failure;

    /// The size of the header's structure.
    const BYTES: usize;
}

/// An opaque structure: its state, and why the last failed call on it failed.
#[repr(u32)]
pub enum Object<S: State> {
    /// As C starts a static.
    Zeroed = 0,
    /// Apart from other failures, since handling those may fault on such a core.
    WrongCpu(CpuError),
    Closed(S::Failure),
    Open(S, Option<S::Failure>),
}

impl<S: State> Object<S> {
    /// Checks the core, before any code that might fault on it, and then calls `open`.
    #[inline(always)]
    pub fn open(
        place: &mut MaybeUninit<Self>,
        open: impl FnOnce() -> Result<S, S::Failure>,
    ) -> Status {
        const { assert!(size_of::<Self>() <= S::BYTES && align_of::<Self>() <= header::OPAQUE_WORD) };
        match arch::check() {
            Ok(()) => Self::open_unchecked(place, open),
            Err(error) => {
                place.write(Self::WrongCpu(error));
                header::ERROR_CPU
            }
        }
    }

    #[inline(never)] // Even its prologue may use the FPU.
    fn open_unchecked(
        place: &mut MaybeUninit<Self>,
        open: impl FnOnce() -> Result<S, S::Failure>,
    ) -> Status {
        match open() {
            Ok(state) => {
                place.write(Self::Open(state, None));
                header::OK
            }
            Err(failure) => place.write(Self::Zeroed).fail(failure),
        }
    }

    pub fn state(&self) -> Result<&S, S::Failure> {
        if let Self::Open(state, _) = self { Ok(state) } else { Err(S::NOT_OPEN) }
    }

    pub fn state_mut(&mut self) -> Result<&mut S, S::Failure> {
        if let Self::Open(state, _) = self { Ok(state) } else { Err(S::NOT_OPEN) }
    }

    /// Makes a call, and keeps any failure for [`describe`](Self::describe).
    pub fn attempt(&mut self, call: impl FnOnce(&mut S) -> Result<(), S::Failure>) -> Status {
        match self.state_mut().and_then(call) {
            Ok(()) => header::OK,
            Err(failure) => self.fail(failure),
        }
    }

    /// As [`attempt`](Self::attempt), for a call with a result.
    pub fn answer<T>(
        &mut self,
        out: Out<T>,
        call: impl FnOnce(&mut S) -> Result<T, S::Failure>,
    ) -> Status {
        self.attempt(|state| call(state).map(|result| out.put(result)))
    }

    #[inline(never)]
    fn fail(&mut self, failure: S::Failure) -> Status {
        let status = failure.status();
        match self {
            Self::Open(_, last) => *last = Some(failure),
            Self::WrongCpu(_) => {}
            _ => *self = Self::Closed(failure),
        }
        status
    }

    /// # Safety
    ///
    /// `start` has room for `size` bytes.
    pub unsafe fn describe(&self, start: *mut u8, size: usize) -> *mut u8 {
        // SAFETY: as above.
        let mut text = unsafe { Text::new(start, size) };
        match self {
            Self::WrongCpu(error) => text.push(error.message()),
            Self::Closed(failure) | Self::Open(_, Some(failure)) => format(&mut text, failure),
            _ => text.push("nothing has failed"),
        }
        start
    }
}

#[inline(never)] // As for `open_unchecked`.
fn format(text: &mut Text, failure: &impl Failure) {
    // A `Text` never fails.
    _ = write!(text, "{failure}");
}
