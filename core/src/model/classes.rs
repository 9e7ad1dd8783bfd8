use crate::Error;
use crate::image::{Image, SectionTag};
use crate::wire::Reader;

/// The names of the classes that an image's model or dataset tells apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Classes<'a> {
    names: &'a [u8],
}

impl<'a> Classes<'a> {
    /// Opens the image's class names. An image without any gives none.
    pub fn open(image: &Image<'a>) -> Result<Self, Error> {
        let Ok(section) = image.section(SectionTag::CLASSES) else { return Ok(Self::default()) };
        let names =
            Reader::new(section).list::<&str>().ok_or(Error::Section(SectionTag::CLASSES))?;
        Ok(Self { names })
    }

    /// The name of a class.
    pub fn get(&self, class: usize) -> Option<&'a str> {
        self.iter().nth(class)
    }

    /// Every name, from class 0 on.
    pub fn iter(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        Reader::new(self.names).items()
    }
}
