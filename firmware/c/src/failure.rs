//! Why a call failed, as a status and as text.

use core::fmt::{self, Write};
use core::mem::MaybeUninit;

use tazzina::Error;
use tazzina::dict::KeyExcerpt;

/// The header's `tazzina_status`.
pub type Status = i32;

pub const OK: Status = 0;
const NOT_AN_IMAGE: Status = 1;
const DAMAGED: Status = 2;
const NEWER_FORMAT: Status = 3;
const KERNEL_ABSENT: Status = 4;
const MISALIGNED: Status = 5;
const ARENA_TOO_SMALL: Status = 6;
const NOT_FOUND: Status = 7;
const WRONG_SIZE: Status = 8;
const NOT_READY: Status = 9;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("no image is open: call tazzina_open")]
    NotOpen,
    #[error("the model has no arena: call tazzina_set_arena")]
    NoArena,
    #[error("the input takes {expected} bytes, and was given {found}")]
    InputBytes { expected: usize, found: usize },
    #[error("output {output} holds no scores")]
    NoScores { output: usize },
    #[error("the image has no name for class {index}")]
    NoClass { index: usize },
    #[error("the image has no tensor {0}")]
    NoTensor(KeyExcerpt),
    #[error(transparent)]
    Core(#[from] Error),
}

impl Failure {
    pub fn status(&self) -> Status {
        match self {
            Self::NotOpen | Self::NoArena => NOT_READY,
            Self::InputBytes { .. } => WRONG_SIZE,
            Self::NoScores { .. } | Self::NoClass { .. } | Self::NoTensor(_) => NOT_FOUND,
            Self::Core(Error::Missing(_) | Error::NoSuchPort { .. }) => NOT_FOUND,
            Self::Core(Error::NotAnImage) => NOT_AN_IMAGE,
            Self::Core(Error::NeedsNewerRuntime) => NEWER_FORMAT,
            Self::Core(Error::KernelAbsent { .. }) => KERNEL_ABSENT,
            Self::Core(Error::Misaligned { .. }) => MISALIGNED,
            Self::Core(Error::ArenaTooSmall { .. }) => ARENA_TOO_SMALL,
            Self::Core(_) => DAMAGED,
        }
    }
}

/// Fills `text` with as much of the message as fits before a NUL.
pub fn describe(failure: Option<&Failure>, text: &mut [MaybeUninit<u8>]) {
    text.fill(MaybeUninit::new(0));
    let Some((_, room)) = text.split_last_mut() else { return };
    // The only error is that the room has run out.
    _ = match failure {
        Some(failure) => write!(Room(room), "{failure}"),
        None => Room(room).write_str("nothing has failed"),
    };
}

struct Room<'a>(&'a mut [MaybeUninit<u8>]);

impl Write for Room<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().try_for_each(|byte| {
            self.0.split_off_first_mut().ok_or(fmt::Error)?.write(byte);
            Ok(())
        })
    }
}
