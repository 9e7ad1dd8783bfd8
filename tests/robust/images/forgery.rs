//! Layers that no compiler wrote, yet that their kernels accept. The fuzzer shares this file.
//!
//! Damage to bytes mostly breaks a length, and is refused long before an inner loop. A forgery has
//! other shapes, parameters or weights than its original, and lengths that agree with them.

use rand_mt::Mt;
use tazzina::format::control::{Control, Wrapped};
use tazzina::format::model::{Head, Record, WORD, Wiring};
use tazzina::image::{self, ALIGNMENT, Entry, SectionTag};
use tazzina::kernel::{self, Fault, Footprint, KernelId};
use tazzina::tensor::{DType, Quantisation};
use tazzina::{Error, Image, Model};

use super::exercise::Words;

/// A quarter for the output, two for the inputs and one for scratch.
const ARENA_BYTES: usize = 1 << 16;
const QUARTER: usize = ARENA_BYTES / 4;

/// The most words of data that are offered to a kernel which wants another length.
const MOST_WORDS: usize = 256;

/// Numbers at which arithmetic goes wrong.
const EDGES: [usize; 8] = [127, 255, 256, 0xFFFF, 1 << 16, 1 << 28, 0x7FFF_FFFF, 0xFFFF_FFFF];

type Port<'a> = (&'a str, DType, Vec<usize>, Option<Quantisation>, usize);

/// The parts of a model section.
pub struct RawModel<'a> {
    head: Head<'a>,
    ports: [Vec<Port<'a>>; 2],
    /// The constants, and then the layers' data.
    raw: &'a [u8],
}

impl<'a> RawModel<'a> {
    pub fn of(image: &'a [u8]) -> Option<Self> {
        let section = Image::open(image).ok()?.section(SectionTag::MODEL).ok()?;
        let ((head, ports), rest) = postcard::take_from_bytes(section).ok()?;
        let raw = section.get((section.len() - rest.len()).next_multiple_of(ALIGNMENT)..)?;
        Some(Self { head, ports, raw })
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'a>> {
        let mut rest = self.head.layers;
        std::iter::from_fn(move || take(&mut rest))
    }

    /// An image of this section alone, with other records.
    pub fn image(&self, layers: &[u8]) -> Words {
        let mut section =
            postcard::to_stdvec(&(Head { layers, ..self.head }, &self.ports)).unwrap();
        section.resize(section.len().next_multiple_of(ALIGNMENT), 0);
        section.extend(self.raw);

        let entries = [Entry { tag: SectionTag::MODEL, length: section.len() }];
        let mut bytes = Words::of(&vec![0; image::length_of(&entries).unwrap()]);
        let fill = |_, room: &mut [u8]| {
            room.copy_from_slice(&section);
            Ok(())
        };
        image::write(bytes.bytes_mut(), &entries, fill).unwrap();
        bytes
    }
}

#[derive(Clone, Debug)]
pub struct RawLayer {
    pub kernel: KernelId,
    output: usize,
    scratch: usize,
    /// The place and the shape of each.
    inputs: Vec<(usize, Vec<usize>)>,
    parameters: Vec<u8>,
    data: Vec<u8>,
}

impl RawLayer {
    /// The calls of an image's model, as far as they can be told apart, without what steers them.
    pub fn all(image: &[u8]) -> Vec<Self> {
        let Some(model) = RawModel::of(image) else { return Vec::new() };
        let mut own = model.raw.get(model.head.constant_bytes..).unwrap_or_default();
        let layer = |Record { mut kernel, mut body }| {
            let mut shared = None;
            if kernel == kernel::CONTROL.id() {
                let Control::Call(_) = take(&mut body)? else { return None };
                let wrapped: Wrapped = take(&mut body)?;
                kernel = wrapped.kernel;
                shared = Some(model.raw.get(wrapped.data.checked_mul(WORD)?..)?);
            }
            let Wiring { output, scratch, data_words, inputs } = take(&mut body)?;
            let inputs = (0..inputs).map(|_| take(&mut body)).collect::<Option<_>>()?;
            let length = data_words.checked_mul(WORD)?;
            let data =
                shared.map_or_else(|| own.split_off(..length), |it| it.get(..length))?.to_vec();
            Some(Self { kernel, output, scratch, inputs, parameters: body.into(), data })
        };
        model.records().filter_map(layer).collect()
    }

