//! A model in an image, and running it.

mod arena;
mod classes;
mod interface;
mod layers;
mod runner;

pub use arena::trimmed;
pub use classes::Classes;
pub(crate) use interface::Interface;
pub use runner::{Bookmark, Finished, Progress, Runner};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::format::model::{Head, MAX_ARENA_BYTES, Record, WORD};
use crate::image::{ALIGNMENT, Image, SectionTag};
use crate::kernel::control::{Call, Cursor, Flow, Steering};
use crate::kernel::{Code, Fault, Job, Kernel, KernelId, LayerReader, Memory, Perform};
use crate::tensor::{DType, Quantisation, Shape};
use crate::wire::Reader;

const MALFORMED: Error = Error::Section(SectionTag::MODEL);

/// An input or an output of a model, as its source file declares it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Port<'a> {
    /// Its name.
    pub name: &'a str,
    /// The type of its elements.
    pub dtype: DType,
    /// Its shape.
    pub shape: Shape,
    /// What its integers stand for, if not themselves.
    pub quantisation: Option<Quantisation>,
    /// Where it starts in the arena.
    pub offset: usize,
}

impl<'a> Port<'a> {
    #[doc(hidden)]
    pub fn new(
        name: &'a str,
        dtype: DType,
        shape: Shape,
        quantisation: Option<Quantisation>,
        offset: usize,
    ) -> Self {
        Self { name, dtype, shape, quantisation, offset }
    }

    /// Where it lies in the arena.
    pub fn range(&self) -> core::ops::Range<usize> {
        self.offset..self.offset.saturating_add(self.shape.elements() * self.dtype.size())
    }
}

/// A [`Port`]'s fields, with its name left as bytes. Firmware that asks for no names then links no
/// check of UTF-8.
type StoredPort<'a> = (&'a [u8], DType, Shape, Option<Quantisation>, usize);

/// Each port of a list, without its name, and the bytes of that.
fn ports(list: &[u8]) -> impl Iterator<Item = (&[u8], Port<'_>)> + Clone {
    Reader::new(list).items().map(|(name, dtype, shape, quantisation, offset): StoredPort| {
        (name, Port { name: "", dtype, shape, quantisation, offset })
    })
}

fn named<'a>((name, port): (&'a [u8], Port<'a>)) -> Port<'a> {
    Port { name: str::from_utf8(name).unwrap_or_default(), ..port }
}

/// A model in an image.
///
/// Holding one proves that every layer has a kernel, and that this kernel has accepted the layer's
/// parameters, weights and buffers. It holds no per-layer state: those are decoded as they run.
#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    arena_bytes: usize,
    inputs: &'a [u8],
    outputs: &'a [u8],
    constants: &'a [u8],
    records: &'a [u8],
    data: &'a [u8],
    kernels: &'a [Kernel],
}

impl<'a> Model<'a> {
    /// Opens the image's model and checks all of it.
    ///
    /// `kernels` is [`kernel::ALL`](crate::kernel::ALL), or just those that `tazzina inspect` lists
    /// for your models, so that the linker drops the rest.
    pub fn open(image: &Image<'a>, kernels: &'a [Kernel]) -> Result<Self, Error> {
        // Borrowed, since every copy of it would lie on the stack under every kernel.
        let model = &Self::locate(image.section(SectionTag::MODEL)?, kernels);
        let model = model.as_ref().ok_or(MALFORMED)?;
        let ((mut cursor, mut flow), layer) = (Default::default(), &mut model.reader());
        while !model.ends_at(&cursor) {
            if let Some(perform) = model.take_call(&mut cursor, &mut flow, None, layer)? {
                perform(layer, &mut Job::Check).map_err(|fault| cursor.blame(fault))?;
            }
        }
        Ok(*model)
    }

    /// Finds the parts of the section, and checks all but the layers.
    #[inline(never)] // Keeps its locals off the stack while kernels check their layers.
    pub(crate) fn locate(section: &'a [u8], kernels: &'a [Kernel]) -> Option<Self> {
        let mut reader = Reader::new(section);
        let Head { arena_bytes, constant_bytes, layers: records } = reader.read()?;
        let (inputs, outputs) = (reader.list::<StoredPort>()?, reader.list::<StoredPort>()?);
        let head_end = section.len() - reader.rest().len();
        let raw = section.get(head_end.next_multiple_of(ALIGNMENT)..)?;
        let (constants, data) = raw.split_at_checked(constant_bytes)?;

        let fits = |(_, port): (_, Port)| {
            port.range().end <= arena_bytes && port.offset.is_multiple_of(port.dtype.size())
        };
        let ports_fit = [inputs, outputs].iter().all(|list| ports(list).all(fits));
        (ports_fit && arena_bytes <= MAX_ARENA_BYTES && constant_bytes.is_multiple_of(ALIGNMENT))
            .then_some(Self { arena_bytes, inputs, outputs, constants, records, data, kernels })
    }

