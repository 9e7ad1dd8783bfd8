use serde::{Deserialize, Serialize};

/// A step in replacing the image, as in [`Slots`](crate::slots::Slots). Each is answered by `Done`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Update<'a> {
    /// The first bytes of the new image, with its whole header.
    Begin(&'a [u8]),
    /// Its next bytes.
    Append(&'a [u8]),
    /// Checks it, and makes it current.
    Commit,
    /// Checks the previous image, and makes that current.
    RollBack,
}
