use zerocopy::{FromBytes, IntoBytes};

use super::{Cursor, MALFORMED, Model, Port, ports};
use crate::Error;
use crate::image::expect_aligned;
use crate::kernel::{Job, Memory};
use crate::tensor::{DType, Element, TensorError, TensorView};
use crate::wire::Reader;

/// How far [`Runner::step`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Progress {
    /// It stopped inside a layer.
    WithinLayer,
    /// It finished a layer, and another follows.
    LayerDone,
    /// The outputs are ready. A further step starts the next inference.
    Done,
}

/// A model with its arena.
///
/// Inference reuses the inputs' memory, and writing an input may overwrite the last outputs. So
/// set every input before each inference, and read the outputs before the next.
#[derive(Debug)]
pub struct Runner<'r> {
    model: &'r Model<'r>,
    arena: &'r mut [u8],
    cursor: Cursor<'r>,
    /// Units of the layer at `cursor` that are finished.
    units_done: usize,
}

/// How far a runner has got, for the C interface, which cannot keep one between calls.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Bookmark {
    layer: usize,
    record_offset: usize,
    data_offset: usize,
    units_done: usize,
}

impl<'r> Runner<'r> {
    pub(super) fn new(model: &'r Model<'r>, arena: &'r mut [u8]) -> Result<Self, Error> {
        let short = Error::ArenaTooSmall { needed: model.arena_bytes, found: arena.len() };
        let arena = arena.get_mut(..model.arena_bytes).ok_or(short)?;
        expect_aligned(arena)?;
        Ok(Self { model, arena, cursor: model.first, units_done: 0 })
    }

    /// The model that it runs.
    pub fn model(&self) -> &'r Model<'r> {
        self.model
    }

    /// The bytes of an input, to be filled. Any inference under way is abandoned.
    pub fn input_bytes(&mut self, index: usize) -> Result<&mut [u8], Error> {
        (self.cursor, self.units_done) = (self.model.first, 0);
        self.arena.get_mut(nth(self.model.inputs, index)?.range()).ok_or(MALFORMED)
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
        while self.step(usize::MAX)? != Progress::Done {}
        Ok(())
    }

    /// Does about `work` multiply-accumulates or element moves, and returns.
    ///
    /// A step never goes beyond the end of a layer. It always does something: at least one unit of
    /// the layer's kernel, such as a few pixels.
    pub fn step(&mut self, work: usize) -> Result<Progress, Error> {
        let mut next = self.cursor;
        if !next.is_at_end() {
            let memory = Memory::new(self.arena, self.model.constants);
            let mut job = Job::Run { memory, units_done: &mut self.units_done, work };
            let units = self.model.perform(&mut next, &mut job, |layer| layer.units)?;
            if self.units_done < units {
                return Ok(Progress::WithinLayer);
            }
        }
        self.units_done = 0;
        let done = next.is_at_end();
        // Copied whole, it would link 1.5 KB of `memmove`.
        let Cursor { index, records, data } = if done { self.model.first } else { next };
        self.cursor = Cursor { index, records, data };
        Ok(if done { Progress::Done } else { Progress::LayerDone })
    }

    #[doc(hidden)]
    pub fn bookmark(&self) -> Bookmark {
        let (first, Cursor { index, records, data }) = (self.model.first, self.cursor);
        Bookmark {
            layer: index,
            record_offset: first.records.rest().len() - records.rest().len(),
            data_offset: first.data.len() - data.len(),
            units_done: self.units_done,
        }
    }

    /// Goes on from where another runner of this model was.
    #[doc(hidden)]
    pub fn resume(&mut self, bookmark: Bookmark) {
        let Cursor { records, data, .. } = self.model.first;
        self.cursor = Cursor {
            index: bookmark.layer,
            records: Reader::new(records.rest().get(bookmark.record_offset..).unwrap_or_default()),
            data: data.get(bookmark.data_offset..).unwrap_or_default(),
        };
        self.units_done = bookmark.units_done;
    }

    /// An output, whatever its type.
    pub fn output_tensor(&self, index: usize) -> Result<TensorView<'_>, Error> {
        let port = nth(self.model.outputs, index)?;
        let bytes = self.arena.get(port.range()).ok_or(MALFORMED)?;
        Ok(TensorView::from_bytes(port.dtype, port.shape, bytes)?)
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

    /// The whole arena. After a layer's last step, its [footprint](Model::footprints) says where
    /// its output is.
    pub fn arena(&self) -> &[u8] {
        self.arena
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
