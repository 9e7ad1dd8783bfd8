//! Splits as `docs/sections/split.md` lays them out, in mapped and in external flash.

#![cfg(test)]

use std::cell::Cell;

use embedded_storage::nor_flash::{ErrorType, NorFlashErrorKind, ReadNorFlash, check_read};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tazzina::dataset::{Cached, Computed, Dataset, DatasetError, ExternalImage, Split};
use tazzina::image::{self, Entry, SectionTag};
use tazzina::tensor::{DType, Shape, TensorError};
use tazzina::{Aligned, Error, Image};

/// Two examples of 2x5 levels as `u8`, with one-byte labels, for the input `x`.
const LEVELS: &[u8] = b"\x04test\x02\x01\x02\x02\x05\x01\x01\x01x\
    \x88\xC6\xFA\x0F\x00\x00\x02\
    \x00\x00\x00\x38\x00\x00\x00";

/// One example of three `f32` stored as `i8`, with the two-byte label 258.
const NARROWED: &[u8] = b"\x05valid\x01\x0A\x01\x03\x03\x02\x01x\x80\x00\x7F\x02\x01";

fn image_of(sections: &[&[u8]]) -> Box<Aligned<[u8; 1024]>> {
    let entry = |section: &&[u8]| Entry { tag: SectionTag::SPLIT, length: section.len() };
    let mut flash = Box::new(Aligned([0; 1024]));
    image::write(&mut flash.0, &Vec::from_iter(sections.iter().map(entry)), |index, section| {
        section.copy_from_slice(sections[index]);
        Ok(())
    })
    .unwrap();
    flash
}

/// Flash that refuses to read anything but whole, aligned words.
#[derive(Debug)]
struct Words(Vec<u8>);

impl ErrorType for Words {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Words {
    const READ_SIZE: usize = 4;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.len()
    }
}

#[test]
fn levels_come_as_u8_i8_or_f32_in_any_shape() {
    let flash = image_of(&[NARROWED, LEVELS]);
    let mut split = Split::open(&Image::open(&flash.0).unwrap(), "test").unwrap();
    assert_eq!((split.len(), split.dtype(), &*split.shape()), (2, DType::U8, &[2, 5][..]));

    let mut bytes = [0xA5u8; 10];
    assert_eq!(split.read(0, &mut bytes), Ok(Some(2)));
    assert_eq!(bytes, [0, 36, 74, 110, 145, 181, 219, 255, 255, 36]);

    let mut signed = [0i8; 10];
    assert_eq!(split.clone().with_dtype(DType::I8).unwrap().read(1, &mut signed), Ok(Some(0)));
    assert_eq!(signed[8..], [-128, 127]);

    let (mut floats, split) = ([0f32; 10], split.with_dtype(DType::F32).unwrap());
    split.clone().with_shape(&[10]).unwrap().read(0, &mut floats).unwrap();
    assert_eq!(floats, [0.0, 0.14, 0.29, 0.43, 0.57, 0.71, 0.86, 1.0, 1.0, 0.14]);
    assert!(split.clone().with_shape(&[9]).is_err() && split.with_dtype(DType::I16).is_err());
}

#[test]
fn a_wrong_request_says_what_was_needed() {
    let flash = image_of(&[NARROWED]);
    let image = Image::open(&flash.0).unwrap();
    assert_eq!(Split::open(&image, "train").unwrap_err(), DatasetError::NoSuchSplit);
    let mut split = Split::open(&image, "valid").unwrap();
    assert_eq!(split.read(1, &mut [0f32; 3]), Err(DatasetError::Index { index: 1, len: 1 }));
    let short = TensorError::Bytes { expected: 12, found: 8 };
    assert_eq!(split.read(0, &mut [0f32; 2]), Err(short.into()));
    let other = TensorError::Type { expected: DType::F32, found: DType::I8 };
    assert_eq!(split.read(0, &mut [0i8; 3]), Err(other.into()));
    assert!(split.minibatch([0, 0], &mut [0f32; 5], &mut [None; 2]).is_err());
}

#[test]
fn external_flash_gives_the_same_examples() {
    let mut chip = [&[0xFF; 64], &image_of(&[LEVELS, NARROWED]).0[..]].concat();
    let mut image = ExternalImage::open(Words(chip.clone()), 64).unwrap();
    let mut floats = [0f32; 3];
    assert_eq!(image.split("valid").unwrap().read(0, &mut floats), Ok(Some(258)));
    assert_eq!(floats, [-128.0, 0.0, 127.0]);
    let (mut bytes, mut labels) = ([0u8; 20], [None; 2]);
    assert_eq!(image.split("test").unwrap().minibatch([1, 0], &mut bytes, &mut labels), Ok(2));
    assert_eq!((&bytes[8..13], labels), (&[0, 255, 0, 36, 74][..], [Some(0), Some(2)]));
    assert_eq!(image.split("train").unwrap_err(), DatasetError::NoSuchSplit);

    chip[64 + 40] ^= 1;
    assert_eq!(ExternalImage::open(Words(chip), 64).unwrap_err(), Error::Checksum.into());
}

#[test]
fn an_unknown_encoding_needs_a_newer_runtime() {
    let mut section = LEVELS.to_vec();
    section[10] = 4;
    let flash = image_of(&[&section]);
    let refusal = Split::open(&Image::open(&flash.0).unwrap(), "test").unwrap_err();
    assert_eq!(refusal, Error::NeedsNewerRuntime.into());
}

#[test]
fn a_cache_computes_an_example_again_only_after_losing_it() {
    let calls = Cell::new(0);
    let source = Computed::new(5, Shape::new(&[2]).unwrap(), |index, example: &mut [u16]| {
        calls.set(calls.get() + 1);
        example.fill(1000 + index as u16);
        Some(index)
    });
    let mut memory = [0; 8];
    let short = Cached::<_, 3>::new(source.clone(), &mut memory).err();
    assert_eq!(short, Some(Error::BufferTooSmall { needed: 12, found: 8 }.into()));
    let mut cached = Cached::<_, 2>::new(source, &mut memory).unwrap();
    for (index, calls_so_far) in [(0, 1), (1, 2), (0, 2), (1, 2), (2, 3), (1, 3), (0, 4)] {
        let mut example = [0u16; 2];
        assert_eq!(cached.read(index, &mut example), Ok(Some(index)));
        assert_eq!((example, calls.get()), ([1000 + index as u16; 2], calls_so_far));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_split_that_opens_can_be_read_whole(
        mut section in prop_oneof![Just(LEVELS.to_vec()), Just(NARROWED.to_vec())],
        damage in vec((0..14usize, prop_oneof![0..12u8, any::<u8>()]), 0..3),
        kept in 0..60usize,
    ) {
        damage.into_iter().for_each(|(at, byte)| section[at] = byte);
        section.truncate(kept);
        let flash = image_of(&[&section]);
        for mut split in Split::all(&Image::open(&flash.0).unwrap()).flatten() {
            for index in 0..split.len() {
                let mut example = vec![0; split.example_bytes()];
                prop_assert!(split.read_bytes(index, &mut example).is_ok());
            }
        }
    }
}
