//! A model in an image, and running it.

mod arena;
mod classes;
mod interface;
mod layers;
mod ports;
mod runner;

pub use arena::trimmed;
pub use classes::Classes;
pub(crate) use interface::Interface;
pub use ports::Port;
pub use runner::{Bookmark, Finished, Progress, Runner};

use crate::Error;
use crate::format::model::{Head, MAX_ARENA_BYTES, Program};
use crate::image::{ALIGNMENT, Image, SectionTag};
use crate::kernel::control::{Cursor, Steered, Steering};
use crate::kernel::{Code, Fault, Job, Kernel, KernelId, LayerReader, Memory, Perform};
use crate::wire::Reader;
use ports::Ports;

const MALFORMED: Error = Error::Section(SectionTag::MODEL);

/// A model in an image.
///
/// Holding one proves that every layer has a kernel, and that this kernel has accepted the layer's
/// parameters, weights and buffers. It holds no per-layer state: those are decoded as they run.
#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    arena_bytes: usize,
    inputs: Ports<'a>,
    outputs: Ports<'a>,
    program: Program<'a>,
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
        let (at, layer) = (&mut Bookmark::default(), &mut model.reader());
        while !model.ends_at(&at.cursor) {
            match model.take_call(at, layer, None) {
                Ok(Some(perform)) => {
                    perform(layer, &mut Job::Check).map_err(|fault| at.cursor.blame(fault))?;
                }
                Ok(None) => {}
                Err(Refusal::Malformed) => return Err(MALFORMED),
                Err(Refusal::Absent) => return Err(at.cursor.lacks(layer.kernel)),
            }
        }
        Ok(*model)
    }

    /// Finds the parts of the section, and checks all but the layers.
    #[inline(never)] // Keeps its locals off the stack while kernels check their layers.
    pub(crate) fn locate(section: &'a [u8], kernels: &'a [Kernel]) -> Option<Self> {
        let mut reader = Reader::new(section);
        let Head { arena_bytes, constant_bytes, layers: records } = reader.read()?;
        let inputs = Ports::read(&mut reader, arena_bytes)?;
        let outputs = Ports::read(&mut reader, arena_bytes)?;
        let head_end = section.len() - reader.rest().len();
        let data = section.get(head_end.next_multiple_of(ALIGNMENT)..)?;
        let has_constants =
            constant_bytes <= data.len() && constant_bytes.is_multiple_of(ALIGNMENT);
        let program = Program { records, data, constant_bytes };
        (has_constants && arena_bytes <= MAX_ARENA_BYTES).then_some(Self {
            arena_bytes,
            inputs,
            outputs,
            program,
            kernels,
        })
    }

    /// The bytes of working memory that running it needs, inputs and outputs included.
    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    /// Its inputs, in order.
    pub fn inputs(&self) -> impl Iterator<Item = Port<'a>> + Clone + use<'a> {
        self.inputs.iter()
    }

    /// Its outputs, in order.
    pub fn outputs(&self) -> impl Iterator<Item = Port<'a>> + Clone + use<'a> {
        self.outputs.iter()
    }

    /// Pairs the model with its working memory, which is [`Aligned`](crate::Aligned) and at least
    /// [`arena_bytes`](Self::arena_bytes) long. Models may take turns with one arena. Any state
    /// starts afresh.
    pub fn runner<'r>(&'r self, arena: &'r mut [u8]) -> Result<Runner<'r>, Error> {
        let arena = arena::trimmed(arena, self.arena_bytes)?;
        Ok(Runner::new(self, [arena, &mut [], &mut [], &mut []], true))
    }

    fn ends_at(&self, cursor: &Cursor) -> bool {
        cursor.record >= self.program.records.len()
    }

    #[inline(always)]
    fn reader(&self) -> LayerReader<'a> {
        LayerReader::new(self.arena_bytes, self.program.constant_bytes)
    }

    /// Moves past a record, and opens the call that it makes in `layer`, if it makes one now.
    #[inline(never)] // Its locals would lie under every kernel's.
    fn take_call(
        &self,
        at: &mut Bookmark,
        layer: &mut LayerReader<'a>,
        memory: Option<&mut Memory<'_>>,
    ) -> Result<Option<Perform>, Refusal> {
        self.next_call(at, layer, memory, &mut None)
    }

    /// The same, and notes how a control record has `steered` the call, if one has.
    #[inline(always)]
    fn next_call(
        &self,
        Bookmark { cursor, flow, .. }: &mut Bookmark,
        layer: &mut LayerReader<'a>,
        memory: Option<&mut Memory<'_>>,
        steered: &mut Option<Steered>,
    ) -> Result<Option<Perform>, Refusal> {
        use Refusal::Malformed;
        let record;
        (record, cursor.record) = self.program.record_at(cursor.record).ok_or(Malformed)?;
        layer.start(record);
        if record.kernel == KernelId::CONTROL {
            let Code::Control(steer) = self.code(record.kernel)? else { return Err(Malformed) };
            let steering = Steering { cursor, flow, memory, program: &self.program };
            steer(layer, steering, steered).ok_or(Malformed)?;
            if steered.is_none() {
                return Ok(None);
            }
        } else {
            let data = self.program.own_data(cursor.data).filter(|_| !flow.is_in_loop());
            cursor.data += layer.open(data.ok_or(Malformed)?).ok_or(Malformed)?;
            cursor.layer += 1;
        }
        match self.code(layer.kernel)? {
            Code::Layer(perform) => Ok(Some(perform)),
            Code::Control(_) => Err(Malformed),
        }
    }

    #[inline(always)]
    fn code(&self, kernel: KernelId) -> Result<Code, Refusal> {
        self.kernels.iter().find(|it| it.id() == kernel).map(Kernel::code).ok_or(Refusal::Absent)
    }
}

/// Why a record is refused. Unlike an [`Error`], it is returned in a register.
#[derive(Clone, Copy)]
#[repr(usize)]
enum Refusal {
    Malformed,
    /// The kernel that it names is not in the list.
    Absent,
}

impl Cursor {
    /// The error for a fault in the call that it has just passed.
    fn blame(&self, fault: Fault) -> Error {
        Error::Layer { layer: self.layer.saturating_sub(1), fault }
    }

    /// The error for the absent `kernel` of the record that it has just passed.
    fn lacks(&self, kernel: KernelId) -> Error {
        // A control record stands before its layer.
        let layer = self.layer.saturating_sub(usize::from(kernel != KernelId::CONTROL));
        if kernel.is_known() {
            Error::KernelAbsent { layer, kernel }
        } else {
            Error::NeedsNewerRuntime
        }
    }
}
