//! What an application relies on when it feeds a model and reads its answer.

use super::Model;
use crate::image::{Crc, Image, SectionTag};
use crate::wire::Reader;

const END_OF_PORT: u32 = u32::MAX;
const END_OF_LIST: u32 = u32::MAX - 1;

/// A checksum of the types and shapes of a model's inputs and outputs, in their order. Manifests
/// store it, as `docs/sections/signature.md` specifies.
///
/// Names and axes of length 1 do not change where an element lies, and scales change with every
/// training, so those are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interface(pub(crate) u32);

impl Interface {
    const NO_MODEL: Self = Self(0);

    #[inline(never)] // Keeps its locals off the stack while a signature is checked.
    pub(crate) fn of(image: &Image<'_>) -> Self {
        let section = image.section(SectionTag::MODEL).ok();
        let Some(model) = section.and_then(|section| Model::locate(section, &[])) else {
            return Self::NO_MODEL;
        };
        let mut crc = Crc::default();
        let mut add = |word: u32| crc.update(&word.to_le_bytes());
        // A stream's input is the compiler's choice, and the application never sees it.
        let stream = image.section(SectionTag::STREAM).ok();
        let mut inputs = model.inputs().filter(|_| stream.is_none());
        if let Some(preparation) = stream.and_then(|section| Reader::new(section).read()) {
            add(preparation);
        }
        for ports in [&mut inputs as &mut dyn Iterator<Item = _>, &mut model.outputs()] {
            for port in ports {
                add(port.dtype as u32);
                port.shape.iter().filter(|&&length| length != 1).for_each(|&it| add(it as u32));
                add(END_OF_PORT);
            }
            add(END_OF_LIST);
        }
        Self(crc.0)
    }

    /// Whether an application that runs this one can run `next`.
    pub(crate) fn admits(self, next: Self) -> bool {
        self == next || self == Self::NO_MODEL
    }
}
