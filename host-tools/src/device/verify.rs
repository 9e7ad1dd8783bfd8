//! Comparing a device with the host, layer by layer.

use std::collections::BTreeMap;

use rand_mt::Mt;
use tazzina::dataset::{Dataset, Split};
use tazzina::image::Crc;
use tazzina::stream::Info;
use tazzina::tensor::{DType, Shape};
use tazzina::{Image, Model};

use super::Device;
use crate::Result;
use crate::base::engine::{Engine, Host};
use crate::base::tensor::{AlignedBytes, Tensor};

/// The NaN that invalid operations give, without its sign.
const DEFAULT_NAN: u32 = 0x7FC0_0000;

/// Where a device first departs from the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Layer(usize),
    /// Every layer agrees when traced, yet an ordinary inference gives another output.
    Output(usize),
    /// The model agrees, yet this answer of its stream does not.
    Answer(usize),
}

/// Runs one inference on both, from a reset, and with state enough more to go round its period.
pub fn compare(
    host: &mut Host,
    device: &mut Device,
    inputs: &[Tensor],
) -> Result<Option<Difference>> {
    host.reset();
    let mut checksums = BTreeMap::<_, [Crc; 2]>::new();
    host.trace(inputs, |layer, bytes| {
        let [plain, flipped] = checksums.entry(layer).or_default();
        plain.update(bytes);
        flipped.update(&with_nans_flipped(bytes));
    })?;
    let mut traced = device.trace(inputs)?.into_iter().enumerate();
    let allowed = |layer| checksums.get(&layer).copied().unwrap_or_default().map(|crc| crc.0);
    if let Some(layer) = traced.position(|(layer, found)| !allowed(layer).contains(&found.checksum))
    {
        return Ok(Some(Difference::Layer(layer)));
    }
    host.reset();
    for _ in 0..=host.model().period() {
        let mut outputs = device.infer(inputs)?.into_iter().zip(host.infer(inputs)?);
        if let Some(output) = outputs.position(|(found, wanted)| !agree(&found, &wanted)) {
            return Ok(Some(Difference::Output(output)));
        }
    }
    Ok(None)
}

/// An invalid operation's NaN is negative on x86, and positive on Arm.
fn with_nans_flipped(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for word in bytes.as_chunks_mut().0 {
        if f32::from_le_bytes(*word).abs().to_bits() == DEFAULT_NAN {
            *word = (-f32::from_le_bytes(*word)).to_le_bytes();
        }
    }
    bytes
}

fn agree(found: &Tensor, wanted: &Tensor) -> bool {
    found == wanted
        || wanted.dtype() == DType::F32 && found.bytes() == with_nans_flipped(wanted.bytes())
}

/// Pushes a recording to the image's stream on both.
pub fn compare_streams(
    host: &mut Host,
    device: &mut Device,
    recording: &Tensor,
) -> Result<Option<Difference>> {
    let expected = host.listen(recording.bytes())?;
    let found = device.listen(recording.bytes())?;
    let mut steps = 0..expected.len().max(found.len());
    Ok(steps.find(|&step| expected.get(step) != found.get(step)).map(Difference::Answer))
}

/// Up to `count` of the image's own examples, if its first split suits the model as it is.
pub fn stored_inputs(image: &Image, model: &Model, count: usize) -> Option<Vec<Vec<Tensor>>> {
    let [port] = model.inputs().collect::<Vec<_>>()[..] else { return None };
    let mut split = Split::all(image).next()?.ok()?.with_dtype(port.dtype).ok()?;
    let count = count.min(split.len());
    let example = |index| {
        let mut bytes = AlignedBytes::zeroed(port.range().len());
        split.read_bytes(index, &mut bytes).ok()?;
        Some(vec![Tensor::from_aligned(port.dtype, port.shape, bytes).ok()?])
    };
    (count > 0).then(|| (0..count).map(example).collect())?
}

/// Noise for each input.
pub fn seeded_inputs(model: &Model, seed: u32) -> Result<Vec<Tensor>> {
    let random = &mut Mt::new(seed);
    model.inputs().map(|port| noise(random, port.dtype, port.shape)).collect()
}

/// Noise for two answers of a stream.
pub fn seeded_recording(info: Info, seed: u32) -> Result<Tensor> {
    let shape = Shape::new(&[info.first.saturating_add(info.every), info.frame_elements])?;
    noise(&mut Mt::new(seed), info.dtype, shape)
}

/// Floats from -1 to 1, or any integers.
fn noise(random: &mut Mt, dtype: DType, shape: Shape) -> Result<Tensor> {
    if dtype.is_float() {
        let float = |_| random.next_u32().cast_signed() as f32 / i32::MAX as f32;
        let floats: Vec<_> = (0..shape.elements()).map(float).collect();
        return Tensor::new(&shape, &floats)?.cast(dtype);
    }
    let mask = if dtype == DType::Bool { 1 } else { u8::MAX };
    let bytes = (0..shape.elements() * dtype.size()).map(|_| random.next_u32() as u8 & mask);
    Tensor::from_bytes(dtype, shape, &Vec::from_iter(bytes))
}
