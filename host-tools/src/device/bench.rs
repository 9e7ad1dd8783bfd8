//! What a model costs on a device, whole and by layer.

use tazzina::image::SectionTag;
use tazzina::link::{LayerTrace, Reply, records};

use super::link::unexpected;
use super::session::patience_for;
use super::{Cost, Device, Unit, boot, cargo, elf, expect_fit, firmware, verify};
use crate::Result;
use crate::board::Board;
use crate::image_file::ImageFile;

pub struct Benchmark {
    pub board: String,
    pub cost: Cost,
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
    let code = firmware::benchmark(board, &model)?;
    let program =
        elf::with_image(&code, board.memory.image.address, mapped(board, image)?.bytes())?;

    // The program asks for nothing, so that nothing can disturb its count.
    let (mut link, patience) = (boot(board, program.clone(), None)?, patience_for(&model));
    let Reply::Measured(measured) = link.listen(patience)? else { return Err(unexpected()) };
    let mut layers = Vec::new();
    while let Reply::Data(page) = link.listen(patience)? {
        layers.extend(records(page).map(|layer: LayerTrace| unit.of_ticks(layer.ticks)));
    }
    let cost = Cost::new(unit, measured);
    Ok(Benchmark { board: board.name.clone(), cost, layers, program: Some(program) })
}

/// Has a device time the model with the firmware that it is running.
pub fn measure_on(device: &mut Device, image: &ImageFile) -> Result<Benchmark> {
    let cost = device.cost()?;
    let trace = device.trace(&verify::seeded_inputs(&image.model()?, 0)?)?;
    Ok(Benchmark {
        board: device.identity.board.clone(),
        cost,
        layers: trace.iter().map(|layer| cost.unit.of_ticks(layer.ticks)).collect(),
        program: cargo::cached(device.identity.build),
    })
}

/// What the board has of an image in mapped memory.
fn mapped(board: &Board, image: &ImageFile) -> Result<ImageFile> {
    let is_mapped = |tag| board.external_flash.is_none() || tag != SectionTag::SPLIT;
    let sections = image.image().sections().filter(|&(tag, _)| is_mapped(tag));
    ImageFile::assemble(&sections.map(|(tag, bytes)| (tag, bytes.to_vec())).collect::<Vec<_>>())
}
