//! Timing inference, whole and by layer.

use core::hint::black_box;

use tazzina::link::Measurement;
use tazzina::model::{Finished, Progress};
use tazzina::{Error, Image, Model, Runner};

use crate::adapter::cpu::{bench_start, bench_stop, stack};
use crate::adapter::{Adapter, Board};
use crate::arena::{self, Regions};
use crate::settings::{HAS_CONTROL, KERNELS};

/// Opens the image in `flash` and runs one inference on generated inputs.
pub fn whole(flash: &[u8], arena: &mut Regions<'_>) -> Result<Measurement, Error> {
    let trial = &mut Trial { flash, arena, opening_ticks: 0, inference_ticks: 0 };
    let (result, stack_bytes) = stack::deepest(|| application(trial));
    let Trial { opening_ticks, inference_ticks, .. } = *trial;
    result.map(|()| Measurement { opening_ticks, inference_ticks, stack_bytes })
}

/// What an application would have in statics, and the times that it takes.
pub(crate) struct Trial<'t, 'r> {
    pub(crate) flash: &'t [u8],
    pub(crate) arena: &'t mut Regions<'r>,
    pub(crate) opening_ticks: u64,
    pub(crate) inference_ticks: u64,
}

/// Opens the model and runs it, as an application would. The stack is measured from here down.
#[inline(never)]
fn application(trial: &mut Trial<'_, '_>) -> Result<(), Error> {
    #[cfg(feature = "stream")]
    if crate::measure_stream::answer(trial)? {
        return Ok(());
    }
    Board::restart_clock();
    // Borrowed from its `Result`: `?` would leave a second copy on the stack.
    match &open(trial.flash) {
        Ok(model) => inference(model, trial),
        Err(error) => Err(*error),
    }
}

#[inline(never)] // Keeps the runner off the stack while the model is checked.
fn inference(model: &Model<'_>, trial: &mut Trial<'_, '_>) -> Result<(), Error> {
    trial.opening_ticks = Board::ticks();
    let runner = &mut arena::runner(model, trial.arena);
    let runner = match runner {
        Ok(runner) => runner,
        Err(error) => return Err(*error),
    };
    warm_up(runner)?;
    generate_inputs(runner);
    Board::restart_clock();
    bench_start();
    runner.run()?;
    bench_stop();
    trial.inference_ticks = Board::ticks();
    read_output(runner)
}

/// Runs a model with state for one period, so that its next inference is the dearest of the steady
/// state: the one that moves its sliding buffers back.
#[inline(always)]
pub fn warm_up(runner: &mut Runner<'_>) -> Result<(), Error> {
    // Known when the program is built, so that other models' programs do not grow.
    if HAS_CONTROL {
        for _ in 0..runner.model().period() {
            generate_inputs(runner);
            runner.run()?;
        }
    }
    Ok(())
}

/// Checks the image in `flash`, and its model.
#[inline(never)]
pub fn open(flash: &[u8]) -> Result<Model<'_>, Error> {
    Model::open(&Image::open(flash)?, KERNELS)
}

/// Runs the next call, and gives it with its ticks and whether it was the last. An inference that
/// ends with a loop gives no call at its end.
pub fn call(runner: &mut Runner<'_>) -> Result<(Option<Finished>, u64, bool), Error> {
    let mut finished = None;
    Board::restart_clock();
    loop {
        let progress = runner.advance(usize::MAX, Some(&mut finished))?;
        if progress != Progress::WithinLayer {
            return Ok((finished, Board::ticks(), progress == Progress::Done));
        }
    }
}

/// An application would link this too.
#[inline(never)]
pub(crate) fn read_output(runner: &Runner<'_>) -> Result<(), Error> {
    runner.output_bytes(0).map(|bytes| _ = black_box(bytes))
}

/// Fills the inputs with the same noise each time.
#[inline(never)]
pub fn generate_inputs(runner: &mut Runner<'_>) {
    let mut state = 1u32;
    for index in 0.. {
        let Ok(input) = runner.input_bytes(index) else { return };
        for word in input.chunks_mut(4) {
            let mut bits = noise(&mut state);
            word.fill_with(|| {
                bits = bits.rotate_right(8);
                (bits >> 24) as u8
            });
        }
    }
}

/// The next word of noise. Read as a float, it lies between -2 and 2.
#[inline(always)]
pub(crate) const fn noise(state: &mut u32) -> u32 {
    const EXPONENT_TOP: u32 = 0b11111 << 26;
    const NEAR_ONE: u32 = 0b01111 << 26;
    *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    state.swap_bytes() & !EXPONENT_TOP | NEAR_ONE
}
