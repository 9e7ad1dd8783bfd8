//! Timing inference, whole and by layer.

use core::hint::black_box;

use tazzina::link::Measurement;
use tazzina::model::Progress;
use tazzina::tensor::DType;
use tazzina::{Error, Image, Model, Runner};

use crate::adapter::cpu::{bench_start, bench_stop, stack};
use crate::adapter::{Adapter, Board};
use crate::settings::KERNELS;

/// Opens the image in `flash` and runs one inference on generated inputs.
pub fn whole(flash: &[u8], arena: &mut [u8]) -> Result<Measurement, Error> {
    let mut measured = Measurement::default();
    let (result, stack_bytes) = stack::deepest(|| application(flash, arena, &mut measured));
    result.map(|()| Measurement { stack_bytes, ..measured })
}

/// What any firmware does with a model. The stack is measured from here down.
#[inline(never)]
fn application(flash: &[u8], arena: &mut [u8], measured: &mut Measurement) -> Result<(), Error> {
    Board::restart_clock();
    let model = &open(flash)?;
    measured.opening_ticks = Board::ticks();

    let runner = &mut model.runner(arena)?;
    generate_inputs(runner)?;
    Board::restart_clock();
    bench_start();
    runner.run()?;
    bench_stop();
    measured.inference_ticks = Board::ticks();
    read_output(runner)
}

/// Checks the image in `flash`, and its model.
#[inline(never)]
pub fn open(flash: &[u8]) -> Result<Model<'_>, Error> {
    Model::open(&Image::open(flash)?, KERNELS)
}

/// Runs the next layer. Gives its ticks, and whether it was the last.
#[inline(never)]
pub fn layer(runner: &mut Runner<'_>) -> Result<(u64, bool), Error> {
    Board::restart_clock();
    loop {
        let progress = runner.step(usize::MAX)?;
        if progress != Progress::WithinLayer {
            return Ok((Board::ticks(), progress == Progress::Done));
        }
    }
}

/// An application would link this too.
#[inline(never)]
fn read_output(runner: &Runner<'_>) -> Result<(), Error> {
    runner.output_tensor(0).map(|output| _ = black_box(output.bytes()))
}

/// Fills the inputs with the same noise each time: any value for integers, 1 to 2 for floats.
#[inline(never)]
pub fn generate_inputs(runner: &mut Runner<'_>) -> Result<(), Error> {
    let mut state = 1u32;
    for (index, port) in runner.model().inputs().enumerate() {
        for word in runner.input_bytes(index)?.chunks_mut(4) {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let bits = if port.dtype == DType::F32 { 1f32.to_bits() | state >> 9 } else { state };
            word.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, noise)| *byte = noise);
        }
    }
    Ok(())
}
