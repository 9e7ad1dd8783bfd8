use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::{MALFORMED, Model, Port};
use crate::Error;
use crate::format::control::COUNTER_BYTES;
use crate::kernel::control::{Cursor, Flow};
use crate::kernel::{Fault, Job, KernelId, MAX_BANKS, Memory, Work};
use crate::tensor::{DType, Element, TensorError, TensorView};

/// How far [`Runner::step`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(u32)] // As wide as a fault, so that a `Result` of the two is returned in registers.
pub enum Progress {
    /// It stopped inside a layer, or between two turns of a loop.
    WithinLayer,
    /// It finished a layer, or a layer's share of one turn of a loop.
    LayerDone,
    /// The outputs are ready. A further step starts the next inference.
    Done,
}

/// A model with its arena.
///
/// Inference reuses the inputs' memory, and writing an input may overwrite the last outputs. So
/// set every input before each inference, and read the outputs before the next. Abandoning an
/// inference resets any state, which it would leave half updated.
#[derive(Debug)]
pub struct Runner<'r> {
    model: &'r Model<'r>,
    memory: Memory<'r>,
    position: Bookmark,
}

/// How far a runner has got, for those who cannot keep one between calls.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Bookmark {
    pub(super) cursor: Cursor,
    pub(super) flow: Flow,
    /// Units of the call at `cursor` that are finished.
    units_done: usize,
}

impl Bookmark {
    /// The start of the first inference after a reset.
    pub fn fresh() -> Self {
        let mut bookmark = Self::default();
        bookmark.flow.is_new = true;
        bookmark
    }

    /// Abandons any inference under way.
    pub fn restart(&mut self) {
        (self.cursor, self.units_done) = (Cursor::default(), 0);
        self.flow.leave_loops();
        self.flow.is_brief = false;
    }
}

/// A call that has just finished.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Finished {
    pub layer: usize,
    pub kernel: KernelId,
    /// The bytes of the arena that it wrote.
    pub output: Range<usize>,
    pub units: usize,
    pub work_per_unit: usize,
}

/// About how much to do, and where to note any call that this finishes.
struct Step<'s> {
    work: usize,
    finished: Option<&'s mut Option<Finished>>,
}

impl<'r> Runner<'r> {
    pub(super) fn new(
        model: &'r Model<'r>,
        banks: [&'r mut [u8]; MAX_BANKS],
        is_new: bool,
    ) -> Self {
        let mut position = Bookmark::default();
        position.flow.is_new = is_new;
        Self { model, memory: Memory::new(banks, model.program.constants()), position }
    }

    /// The model that it runs.
    pub fn model(&self) -> &'r Model<'r> {
        self.model
    }

    /// The bytes of an input, to be filled. Any inference under way is abandoned.
    pub fn input_bytes(&mut self, index: usize) -> Result<&mut [u8], Error> {
        self.position.restart();
        self.memory.bytes_mut(self.model.inputs.place(index)?.1).ok_or(MALFORMED)
    }

    /// The elements of an input, to be filled. Any inference under way is abandoned.
    pub fn input<T: Element>(&mut self, index: usize) -> Result<&mut [T], Error> {
        expect_type::<T>(self.model.inputs.place(index)?.0)?;
        <[T]>::mut_from_bytes(self.input_bytes(index)?).map_err(|_| MALFORMED)
    }

    /// Copies `values` to an input. Any inference under way is abandoned.
    pub fn set_input<T: Element>(&mut self, index: usize, values: &[T]) -> Result<(), Error> {
        let input = self.input::<T>(index)?.as_mut_bytes();
        let wrong = TensorError::Bytes { expected: input.len(), found: size_of_val(values) };
        values.write_to(input).map_err(|_| wrong.into())
    }

    /// Runs one inference, or the rest of the one under way.
    pub fn run(&mut self) -> Result<(), Error> {
        self.proceed(None).map(drop).map_err(|fault| self.abandon(fault))
    }

    /// Does about `work` multiply-accumulates or element moves, and returns.
    ///
    /// A step never goes beyond the end of a layer. It always does something: at least one unit of
    /// the layer's kernel, such as a few pixels.
    pub fn step(&mut self, work: usize) -> Result<Progress, Error> {
        self.advance(work, None)
    }

    /// Makes the model forget its state, as if it had never run. Any inference under way is abandoned.
    pub fn reset(&mut self) {
        self.position.restart();
        let end = self.model.arena_bytes;
        if self.model.state_bytes() > 0 {
            self.memory.bytes_mut(end - COUNTER_BYTES..end).unwrap_or_default().fill(0);
        }
    }

    /// As [`step`](Self::step), and notes any call that it finishes.
    #[doc(hidden)]
    pub fn advance(
        &mut self,
        work: usize,
        finished: Option<&mut Option<Finished>>,
    ) -> Result<Progress, Error> {
        self.proceed(Some(&mut Step { work, finished })).map_err(|fault| self.abandon(fault))
    }

    fn abandon(&mut self, fault: Fault) -> Error {
        let error = self.position.cursor.blame(fault);
        self.position.restart();
        error
    }

    /// Takes a `step`, or without one goes on to the end.
    #[inline(never)]
    fn proceed(&mut self, mut step: Option<&mut Step<'_>>) -> Result<Progress, Fault> {
        let Self { model, memory, position: at } = self;
        let layer = &mut model.reader();
        while !model.ends_at(&at.cursor) {
            // Until the call is finished, it is taken again from here.
            let start = at.cursor;
            match model.take_call(at, layer, Some(memory)) {
                Ok(Some(perform)) => {
                    let work = step.as_ref().map_or(usize::MAX, |step| step.work);
                    perform(layer, &mut Job::Run { memory, units_done: &mut at.units_done, work })?;
                }
                // A loop whose calls are all idle must not hold the caller up.
                Ok(None) if step.is_some() && at.cursor.record <= start.record => {
                    return Ok(Progress::WithinLayer);
                }
                Ok(None) => continue,
                // Opening has checked every record, but not how the arena is cut into buffers.
                Err(_) => return Err(Fault::Buffer),
            }
            let Work { units, per_unit: work_per_unit } = layer.work;
            if at.units_done < units {
                at.cursor = start;
                return Ok(Progress::WithinLayer);
            }
            at.units_done = 0;
            let Some(Step { finished, .. }) = &mut step else { continue };
            if let Some(finished) = finished {
                let (kernel, output, layer) =
                    (layer.kernel, layer.output.clone(), at.cursor.layer - 1);
                **finished = Some(Finished { layer, kernel, output, units, work_per_unit });
            }
            if !model.ends_at(&at.cursor) {
                return Ok(Progress::LayerDone);
            }
        }
        self.position.restart();
        Ok(Progress::Done)
    }

    /// Says whether the inference under way must give outputs, or need only update the state.
    #[doc(hidden)]
    pub fn want_outputs(&mut self, are_wanted: bool) {
        self.position.flow.is_brief = !are_wanted;
    }

    pub(crate) fn memory(&mut self) -> &mut Memory<'r> {
        &mut self.memory
    }

