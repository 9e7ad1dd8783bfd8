//! Writing examples as an image's split sections. `docs/sections/split.md` specifies them.

use std::collections::HashMap;

use tazzina::dataset::shapeset;
use tazzina::dataset::stored::{Encoding, Head, MAX_NAME_BYTES, pack_levels};
use tazzina::image::{ALIGNMENT, SectionTag};
use tazzina::tensor::{DType, Shape};

use super::{Array, Examples, Wanted, place, row};
use crate::error::Context;
use crate::image_file::Section;
use crate::{Result, progress};

/// The most that a section of this length adds to an image, with its padding and directory entry.
pub fn room(section_bytes: usize) -> usize {
    section_bytes.next_multiple_of(ALIGNMENT) + ALIGNMENT
}

/// One split, ready to be written at any length.
pub struct Packer {
    examples: Examples,
    /// A section for each of the model's inputs, or with no model for each array.
    parts: Vec<(Head, Wanted)>,
}

impl Packer {
    pub fn new(name: &str, examples: Examples, inputs: Option<&[Wanted]>) -> Result<Self> {
        let Some(name) = name.try_into().ok().filter(|_| !name.is_empty()) else {
            refuse!("{name:?} cannot name a split"; "give it a name of 1 to {MAX_NAME_BYTES} bytes");
        };
        let inputs =
            inputs.map_or_else(|| examples.natural_inputs(), |given| Ok(given.to_vec()))?;
        examples.inputs(0, &inputs)?;
        let greatest = examples.labels.iter().flatten().max();
        let label_bytes = greatest.map_or(0, |&label| label.max(1).ilog(256) as u8 + 1);
        let blank = Head {
            name,
            examples: 0,
            dtype: DType::U8,
            shape: Shape::SCALAR,
            encoding: Encoding::RAW,
            label_bytes,
        };
        let part = |input: &Wanted| {
            let (array, dtype) = (examples.array(input, inputs.len())?, input.dtype);
            let encoding = smallest_encoding(array, dtype);
            let shape = match input.shape.split_first() {
                _ if encoding == Encoding::LEVELS => array.natural()?.1,
                Some((&batch, rest)) if batch == array.batch(&input.shape)? => Shape::new(rest)?,
                _ => input.shape,
            };
            Ok((Head { dtype, shape, encoding, ..blank.clone() }, input.clone()))
        };
        let parts = inputs.iter().map(part).collect::<Result<_>>()?;
        Ok(Self { examples, parts })
    }

    pub fn len(&self) -> usize {
        self.examples.len()
    }

    /// The most that `count` examples add to an image.
    pub fn room(&self, count: usize) -> usize {
        let length = |(head, input): &(Head, Wanted)| {
            start(head, input, count).len() + count * head.record_bytes()
        };
        self.parts.iter().map(length).map(room).sum()
    }

    /// The sections of `count` examples, chosen evenly over the classes.
    pub fn sections(&self, count: usize) -> Result<Vec<Section>> {
        let chosen = choose_evenly(&self.examples, count);
        let section = |(head, input): &(Head, Wanted)| {
            let array = self.examples.array(input, self.parts.len())?;
            let mut bytes = start(head, input, count);
            for &index in progress::bar("Packing", count).wrap_iter(chosen.iter()) {
                encode(array, index, head, &mut bytes).at(|| place(index, input))?;
                let label = self.examples.label(index).unwrap_or_default();
                bytes.extend(&label.to_le_bytes()[..head.label_bytes.into()]);
            }
            Ok((SectionTag::SPLIT, bytes))
        };
        self.parts.iter().map(section).collect::<Result<_>>().in_file(&self.examples.origin)
    }
}

/// All that comes before the records.
fn start(head: &Head, input: &Wanted, examples: usize) -> Vec<u8> {
    postcard::to_stdvec(&(Head { examples, ..head.clone() }, &input.name))
        .expect("a head has no part that can fail")
}

fn smallest_encoding(array: &Array, dtype: DType) -> Encoding {
    match (array, dtype) {
        (Array::Levels(_), _) if shapeset::levels(dtype).is_some() => Encoding::LEVELS,
        (Array::Pictures(..), DType::F32) => Encoding::U8,
        (Array::Numbers(all), DType::F32) if all.cast_exactly(DType::U8).is_ok() => Encoding::U8,
        (Array::Numbers(all), DType::F32) if all.cast_exactly(DType::I8).is_ok() => Encoding::I8,
        _ => Encoding::RAW,
    }
}

fn encode(array: &Array, index: usize, head: &Head, bytes: &mut Vec<u8>) -> Result<()> {
    let dtype = match (head.encoding, array) {
        (Encoding::LEVELS, Array::Levels(all)) => {
            bytes.extend(pack_levels(row(all, index)?.bytes()));
            return Ok(());
        }
        (Encoding::U8, _) => DType::U8,
        (Encoding::I8, _) => DType::I8,
        _ => head.dtype,
    };
    bytes.extend(array.example(index, dtype, head.shape)?.bytes());
    Ok(())
}

/// The first few examples of each class, `count` in all, in their own order. Where a class runs
/// out, the others share its places.
fn choose_evenly(examples: &Examples, count: usize) -> Vec<usize> {
    let mut seen = HashMap::new();
    let turn = |index| {
        let place_in_class: &mut usize = seen.entry(examples.label(index)).or_default();
        *place_in_class += 1;
        (*place_in_class, index)
    };
    let mut turns: Vec<_> = (0..examples.len()).map(turn).collect();
    turns.sort_unstable();
    let mut chosen: Vec<_> = turns.into_iter().take(count).map(|(_, index)| index).collect();
    chosen.sort_unstable();
    chosen
}
