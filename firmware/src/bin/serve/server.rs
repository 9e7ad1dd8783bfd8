//! What each request does.
//!
//! Much here is never inlined, so that its locals are not on the stack under a kernel's. The
//! micro:bit has under 6 KiB for everything but the arena.

use core::ops::Range;

use embedded_hal::digital::OutputPin;
use embedded_storage::nor_flash::ReadNorFlash;
use tazzina::dataset::{self, DatasetError, Split};
use tazzina::image::Crc;
use tazzina::link::{
    CHUNK_BYTES, DeviceStatus, Hello, KernelSet, LayerTrace, PROTOCOL, Page, PortType, Reply,
    Request,
};
use tazzina::model::{Bookmark, Progress};
use tazzina::slots::Status;
use tazzina::{Error, Image, Model, Runner};
use tazzina_firmware::adapter::{Adapter, Board};
use tazzina_firmware::arena::{self, Arena};
use tazzina_firmware::measure;
use tazzina_firmware::settings::{BOARD, BUILD, CORE, KERNELS};

use crate::conversation::keep_alive;
use crate::store::{FullImage, Standing};

/// The work between two polls of the link: a second or so for floats on a slow Cortex-M0.
pub const STEP_WORK: usize = 1 << 16;

/// How many layers one inference traces.
const TRACED_LAYERS: usize = 16;

type BusyPin = <Board as Adapter>::BusyPin;

/// The state that outlasts an image.
pub struct Hardware {
    pub clock_hz: u32,
    pub busy_pin: BusyPin,
    pub arena: Arena,
    pub image_room: usize,
}

/// Answers requests about one image, or about the lack of one.
pub struct Server<'s, W> {
    hardware: &'s mut Hardware,
    standing: Standing,
    image: Result<(Image<'s>, W), DatasetError>,
    model: Result<Model<'s>, DatasetError>,
    /// Whether the arena holds the state that the last `Run` left.
    goes_on: bool,
    #[cfg(feature = "stream")]
    stream: crate::stream::Place,
}

impl<'s, W: FullImage> Server<'s, W> {
    #[inline(never)]
    pub fn new(
        hardware: &'s mut Hardware,
        standing: Standing,
        image: Result<(Image<'s>, W), DatasetError>,
    ) -> Self {
        let model = match &image {
            Ok((mapped, _)) => Model::open(mapped, KERNELS).map_err(Into::into),
            Err(error) => Err(*error),
        };
        model.iter().for_each(|model| hardware.arena.fit(model));
        Self {
            hardware,
            standing,
            image,
            model,
            goes_on: false,
            #[cfg(feature = "stream")]
            stream: Default::default(),
        }
    }

    #[inline(never)]
    pub fn answer<'p>(&mut self, request: Request<'_>, page: &'p mut Page) -> Reply<'p> {
        match request {
            Request::Hello => return Reply::Hello(self.hello()),
            Request::Status => return Reply::Data(self.status(page)),
            Request::Interface { first } => return Reply::Data(self.interface(first, page)),
            _ => {}
        }
        // The checksums of small layers give their outputs away, and so the weights between them.
        if cfg!(feature = "signing") && matches!(request, Request::Trace { .. }) {
            return Reply::Refused(b"firmware with a key shows nothing of a model's layers");
        }
        match self.perform(request, page) {
            Ok(Some(reply)) => reply,
            Ok(None) => Reply::Data(page.bytes()),
            Err(error) => Reply::Refused(page.print(&error)),
        }
    }

    /// Gives the reply, or `None` if the reply is the page buffer.
    fn perform(
        &mut self,
        request: Request<'_>,
        page: &mut Page,
    ) -> Result<Option<Reply<'static>>, DatasetError> {
        let model = self.model.as_ref().map_err(|error| *error)?;
        let (mapped, whole) = self.image.as_mut().map_err(|error| *error)?;
        let Hardware { busy_pin: pin, arena, .. } = self.hardware;
        let goes_on = match request {
            Request::Run => core::mem::replace(&mut self.goes_on, true),
            Request::Reset
            | Request::Trace { .. }
            | Request::Classify { .. }
            | Request::Measure => {
                self.goes_on = false;
                false
            }
            _ => false,
        };
        arena.lend(|arena| {
            if request == Request::Measure {
                let measured = busy(pin, || measure::whole(mapped.bytes(), arena))?;
                return Ok(Some(Reply::Measured(measured)));
            }
            let runner = &mut arena::runner(model, arena)?;
            match request {
                Request::WriteInput { input, offset, bytes } => {
                    write_input(runner, input, offset, bytes)?;
                    return Ok(Some(Reply::Done));
                }
                Request::WriteFloats { input, first, whole } => {
                    write_floats(runner, input, first, whole)?;
                    return Ok(Some(Reply::Done));
                }
                Request::Reset => return Ok(Some(Reply::Done)),
                Request::Run => {
                    if goes_on {
                        runner.resume(Bookmark::default());
                    }
                    busy(pin, || infer(runner))?;
                    return Ok(Some(Reply::Done));
                }
                Request::ReadOutput { output, offset } => {
                    let rest = runner.output_tensor(output)?.bytes().iter().skip(offset);
                    rest.take(CHUNK_BYTES).for_each(|byte| _ = page.push(byte));
                }
                Request::Trace { first } => busy(pin, || trace(runner, first, page))?,
                Request::Classify { split, first, count } => {
                    classify(runner, whole, split, first..first.saturating_add(count), pin, page)?;
                }
                #[cfg(feature = "stream")]
                Request::Push { is_first, bytes } => {
                    page.push(&busy(pin, || self.stream.push(mapped, runner, is_first, bytes))?);
                }
                #[cfg(not(feature = "stream"))]
                Request::Push { .. } => {
                    return Ok(Some(Reply::Refused(
                        b"this firmware has no streams: flash it with this image",
                    )));
                }
                Request::Hello
                | Request::Measure
                | Request::Update(_)
                | Request::Status
                | Request::Interface { .. }
                | Request::Verify(_) => {}
            }
            Ok(None)
        })
    }

