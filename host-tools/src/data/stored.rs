//! The splits that an image holds.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use tazzina::Image;
use tazzina::dataset::shapeset::LEVELS_U8;
use tazzina::dataset::stored::{Encoding, Head};
use tazzina::dataset::{Dataset, Mapped, Split};
use tazzina::image::{Header, SectionTag};
use tazzina::tensor::{DType, Shape};

use super::{Array, Examples, TEST, choose_split, classes};
use crate::Result;
use crate::error::Context;
use crate::tensor::{AlignedBytes, Tensor};

/// What one split section holds.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: String,
    /// The input that it feeds, or the array that it came from.
    pub input: String,
    pub examples: usize,
    pub dtype: DType,
    pub shape: Shape,
    pub labelled: bool,
    pub bytes: usize,
    encoding: Encoding,
}

/// Every split section, in the order stored.
pub fn list(image: &Image) -> Result<Vec<Listed>> {
    Split::all(image).try_for_each(|split| split.map(drop))?;
    let listed = |(_, section): (_, &[u8])| {
        let ((head, input), _) = postcard::take_from_bytes::<(Head, String)>(section)?;
        let Head { name, examples, dtype, shape, encoding, label_bytes } = head;
        let (name, labelled, bytes) = (name.to_string(), label_bytes > 0, section.len());
        Ok(Listed { name, input, examples, dtype, shape, labelled, bytes, encoding })
    };
    image.sections().filter(|&(tag, _)| tag == SectionTag::SPLIT).map(listed).collect()
}

/// The names of the splits, once each.
pub(super) fn names(image: &Image) -> Result<Vec<String>> {
    let mut names: Vec<_> = list(image)?.into_iter().map(|split| split.name).collect();
    names.dedup();
    if names.is_empty() {
        refuse!("the image holds no examples"; "name some with --data, here or when you build it");
    }
    Ok(names)
}

/// Whether the file begins as an image does.
pub fn is_image(path: &Path) -> bool {
    let mut start = [0; Header::SIZE];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && Header::parse(&start).is_ok()
}

/// The split of this name, or else the test split or the first; and its place among the sections
/// that [`list`] gives. `origin` is the image's file.
pub fn open(image: &Image, origin: &Path, split: Option<&str>) -> Result<(usize, Examples)> {
    let read = || {
        let (names, listed) = (names(image)?, list(image)?);
        let name = &names[choose_split(&names, split, TEST)?];
        let place = listed.iter().take_while(|part| part.name != *name).count();
        let (len, mut arrays, mut labels) = (listed[place].examples, Vec::new(), None);
        for (part, split) in listed.iter().zip(Split::all(image)).filter(|(p, _)| p.name == *name) {
            if part.examples != len || len == 0 {
                return Err(tazzina::Error::Section(SectionTag::SPLIT).into());
            }
            let (array, own_labels) = decode(split?, part.encoding)?;
            arrays.push((part.input.clone(), array));
            labels = labels.or(own_labels);
        }
        let (origin, classes) = (origin.to_owned(), classes::of_image(image)?);
        Ok::<_, crate::Error>((place, Examples { origin, len, arrays, labels, classes }))
    };
    read().in_file(origin)
}

fn decode(split: Split<Mapped>, encoding: Encoding) -> Result<(Array, Option<Vec<usize>>)> {
    let is_levels = encoding == Encoding::LEVELS;
    let mut split = if is_levels { split.with_dtype(DType::U8)? } else { split };
    let shape = Shape::collect([split.len()].into_iter().chain(split.shape().iter().copied()))?;
    let mut bytes = AlignedBytes::zeroed(split.len() * split.example_bytes());
    let rows = bytes.chunks_mut(split.example_bytes()).enumerate();
    let labels = rows.map(|(index, row)| split.read_bytes(index, row));
    let labels = labels.collect::<Result<Vec<_>, _>>()?.into_iter().collect();
    if is_levels {
        for run in bytes.chunk_by_mut(u8::eq) {
            run.fill(LEVELS_U8.partition_point(|&level| level < run[0]) as u8);
        }
    }
    let all = Tensor::from_aligned(split.dtype(), shape, bytes)?;
    Ok((if is_levels { Array::Levels(all) } else { Array::Numbers(all) }, labels))
}