    /// The bytes of working memory that running it needs, inputs and outputs included.
    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    /// Its inputs, in order.
    pub fn inputs(&self) -> impl Iterator<Item = Port<'a>> + Clone + use<'a> {
        ports(self.inputs).map(named)
    }

    /// Its outputs, in order.
    pub fn outputs(&self) -> impl Iterator<Item = Port<'a>> + Clone + use<'a> {
        ports(self.outputs).map(named)
    }

    /// Pairs the model with its working memory, which is [`Aligned`](crate::Aligned) and at least
    /// [`arena_bytes`](Self::arena_bytes) long. Models may take turns with one arena. Any state
    /// starts afresh.
    pub fn runner<'r>(&'r self, arena: &'r mut [u8]) -> Result<Runner<'r>, Error> {
        let arena = arena::trimmed(arena, self.arena_bytes)?;
        Ok(Runner::new(self, [arena, &mut [], &mut [], &mut []], true))
    }

    fn ends_at(&self, cursor: &Cursor) -> bool {
        cursor.record >= self.records.len()
    }

    #[inline(always)]
    fn reader(&self) -> LayerReader<'a> {
        LayerReader::new(self.arena_bytes, self.constants.len())
    }

    /// Moves past a record, and opens the call that it makes in `layer`, if it makes one now.
    #[inline(never)] // Its locals would lie under every kernel's.
    fn take_call(
        &self,
        cursor: &mut Cursor,
        flow: &mut Flow,
        memory: Option<&mut Memory<'_>>,
        layer: &mut LayerReader<'a>,
    ) -> Result<Option<Perform>, Error> {
        Ok(self.next_call(cursor, flow, memory, layer)?.map(|(perform, _)| perform))
    }

    /// The same, with the control record that has made the call, if any has.
    #[inline(always)]
    fn next_call(
        &self,
        cursor: &mut Cursor,
        flow: &mut Flow,
        memory: Option<&mut Memory<'_>>,
        layer: &mut LayerReader<'a>,
    ) -> Result<Option<(Perform, Option<Call<'a>>)>, Error> {
        let mut records = Reader::new(self.records.get(cursor.record..).ok_or(MALFORMED)?);
        let mut record = Record::read(&mut records).ok_or(MALFORMED)?;
        cursor.record = self.records.len() - records.rest().len();
        let (mut steered, data);
        if record.kernel == KernelId::CONTROL {
            let Code::Control(steer) = self.code(record.kernel, cursor.layer)? else {
                return Err(MALFORMED);
            };
            let steering = Steering { cursor, flow, memory, arena_bytes: self.arena_bytes };
            steered = None;
            steer(record.body, steering, &mut steered).ok_or(MALFORMED)?;
            let Some(call) = &steered else { return Ok(None) };
            layer.displace(call.strides, call.repeat);
            (record, data) = (call.record, self.constants.get(call.data.saturating_mul(WORD)..));
        } else if flow.is_in_loop() {
            return Err(MALFORMED);
        } else {
            layer.displace(Reader::new(&[]), 0);
            (steered, data) = (None, self.data.get(cursor.data..));
            cursor.layer += 1;
        }
        layer.open(record, data.ok_or(MALFORMED)?).ok_or(MALFORMED)?;
        if steered.is_none() {
            cursor.data += layer.footprint().data_bytes;
        }
        let Code::Layer(perform) = self.code(layer.footprint().kernel, cursor.layer - 1)? else {
            return Err(MALFORMED);
        };
        Ok(Some((perform, steered)))
    }

    #[inline(always)]
    fn code(&self, kernel: KernelId, layer: usize) -> Result<Code, Error> {
        match self.kernels.iter().find(|it| it.id() == kernel) {
            Some(found) => Ok(found.code()),
            None if kernel.is_known() => Err(Error::KernelAbsent { layer, kernel }),
            None => Err(Error::NeedsNewerRuntime),
        }
    }
}

impl Cursor {
    /// The error for a fault in the call that it has just passed.
    fn blame(&self, fault: Fault) -> Error {
        Error::Layer { layer: self.layer.saturating_sub(1), fault }
    }
}
