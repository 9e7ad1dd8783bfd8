//! Whole images in the host's memory.

use std::path::Path;

use tazzina::image::{self, Entry, Header, SectionTag};
use tazzina::{Image, Model, kernel};

use crate::deploy::format::Format;
use crate::error::Context;
use crate::tensor::AlignedBytes;
use crate::{Result, files};

/// A section's tag and bytes.
pub type Section = (SectionTag, Vec<u8>);

/// The bytes of an image that opens.
#[derive(Clone, Debug)]
pub struct ImageFile(AlignedBytes);

impl ImageFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = files::read(path)?;
        let help = match Header::parse(&bytes) {
            Ok(_) => "copy the file again, or build it again",
            Err(_) if Format::of(path) != Format::Raw => {
                "such a file is for other flashers; make a .bin with `tazzina build`"
            }
            Err(_) if files::has_suffix(path, ".caffemodel") => {
                "give it to --weights, with its prototxt"
            }
            Err(_) => "make an image with `tazzina build`",
        };
        Self::from_bytes(&bytes).help(help).in_file(path)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Image::open(&AlignedBytes::from(bytes))?.bytes().into()))
    }

    /// The image with these sections, in this order.
    pub fn assemble(sections: &[Section]) -> Result<Self> {
        let entries: Vec<_> =
            sections.iter().map(|(tag, bytes)| Entry { tag: *tag, length: bytes.len() }).collect();
        let mut bytes = AlignedBytes::zeroed(image::length_of(&entries)?);
        image::write(&mut bytes, &entries, |index, section| {
            section.copy_from_slice(&sections[index].1);
            Ok(())
        })?;
        Ok(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Takes the checksum again, so keep the result rather than calling this in a loop.
    pub fn image(&self) -> Image<'_> {
        Image::open(&self.0).expect("the constructors checked this")
    }

    pub fn model(&self) -> Result<Model<'_>> {
        Ok(Model::open(&self.image(), kernel::ALL)?)
    }
}
