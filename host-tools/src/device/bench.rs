//! What a model costs on a device, whole and by layer.

use std::time::{Duration, Instant};

use tazzina::image::SectionTag;
use tazzina::link::{BENCH_FAULT, Measurement, Stop};

use super::device_log::explain;
use super::link::{Transport, timed_out};
use super::qemu::Emulator;
use super::{Cost, Device, Unit, expect_fit, timeout_for, verify};
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::target::board::Board;
use crate::toolchain::{elf, firmware};

pub struct Benchmark {
    pub board: String,
    pub cost: Cost,
    /// The cycles in a second, on a board.
    pub clock_hz: Option<u32>,
    /// What each layer takes, in the cost's unit.
    pub layers: Vec<u64>,
    /// The ELF that was measured, if it is at hand.
    pub program: Option<Vec<u8>>,
}

impl Benchmark {
    /// All the code and constants of the program, with its start-up and its reporting.
    pub fn code_bytes(&self) -> Option<usize> {
        elf::code_bytes(self.program.as_ref()?).ok()
    }
}

/// Counts instructions under QEMU, in a program that has only this image's kernels. The program
/// is complete with the image.
pub fn measure(board: &Board, image: &ImageFile) -> Result<Benchmark> {
    let (unit, model) = (Unit::emulated(board)?, image.model()?);
    expect_fit(board, image)?;
    let code = firmware::benchmark(board, image)?;
    let program =
        elf::with_image(&code, board.memory.image.address, mapped(board, image)?.bytes())?;

    // The program asks for nothing, so that nothing can disturb its count.
    let (mut wire, timeout) = (Emulator::start(board, &program, None)?, timeout_for(&model));
    let mut figure = || match number(&mut wire, timeout)? {
        BENCH_FAULT => {
            let mut address = || number(&mut wire, timeout).map(|it| it as u32);
            Err(explain(Stop::Fault { pc: address()?, lr: address()? }, Some(&program)))
        }
        figure => Ok(figure),
    };
    let (opening_ticks, inference_ticks, stack_bytes) = (figure()?, figure()?, figure()? as usize);
    let mut layers = vec![0; model.footprints().count()];
    while let Some(ticks) = layers.get_mut((figure()? as usize).wrapping_sub(1)) {
        *ticks += figure()?;
    }
    Ok(Benchmark {
        board: board.name.clone(),
        cost: Cost::new(unit, Measurement { opening_ticks, inference_ticks, stack_bytes }),
        clock_hz: None,
        layers: layers.into_iter().map(|ticks| unit.of_ticks(ticks)).collect(),
        program: Some(program),
    })
}

/// The next that the program sends. QEMU's wire loses nothing, so there are no frames.
fn number(wire: &mut dyn Transport, timeout: Duration) -> Result<u64> {
    let (mut bytes, mut filled, deadline) = ([0; 8], 0, Instant::now() + timeout);
    while filled < bytes.len() {
        if Instant::now() > deadline {
            return Err(timed_out(false, timeout));
        }
        filled += wire.receive(&mut bytes[filled..])?;
    }
    Ok(u64::from_le_bytes(bytes))
}

/// Has a device time the model with the firmware that it is running.
pub fn measure_on(device: &mut Device, image: &ImageFile) -> Result<Benchmark> {
    let cost = device.cost()?;
    let trace = device.trace(&verify::seeded_inputs(&image.model()?, 0)?)?;
    Ok(Benchmark {
        board: device.identity.board.clone(),
        cost,
        clock_hz: (cost.unit == Unit::Cycles).then_some(device.identity.clock_hz),
        layers: trace.iter().map(|layer| cost.unit.of_ticks(layer.ticks)).collect(),
        program: device.link.firmware().map(<[u8]>::to_vec),
    })
}

/// What the board has of an image in mapped memory.
fn mapped(board: &Board, image: &ImageFile) -> Result<ImageFile> {
    let is_mapped = |tag| board.external_flash.is_none() || tag != SectionTag::SPLIT;
    let sections = image.image().sections().filter(|&(tag, _)| is_mapped(tag));
    ImageFile::assemble(&sections.map(|(tag, bytes)| (tag, bytes.to_vec())).collect::<Vec<_>>())
}
