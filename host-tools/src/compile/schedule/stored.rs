//! A schedule as an image holds it: each call's descriptor, and a note for people that no device
//! reads. `inspect`, `verify`, `bench` and the report all show this.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tazzina::image::SectionTag;
use tazzina::kernel::{self, Footprint, KernelId};
use tazzina::tensor::{DType, Shape};
use tazzina::{Image, Model};

use super::{BufferId, Call, Operand, Schedule};
use crate::Result;

/// What wrote the bytes that a call reads, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    Input(usize),
    Call(usize),
}

/// One record of the section of layer notes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub name: String,
    pub op: String,
    pub sources: Vec<Source>,
    /// Of its output, as it lies in memory.
    pub shape: Shape,
    /// Of its output, but int8 where floats come from int8 accumulators.
    pub dtype: DType,
    pub macs: u64,
    /// The least arena that it could run in.
    pub ram: usize,
}

#[derive(Clone, Debug)]
pub struct StoredCall {
    pub note: Note,
    /// Its kernel, its buffers and its bytes of flash.
    pub footprint: Footprint,
}

/// The calls of the image's model, if it has one. Where it has no notes, the kernels name them.
pub fn calls(image: &Image<'_>) -> Vec<StoredCall> {
    let Ok(model) = Model::open(image, kernel::ALL) else { return Vec::new() };
    let notes = image.section(SectionTag::LAYER_NOTES).ok();
    let notes = notes.and_then(|bytes| postcard::from_bytes::<Vec<Note>>(bytes).ok());
    let mut notes =
        notes.filter(|notes| notes.len() == model.footprints().count()).into_iter().flatten();
    let call = |(index, footprint): (usize, Footprint)| {
        let note = notes.next().unwrap_or_else(|| Note {
            name: format!("layer_{index}"),
            op: footprint.kernel.to_string(),
            sources: Vec::new(),
            shape: Shape::new(&[footprint.output.len()]).unwrap_or_default(),
            dtype: DType::U8,
            macs: 0,
            ram: 0,
        });
        StoredCall { note, footprint }
    };
    model.footprints().enumerate().map(call).collect()
}

/// A RAM budget that the model could be built for, by an estimate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub ram: usize,
    /// Of the fastest schedule's.
    pub percent_of_time: u64,
}

/// From the fastest to the smallest.
pub fn offers(image: &Image<'_>) -> Vec<Offer> {
    let section = image.section(SectionTag::OFFERS).ok();
    section.and_then(|bytes| postcard::from_bytes(bytes).ok()).unwrap_or_default()
}

/// The kernels that a model needs.
pub fn kernels(model: &Model<'_>) -> BTreeSet<KernelId> {
    model.kernels().collect()
}

/// The section of layer notes. `ram` has a figure for each layer.
pub fn notes_section(schedule: &Schedule, ram: &[usize]) -> Result<Vec<u8>> {
    let mut writers = Writers::default();
    for (index, input) in schedule.inputs.iter().enumerate() {
        writers.add(&input.operand, Source::Input(index));
    }
    let mut notes = Vec::new();
    for (calls, &ram) in schedule.layers().zip(ram) {
        let Call { inputs, rows, layer, .. } = &calls[0];
        let sources: BTreeSet<_> = inputs.iter().flat_map(|(input, _)| writers.of(input)).collect();
        let own = calls.iter().filter(|call| call.kernel != kernel::CARRY.id());
        own.for_each(|call| writers.add(&call.output, Source::Call(notes.len())));
        let rows = rows.as_ref().map(|rows| format!("[{}:{}]", rows.start, rows.end));
        notes.push(Note {
            name: layer.name.clone() + &rows.unwrap_or_default(),
            op: layer.op.to_owned(),
            sources: sources.into_iter().collect(),
            shape: layer.shape.unwrap_or(calls[0].output.shape),
            dtype: layer.dtype,
            macs: layer.macs,
            ram,
        });
    }
    Ok(postcard::to_stdvec(&notes)?)
}

/// What has written which bytes of each buffer.
#[derive(Default)]
struct Writers(HashMap<BufferId, Vec<(Range<usize>, Source)>>);

impl Writers {
    fn add(&mut self, operand: &Operand, source: Source) {
        self.0.entry(operand.buffer).or_default().push((operand.bytes(), source));
    }

    fn of(&self, operand: &Operand) -> impl Iterator<Item = Source> {
        let (read, written) = (operand.bytes(), self.0.get(&operand.buffer).into_iter().flatten());
        let overlapping =
            written.filter(move |(bytes, _)| bytes.start < read.end && read.start < bytes.end);
        overlapping.map(|&(_, source)| source)
    }
}