    /// The layer with a few lies, if its kernel accepts them. Its buffers take turns at the ends
    /// of the arena, where a stray access leaves it.
    pub fn forged(&self, random: &mut Mt) -> Option<Self> {
        let mut below = |limit: usize| random.next_u32() as usize % limit.max(1);
        let mut layer = Self { output: 0, scratch: 3 * QUARTER, ..self.clone() };
        let spacing = 2 * QUARTER / layer.inputs.len().max(1) / ALIGNMENT * ALIGNMENT;
        for (index, (place, _)) in layer.inputs.iter_mut().enumerate() {
            *place = 2 * (QUARTER + index * spacing);
        }
        for _ in 0..=below(3) {
            layer.lie(&mut below);
        }
        let Footprint { output, scratch, .. } = layer.fit_data()?;
        match below(4) {
            0 => (layer.output, layer.scratch) = (ARENA_BYTES - output.len(), 0),
            1 => layer.scratch = (ARENA_BYTES - scratch.len()) / WORD * WORD,
            2 => (layer.output, layer.inputs.first_mut()?.0) = (QUARTER, 0),
            _ => return layer.with_input_last(),
        }
        layer.footprint().is_ok().then_some(layer)
    }

    fn with_input_last(mut self) -> Option<Self> {
        self.scratch = QUARTER;
        let elements: usize = self.inputs.first()?.1.iter().product();
        // Only the kernel knows the input's type.
        for size in [1, 2, 4, 8] {
            self.inputs[0].0 = 2 * ARENA_BYTES.checked_sub(elements * size)?;
            if self.footprint().is_ok() {
                return Some(self);
            }
        }
        None
    }

    fn lie(&mut self, below: &mut impl FnMut(usize) -> usize) {
        let [kind, place, step] = [10, 1 << 20, 4].map(&mut *below);
        let number = [below(5), below(20), below(128), EDGES[below(EDGES.len())]][below(4)];
        let lengths = self.inputs.iter_mut().flat_map(|(_, shape)| shape).collect::<Vec<_>>();
        let (axis, byte) = (place % lengths.len().max(1), place % self.parameters.len().max(1));
        match kind {
            0 | 1 => lengths.into_iter().skip(axis).take(1).for_each(|length| *length = number),
            // A count of channels stands in several places.
            2 | 3 => {
                let (old, new) = (lengths.get(axis).map_or(0, |length| **length), below(20));
                lengths.into_iter().filter(|length| **length == old).for_each(|it| *it = new);
                let bytes = self.parameters.iter_mut().filter(|it| usize::from(**it) == old);
                bytes.filter(|_| old > 1).for_each(|byte| *byte = new as u8);
            }
            4..=6 if !self.parameters.is_empty() => {
                self.parameters.splice(byte..=byte, postcard::to_stdvec(&number).unwrap());
            }
            7 => {
                let near = [0, QUARTER, QUARTER, ARENA_BYTES - QUARTER][step] + below(64);
                let input = place % self.inputs.len().max(1);
                self.inputs.iter_mut().skip(input).take(1).for_each(|(place, _)| *place = 2 * near);
            }
            8 => self.data.iter_mut().for_each(|byte| *byte = below(256) as u8),
            _ => {
                let words = self.data.as_chunks_mut().0;
                let word = place % words.len().max(1);
                let bytes = (number as u32).wrapping_add(step as u32 / 2).to_le_bytes();
                words.iter_mut().skip(word).take(1).for_each(|word| *word = bytes);
            }
        }
    }

    /// Gives the layer as much data as its kernel wants.
    fn fit_data(&mut self) -> Option<Footprint> {
        let mut result = self.footprint();
        let words = self.data.repeat(MOST_WORDS * WORD / self.data.len().max(1) + 1);
        for length in (0..=words.len().min(MOST_WORDS * WORD)).step_by(WORD) {
            if !matches!(result, Err(Error::Layer { fault: Fault::Data, .. })) {
                break;
            }
            self.data = words[..length].to_vec();
            result = self.footprint();
        }
        result.ok()
    }

    fn footprint(&self) -> Result<Footprint, Error> {
        let image = image([self]);
        Ok(Model::open(&Image::open(&image)?, kernel::ALL)?.footprints().next().unwrap())
    }
}

/// An image of forged layers, whose input `x` is 256 bytes.
pub fn image<'l>(layers: impl IntoIterator<Item = &'l RawLayer>) -> Words {
    let (mut records, mut all_data) = (Vec::new(), Vec::new());
    for &RawLayer { kernel, output, scratch, ref inputs, ref parameters, ref data } in layers {
        let mut body = postcard::to_stdvec(&(output, scratch, data.len() / WORD, inputs)).unwrap();
        body.extend_from_slice(parameters);
        all_data.extend_from_slice(data);
        records.append(&mut postcard::to_stdvec(&Record { kernel, body: &body }).unwrap());
    }
    let ports = ["x", "y"].map(|name| vec![(name, DType::U8, vec![256], None, QUARTER)]);
    let head = Head { arena_bytes: ARENA_BYTES, constant_bytes: 0, layers: &[] };
    RawModel { head, ports, raw: &all_data }.image(&records)
}

pub fn take<'a, T: serde::Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).ok()?;
    Some(value)
}
