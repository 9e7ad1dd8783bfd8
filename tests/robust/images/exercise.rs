//! Doing to an image all that firmware can. The fuzzer shares this file.

use std::hint::black_box;
use std::ops::Deref;

use tazzina::dataset::{Dataset, DatasetError, ExternalImage, Mapped, Split};
use tazzina::dict::DictView;
use tazzina::image::{Header, SectionTag};
use tazzina::model::{Classes, Progress};
use tazzina::{Error, Image, Model, SelfTest, Stream, kernel};
use zerocopy::IntoBytes;

/// The RAM of the imagined device.
const ARENA_BYTES: usize = 1 << 17;

/// A damaged model may ask for hours of honest work. It must still return from every step.
const STEPS: usize = 1 << 10;
const STEP_WORK: usize = 1 << 13;

/// Bytes that are aligned as an image or an arena must be.
pub struct Words(Vec<u64>, usize);

impl Words {
    pub fn of(bytes: &[u8]) -> Self {
        let mut words = Self(vec![0; bytes.len().div_ceil(8)], bytes.len());
        words.bytes_mut().copy_from_slice(bytes);
        words
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0.as_mut_bytes()[..self.1]
    }
}

impl Deref for Words {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.as_bytes()[..self.1]
    }
}

/// The bytes with a header and a checksum that suit them.
pub fn sealed(bytes: &[u8]) -> Words {
    let mut image = Words::of(bytes);
    _ = Header::seal(image.bytes_mut());
    image
}

/// Reads every section, and says whether the model ran to its end.
pub fn exercise(flash: &[u8]) -> Result<bool, Error> {
    _ = read_unmapped(flash);
    let image = Image::open(flash)?;
    if let Ok(classes) = Classes::open(&image) {
        black_box(classes.iter().count());
    }
    for (_, tensor) in DictView::open(&image).iter().flat_map(DictView::iter) {
        black_box(tensor.summary());
    }
    Split::all(&image).flatten().for_each(|split| _ = read_ends(split));
    infer(&image)
}

fn read_unmapped(flash: &[u8]) -> Result<(), DatasetError> {
    let mut image = ExternalImage::open(Mapped(flash), 0)?;
    _ = image.load(Words::of(flash).bytes_mut());
    read_ends(image.nth_split(0)?)
}

/// Reads the first example and the last.
fn read_ends(mut split: impl Dataset) -> Result<(), DatasetError> {
    let mut example = vec![0; split.example_bytes().min(ARENA_BYTES)];
    split.read_bytes(0, &mut example)?;
    split.read_bytes(split.len() - 1, &mut example).map(drop)
}

fn infer(image: &Image) -> Result<bool, Error> {
    let model = Model::open(image, kernel::ALL)?;
    // The image's own bytes are as good a noise as any.
    let length = model.arena_bytes().min(ARENA_BYTES);
    let mut arena = Words::of(&image.bytes().repeat(length / image.bytes().len() + 1)[..length]);
    _ = listen(image, &model, arena.bytes_mut());
    let mut runner = model.runner(arena.bytes_mut())?;
    for _ in 0..STEPS {
        if runner.step(STEP_WORK)? == Progress::Done {
            (0..model.outputs().count()).try_for_each(|port| runner.best_class(port).map(drop))?;
            if let Ok(test) = SelfTest::open(image) {
                test.passes(&mut runner)?;
            }
            return Ok(true);
        }
    }
    Ok(false)
}

/// Pushes the image's own bytes to its stream, over and over.
fn listen(image: &Image, model: &Model, arena: &mut [u8]) -> Result<(), Error> {
    image.section(SectionTag::STREAM)?;
    let mut stream = Stream::open(image, model.runner(arena)?)?;
    black_box(stream.info());
    for piece in image.bytes().chunks(99).cycle().take(STEPS / 4) {
        stream.push_bytes(piece)?;
        stream.poll(STEP_WORK)?;
    }
    stream.reset()
}
