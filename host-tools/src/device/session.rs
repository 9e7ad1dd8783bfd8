//! Inference, tracing and timing on a device that holds a known image.

use std::ops::Range;
use std::time::Duration;

use tazzina::Model;
use tazzina::dataset::Label;
use tazzina::image::Header;
use tazzina::link::{CHUNK_BYTES, LayerTrace, Measurement, Reply, Request};
use tazzina::tensor::{DType, Shape};

use super::link::{Identity, Link, TIMEOUT, unexpected};
use super::replies::{page, read_outputs};
use super::{Unit, emulate, expect_fit, expect_runnable};
use crate::Result;
use crate::base::engine::Engine;
use crate::base::image_file::ImageFile;
use crate::base::stream::Heard;
use crate::base::tensor::Tensor;
use crate::target::board::Board;
use crate::toolchain::firmware;

/// What opening an image and one inference cost.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub unit: Unit,
    pub opening: u64,
    pub inference: u64,
    pub stack_bytes: usize,
}

impl Cost {
    pub(super) fn new(unit: Unit, measured: Measurement) -> Self {
        Self {
            unit,
            opening: unit.of_ticks(measured.opening_ticks),
            inference: unit.of_ticks(measured.inference_ticks),
            stack_bytes: measured.stack_bytes,
        }
    }
}

/// How long a device may be silent while it runs the whole model, as it does to be timed.
pub fn timeout_for(model: &Model<'_>) -> Duration {
    // Software floats on a 16 MHz Cortex-M0 are about this slow.
    const WORK_IN_A_SECOND: u64 = 100_000;
    // An image can claim any amount of work.
    let work = model.footprints().fold(0_u64, |sum, layer| {
        sum.saturating_add((layer.units as u64).saturating_mul(layer.work_per_unit as u64))
    });
    let work = work.saturating_mul(1 + model.period() as u64);
    TIMEOUT + Duration::from_secs(work / WORK_IN_A_SECOND)
}

/// A device with an image's model open.
pub struct Device {
    pub(super) link: Link,
    pub identity: Identity,
    unit: Unit,
    checksum: u32,
    outputs: Vec<(DType, Shape)>,
    layers: usize,
    has_state: bool,
    /// Whether the next inference needs the state that the last one left on the device.
    goes_on: bool,
    long_patience: Duration,
}

impl Device {
    /// Boots the board's firmware under QEMU, with `image` in its flash.
    pub fn emulated(board: &Board, image: &ImageFile) -> Result<Self> {
        Self::emulated_with(board, image, None)
    }

    /// As [`emulated`](Self::emulated), perhaps with another firmware's ELF.
    pub fn emulated_with(board: &Board, image: &ImageFile, elf: Option<Vec<u8>>) -> Result<Self> {
        let unit = Unit::emulated(board)?;
        expect_fit(board, image)?;
        let elf = elf.map_or_else(|| firmware::server(board, Some(image)), Ok)?;
        Self::open(emulate(board, elf, image)?, image, unit)
    }

    /// Greets the device at the end of `link`, which must hold `image`.
    pub fn open(mut link: Link, image: &ImageFile, unit: Unit) -> Result<Self> {
        let (model, checksum) = (image.model()?, Header::parse(image.bytes())?.checksum);
        let identity = link.hello()?;
        expect_runnable(&identity, image)?;
        expect_image(&identity, checksum)?;
        Ok(Self {
            link,
            identity,
            unit,
            checksum,
            outputs: model.outputs().map(|port| (port.dtype, port.shape)).collect(),
            layers: model.footprints().count(),
            has_state: model.state_bytes() > 0,
            goes_on: false,
            long_patience: timeout_for(&model),
        })
    }

    /// Has the device time one inference.
    pub fn cost(&mut self) -> Result<Cost> {
        self.reset();
        let (unit, timeout) = (self.unit, self.long_patience);
        self.attempt(|link| match link.ask(Request::Measure, timeout)? {
            Reply::Measured(measured) => Ok(Cost::new(unit, measured)),
            _ => Err(unexpected()),
        })
    }

    /// What each layer takes and gives, in the first inference after a reset.
    pub fn trace(&mut self, inputs: &[Tensor]) -> Result<Vec<LayerTrace>> {
        self.reset();
        let (mut layers, timeout) = (Vec::new(), self.long_patience);
        while layers.len() < self.layers {
            let request = Request::Trace { first: layers.len() };
            layers.extend(self.attempt(|link| {
                write_inputs(link, inputs)?;
                page::<LayerTrace>(link, request, timeout)
            })?);
        }
        layers.truncate(self.layers);
        Ok(layers)
    }

    fn attempt<T>(&mut self, work: impl FnMut(&mut Link) -> Result<T>) -> Result<T> {
        let check = |identity: &Identity| match self.goes_on {
            true => refuse!(
                "the {} was reset, and has lost the model's state", identity.board;
                "check its power and its watchdog, and run again"
            ),
            false => expect_image(identity, self.checksum),
        };
        self.link.surviving_resets(check, work)
    }
}

impl Engine for Device {
    fn infer(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let (outputs, needs_reset) = (self.outputs.clone(), self.has_state && !self.goes_on);
        let outputs = self.attempt(|link| {
            if needs_reset {
                link.ask(Request::Reset, TIMEOUT)?;
            }
            write_inputs(link, inputs)?;
            link.ask(Request::Run, TIMEOUT)?;
            read_outputs(link, &outputs)
        });
        self.goes_on = self.has_state;
        outputs
    }

    fn reset(&mut self) {
        self.goes_on = false;
    }

    fn listen(&mut self, recording: &[u8]) -> Result<Vec<Heard>> {
        self.reset();
        let outputs = self.outputs.clone();
        self.attempt(|link| super::stream::listen(link, recording, &outputs))
    }

    fn classify(&mut self, split: usize, examples: Range<usize>) -> Result<Option<Vec<Label>>> {
        self.reset();
        let (mut classes, timeout) = (Vec::new(), self.long_patience);
        while let count @ 1.. = examples.len().saturating_sub(classes.len()) {
            let request = Request::Classify { split, first: examples.end - count, count };
            classes.extend(self.attempt(|link| page::<Label>(link, request, timeout))?);
        }
        Ok(Some(classes))
    }
}

fn expect_image(identity: &Identity, checksum: u32) -> Result<()> {
    if identity.image != Some(checksum) {
        let held = if identity.image.is_some() { "another image" } else { "no image" };
        refuse!(
            "the {} holds {held}", identity.board;
            "put this one on it with `tazzina update` or `tazzina flash`"
        );
    }
    Ok(())
}

fn write_inputs(link: &mut Link, inputs: &[Tensor]) -> Result<()> {
    for (input, tensor) in inputs.iter().enumerate() {
        let narrow = as_whole_numbers(tensor);
        let chunks = narrow.as_deref().unwrap_or(tensor.bytes()).chunks(CHUNK_BYTES);
        for (offset, bytes) in (0..).step_by(CHUNK_BYTES).zip(chunks) {
            let request = match narrow {
                Some(_) => Request::WriteFloats { input, first: offset, whole: bytes },
                None => Request::WriteInput { input, offset, bytes },
            };
            link.ask(request, TIMEOUT)?;
        }
    }
    Ok(())
}

/// Pixels that a model takes as floats cross the link in a quarter of the time as bytes.
fn as_whole_numbers(tensor: &Tensor) -> Option<Vec<u8>> {
    let narrow = |&x: &f32| Some(x as u8).filter(|&byte| f32::from(byte).to_bits() == x.to_bits());
    tensor.values::<f32>().ok()?.iter().map(narrow).collect()
}