    #[doc(hidden)]
    pub fn bookmark(&self) -> Bookmark {
        self.position
    }

    /// Goes on from where another runner of this model was, with the state that it left. The
    /// default bookmark is the start of an inference.
    #[doc(hidden)]
    pub fn resume(&mut self, bookmark: Bookmark) {
        self.position = bookmark;
    }

    /// Some bytes of the arena, such as a finished call's output.
    #[doc(hidden)]
    pub fn bytes(&self, range: Range<usize>) -> Result<&[u8], Error> {
        self.memory.bytes(range).ok_or(MALFORMED)
    }

    #[doc(hidden)]
    pub fn bytes_mut(&mut self, range: Range<usize>) -> Result<&mut [u8], Error> {
        self.memory.bytes_mut(range).ok_or(MALFORMED)
    }

    /// An output, whatever its type.
    pub fn output_tensor(&self, index: usize) -> Result<TensorView<'_>, Error> {
        let port = self.model.outputs.nameless(index)?;
        Ok(TensorView::from_bytes(port.dtype, port.shape, self.bytes(port.range())?)?)
    }

    /// The bytes of an output.
    pub fn output_bytes(&self, index: usize) -> Result<&[u8], Error> {
        self.bytes(self.model.outputs.place(index)?.1)
    }

    /// The elements of an output.
    pub fn output<T: Element>(&self, index: usize) -> Result<&[T], Error> {
        let (dtype, range) = self.model.outputs.place(index)?;
        expect_type::<T>(dtype)?;
        Ok(elements(self.bytes(range)?))
    }

    /// The position of the first greatest score in an output, or `None` if it has no scores.
    pub fn best_class(&self, index: usize) -> Result<Option<usize>, Error> {
        let (dtype, range) = self.model.outputs.place(index)?;
        let scores = self.bytes(range)?;
        Ok(match dtype {
            DType::U8 => first_greatest::<u8>(scores),
            DType::I8 => first_greatest::<i8>(scores),
            DType::I16 => first_greatest::<i16>(scores),
            DType::F32 => first_greatest::<f32>(scores),
            _ => None,
        })
    }

    /// The arena, or the first of its buffers. After a layer's last step, its
    /// [footprint](Model::footprints) says where its output is.
    pub fn arena(&self) -> &[u8] {
        self.memory.first_bank()
    }
}

impl<'a> Model<'a> {
    /// An input, without its name.
    pub(crate) fn input_port(&self, index: usize) -> Result<Port<'a>, Error> {
        self.inputs.nameless(index)
    }

    /// An output, without its name.
    pub(crate) fn output_port(&self, index: usize) -> Result<Port<'a>, Error> {
        self.outputs.nameless(index)
    }
}

fn expect_type<T: Element>(expected: DType) -> Result<(), TensorError> {
    if expected == T::DTYPE { Ok(()) } else { Err(TensorError::Type { expected, found: T::DTYPE }) }
}

/// Opening has found every port aligned. Only an empty arena need not be.
fn elements<T: Element>(port: &[u8]) -> &[T] {
    <[T]>::ref_from_bytes(port).unwrap_or_default()
}

fn first_greatest<T: Element>(scores: &[u8]) -> Option<usize> {
    let scores = elements::<T>(scores).iter().enumerate();
    scores.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(class, _)| class)
}