    #[inline(never)]
    fn status<'p>(&self, page: &'p mut Page) -> &'p [u8] {
        let Standing { has_slots, floor, is_on_trial } = self.standing;
        let running = self.image.as_ref().ok().and_then(|(mapped, whole)| {
            let mut status = Status::of(mapped);
            (status.checksum, status.trial) = (whole.header()?.checksum, is_on_trial);
            Some(status)
        });
        let floor = cfg!(feature = "signing").then_some(floor);
        page.set(&DeviceStatus { has_slots, floor, running })
    }

    #[inline(never)]
    fn interface<'p>(&self, first: usize, page: &'p mut Page) -> &'p [u8] {
        if let Ok(model) = &self.model {
            PortType::all(model).skip(first).all(|port| page.push(&port));
        }
        page.bytes()
    }

    #[inline(never)]
    fn hello(&self) -> Hello<'static> {
        let header = self.image.as_ref().ok().and_then(|(_, whole)| whole.header());
        match (header, &self.model) {
            (Some(header), Ok(model)) => defmt::info!(
                "opened an image of {=usize} bytes, with an arena of {=usize}",
                header.length,
                model.arena_bytes()
            ),
            _ => defmt::info!("no model is open"),
        }
        Hello {
            protocol: PROTOCOL,
            build: BUILD,
            board: BOARD,
            core: CORE,
            clock_hz: self.hardware.clock_hz,
            kernels: KernelSet::of(KERNELS),
            image_room: self.hardware.image_room,
            arena_room: self.hardware.arena.room(),
            image: header.map(|header| header.checksum),
        }
    }
}

#[inline(never)]
fn write_input(
    runner: &mut Runner<'_>,
    input: usize,
    offset: usize,
    bytes: &[u8],
) -> Result<(), Error> {
    let input = runner.input_bytes(input)?;
    let (needed, found) = (offset.saturating_add(bytes.len()), input.len());
    let part = input.get_mut(offset..needed).ok_or(Error::BufferTooSmall { needed, found })?;
    part.copy_from_slice(bytes);
    Ok(())
}

#[inline(never)]
fn write_floats(
    runner: &mut Runner<'_>,
    input: usize,
    first: usize,
    whole: &[u8],
) -> Result<(), Error> {
    let input = runner.input::<f32>(input)?;
    let end = first.saturating_add(whole.len());
    let (needed, found) = (end.saturating_mul(size_of::<f32>()), size_of_val(input));
    let part = input.get_mut(first..end).ok_or(Error::BufferTooSmall { needed, found })?;
    part.iter_mut().zip(whole).for_each(|(element, &number)| *element = number.into());
    Ok(())
}

#[inline(never)]
fn trace(runner: &mut Runner<'_>, first: usize, page: &mut Page) -> Result<(), Error> {
    // A layer in a loop has many calls, so its figures are whole only at the end.
    let (mut ticks, mut checksums) = ([0; TRACED_LAYERS], [Crc::default(); TRACED_LAYERS]);
    loop {
        keep_alive();
        let (call, taken, is_last) = measure::call(runner)?;
        if let Some(call) = call
            && let index @ ..TRACED_LAYERS = call.layer.wrapping_sub(first)
        {
            ticks[index] += taken;
            checksums[index].update(runner.bytes(call.output)?);
        }
        if is_last {
            break;
        }
    }
    let layers = ticks.into_iter().zip(checksums);
    layers.map(|(ticks, Crc(checksum))| LayerTrace { ticks, checksum }).all(|it| page.push(&it));
    Ok(())
}

#[inline(never)]
fn classify(
    runner: &mut Runner<'_>,
    image: &mut impl FullImage,
    split: usize,
    examples: Range<usize>,
    pin: &mut BusyPin,
    page: &mut Page,
) -> Result<(), DatasetError> {
    let split = &mut examples_for(runner.model(), image, split);
    let split = split.as_mut().map_err(|error| *error)?;
    for index in examples {
        keep_alive();
        if !page.push(&busy(pin, || dataset::predict(runner, split, index))?.class) {
            break;
        }
    }
    Ok(())
}

#[inline(never)]
fn examples_for<'i, W: FullImage>(
    model: &Model<'_>,
    image: &'i mut W,
    split: usize,
) -> Result<Split<impl ReadNorFlash + use<'i, W>>, DatasetError> {
    let input = model.inputs().next().ok_or(Error::NoSuchPort { index: 0 })?;
    image.split(split)?.with_dtype(input.dtype)
}

fn infer(runner: &mut Runner<'_>) -> Result<(), Error> {
    while runner.step(STEP_WORK)? != Progress::Done {
        keep_alive();
    }
    Ok(())
}

/// Holds the pin high during `work`. It is only an indicator, so its errors do not matter.
fn busy<T>(pin: &mut BusyPin, work: impl FnOnce() -> T) -> T {
    _ = pin.set_high();
    let result = work();
    _ = pin.set_low();
    result
}
