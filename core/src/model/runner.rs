use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::{MALFORMED, Model, Port, ports};
use crate::Error;
use crate::format::control::COUNTER_BYTES;
use crate::kernel::control::{Cursor, Flow};
use crate::kernel::{Footprint, Job, KernelId, MAX_BANKS, Memory};
use crate::tensor::{DType, Element, TensorError, TensorView};

/// How far [`Runner::step`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
    cursor: Cursor,
    flow: Flow,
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

impl<'r> Runner<'r> {
    pub(super) fn new(
        model: &'r Model<'r>,
        banks: [&'r mut [u8]; MAX_BANKS],
        is_new: bool,
    ) -> Self {
        let mut position = Bookmark::default();
        position.flow.is_new = is_new;
        Self { model, memory: Memory::new(banks, model.constants), position }
    }

    /// The model that it runs.
    pub fn model(&self) -> &'r Model<'r> {
        self.model
    }

    /// The bytes of an input, to be filled. Any inference under way is abandoned.
    pub fn input_bytes(&mut self, index: usize) -> Result<&mut [u8], Error> {
        self.position.restart();
        self.memory.bytes_mut(nth(self.model.inputs, index)?.range()).ok_or(MALFORMED)
    }

    /// The elements of an input, to be filled. Any inference under way is abandoned.
    pub fn input<T: Element>(&mut self, index: usize) -> Result<&mut [T], Error> {
        let expected = nth(self.model.inputs, index)?.dtype;
        if expected != T::DTYPE {
            return Err(TensorError::Type { expected, found: T::DTYPE }.into());
        }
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
        self.proceed(None, None).map(drop)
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
        self.proceed(Some(work), finished)
    }

    /// Takes a step of some `work`, or without that goes on to the end.
    #[inline(never)]
    fn proceed(
        &mut self,
        work: Option<usize>,
        mut finished: Option<&mut Option<Finished>>,
    ) -> Result<Progress, Error> {
        let Self { model, memory, position: Bookmark { cursor, flow, units_done } } = self;
        let layer = &mut model.reader();
        while !model.ends_at(cursor) {
            // Until the call is finished, it is taken again from here.
            let start = *cursor;
            let outcome = match model.take_call(cursor, flow, Some(memory), layer) {
                Ok(Some(perform)) => {
                    let job =
                        &mut Job::Run { memory, units_done, work: work.unwrap_or(usize::MAX) };
                    perform(layer, job).map_err(|fault| cursor.blame(fault))
                }
                // A loop whose calls are all idle must not hold the caller up.
                Ok(None) if work.is_some() && cursor.record <= start.record => {
                    return Ok(Progress::WithinLayer);
                }
                Ok(None) => continue,
                Err(error) => Err(error),
            };
            let &Footprint { kernel, ref output, units, work_per_unit, .. } = layer.footprint();
            if outcome.is_err() || *units_done < units {
                *cursor = start;
                return outcome.map(|()| Progress::WithinLayer);
            }
            if let Some(finished) = &mut finished {
                let (layer, output) = (cursor.layer - 1, output.clone());
                **finished = Some(Finished { layer, kernel, output, units, work_per_unit });
            }
            *units_done = 0;
            if work.is_some() && !model.ends_at(cursor) {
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
        let port = nth(self.model.outputs, index)?;
        Ok(TensorView::from_bytes(port.dtype, port.shape, self.bytes(port.range())?)?)
    }

    /// The elements of an output.
    pub fn output<T: Element>(&self, index: usize) -> Result<&[T], Error> {
        Ok(self.output_tensor(index)?.values()?)
    }

    /// The position of the first greatest score in an output, or `None` if it has no scores.
    pub fn best_class(&self, index: usize) -> Result<Option<usize>, Error> {
        let output = self.output_tensor(index)?;
        Ok(match output.dtype() {
            DType::U8 => first_greatest(output.values::<u8>()?),
            DType::I8 => first_greatest(output.values::<i8>()?),
            DType::I16 => first_greatest(output.values::<i16>()?),
            DType::F32 => first_greatest(output.values::<f32>()?),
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
        nth(self.inputs, index)
    }

    /// An output, without its name.
    pub(crate) fn output_port(&self, index: usize) -> Result<Port<'a>, Error> {
        nth(self.outputs, index)
    }
}

fn nth(list: &[u8], index: usize) -> Result<Port<'_>, Error> {
    ports(list).nth(index).map(|(_, port)| port).ok_or(Error::NoSuchPort { index })
}

fn first_greatest<T: PartialOrd>(scores: &[T]) -> Option<usize> {
    let best =
        scores.iter().enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map(|(class, _)| class)
}
