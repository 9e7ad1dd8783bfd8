//! Running a handle's model.

use core::{iter, ptr, slice};

use tazzina::model::{Bookmark, Port, Progress};
use tazzina::{Error, Image, Model, Runner};

use crate::KERNELS;
use crate::handle::{Handle, HandleError, OpenImage};
use crate::memory::{Buffer, Memory};
use crate::pointer::Out;
use crate::status::Status;
use crate::tensor::Tensor;

/// A model, its memory and how far it has got.
#[derive(Clone)]
pub struct Inference {
    model: Model<'static>,
    memory: Memory,
    bookmark: Bookmark,
}

impl Inference {
    pub fn new(image: &Image<'static>) -> Result<Self, Error> {
        let model = Model::open(image, KERNELS)?;
        Ok(Self { model, memory: Memory::NONE, bookmark: Bookmark::fresh() })
    }

    /// # Safety
    ///
    /// As for [`Memory::set_regions`].
    unsafe fn set_regions(
        &mut self,
        given: &[Buffer],
        wanted: impl Iterator<Item = usize>,
    ) -> Result<(), HandleError> {
        if self.memory.has_state_apart() {
            self.restart()
        } else {
            self.reset()
        }
        // SAFETY: as above.
        unsafe { self.memory.set_regions(&self.model, given, wanted) }
    }

    fn restart(&mut self) {
        self.bookmark.restart();
    }

    fn reset(&mut self) {
        self.bookmark = Bookmark::fresh();
    }

    /// Lends a runner that goes on from where the last one stopped.
    pub fn with_runner<T>(
        &mut self,
        call: impl FnOnce(&mut Runner) -> T,
    ) -> Result<T, HandleError> {
        let mut runner = self.model.runner_at(self.memory.lend()?, self.bookmark);
        let result = call(&mut runner);
        self.bookmark = runner.bookmark();
        Ok(result)
    }

    fn input(&self, index: usize) -> Result<Tensor, HandleError> {
        self.port(self.model.inputs(), index)
    }

    fn output(&self, index: usize) -> Result<Tensor, HandleError> {
        self.port(self.model.outputs(), index)
    }

    fn port<'a>(
        &self,
        mut ports: impl Iterator<Item = Port<'a>>,
        index: usize,
    ) -> Result<Tensor, HandleError> {
        let port = ports.nth(index).ok_or(Error::NoSuchPort { index })?;
        let data = self.memory.address(port.offset);
        Ok(Tensor::new(port.name, port.dtype, &port.shape, port.quantisation, data))
    }
}

fn model_of(handle: &Handle) -> Option<&Model<'static>> {
    Some(&handle.state().and_then(OpenImage::inference).ok()?.model)
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_arena_bytes(handle: &Handle) -> usize {
    model_of(handle).map_or(0, Model::arena_bytes)
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_state_bytes(handle: &Handle) -> usize {
    model_of(handle).map_or(0, Model::state_bytes)
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_region_count(handle: &Handle) -> usize {
    model_of(handle).map_or(0, |model| model.region_bytes().count())
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_region_bytes(handle: &Handle, index: usize) -> usize {
    model_of(handle).and_then(|model| model.region_bytes().nth(index)).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_input_count(handle: &Handle) -> usize {
    model_of(handle).map_or(0, |model| model.inputs().count())
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_output_count(handle: &Handle) -> usize {
    model_of(handle).map_or(0, |model| model.outputs().count())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_set_arena(
    handle: &mut Handle,
    arena: *mut u8,
    bytes: usize,
) -> Status {
    let whole = [Buffer { data: arena, bytes }];
    // SAFETY: the arena is this model's alone during each call on the handle.
    handle.attempt(|open| unsafe { open.inference_mut()?.set_regions(&whole, iter::empty()) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_set_regions(
    handle: &mut Handle,
    regions: *const Buffer,
    count: usize,
) -> Status {
    handle.attempt(|open| {
        let inference = open.inference_mut()?;
        let wanted = inference.model.region_bytes();
        // SAFETY: there are that many, each this model's alone during each call on the handle.
        unsafe { inference.set_regions(slice::from_raw_parts(regions, count), wanted) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_set_state(handle: &mut Handle, data: *mut u8, bytes: usize) -> Status {
    handle.attempt(|open| {
        let inference = open.inference_mut()?;
        // SAFETY: the buffer is this model's alone for as long as the handle is used.
        unsafe { inference.memory.set_state(&inference.model, &Buffer { data, bytes }) }?;
        inference.reset();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_input(handle: &mut Handle, index: usize, tensor: Out<Tensor>) -> Status {
    handle.answer(tensor, |open| open.inference()?.input(index))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_output(handle: &mut Handle, index: usize, tensor: Out<Tensor>) -> Status {
    handle.answer(tensor, |open| open.inference()?.output(index))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_set_input(
    handle: &mut Handle,
    index: usize,
    data: *const u8,
    bytes: usize,
) -> Status {
    handle.attempt(|open| {
        let inference = open.inference_mut()?;
        let input = inference.input(index)?;
        if bytes != input.bytes {
            return Err(HandleError::InputBytes { expected: input.bytes, found: bytes });
        }
        if input.data.is_null() {
            return Err(HandleError::NoArena);
        }
        // SAFETY: both have that many bytes. They may overlap, since `data` may be the output of
        // another model in the same arena.
        unsafe { ptr::copy(data, input.data, bytes) };
        inference.restart();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_run(handle: &mut Handle) -> Status {
    handle.attempt(|open| Ok(open.inference_mut()?.with_runner(|runner| runner.run())??))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_step(handle: &mut Handle, work: usize, done: Out<bool>) -> Status {
    handle.answer(done, |open| {
        Ok(open.inference_mut()?.with_runner(|runner| runner.step(work))?? == Progress::Done)
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_restart(handle: &mut Handle) {
    if let Ok(inference) = handle.state_mut().and_then(OpenImage::inference_mut) {
        inference.restart();
    }
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_reset(handle: &mut Handle) {
    if let Ok(inference) = handle.state_mut().and_then(OpenImage::inference_mut) {
        inference.reset();
    }
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_best_class(handle: &mut Handle, output: usize, best: Out<usize>) -> Status {
    handle.answer(best, |open| {
        let best = open.inference_mut()?.with_runner(|runner| runner.best_class(output))??;
        best.ok_or(HandleError::NoScores { output })
    })
}
