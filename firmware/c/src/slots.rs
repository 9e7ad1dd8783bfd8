//! A `tazzina_slots`: which image runs, and going back to the previous one.

use core::mem::MaybeUninit;

use tazzina::signing::PublicKey;
use tazzina::slots::{self, SlotError};

use crate::flash::{Driver, Flash};
use crate::info::Info;
use crate::memory::{Buffer, lend};
use crate::object::{Object, State};
use crate::pointer::Out;
use crate::signing::Key;
use crate::status::{Failure, Status};
use crate::update::Start;
use crate::{KERNELS, header};

pub type Slots = Object<OpenSlots>;

pub struct OpenSlots {
    pub slots: slots::Slots<Flash>,
    /// Of an update that has not yet reached `slots`.
    pub start: Option<Start>,
}

impl State for OpenSlots {
    type Failure = SlotsError;
    const NOT_OPEN: SlotsError = SlotsError::NotOpen;
    const BYTES: usize = header::SLOTS_BYTES;
}

#[derive(Debug, thiserror::Error)]
pub enum SlotsError {
    #[error("no slots are open: call tazzina_slots_open")]
    NotOpen,
    #[error(
        "the flash needs erase, write and map, and must be mapped at a multiple of 8, not at 0"
    )]
    Driver,
    #[error("{0:#x} has flags that this library does not know")]
    Flags(u32),
    #[error("the spare slot holds no image")]
    NoSpare,
    #[error("no first pass is under way: call tazzina_first_pass_begin")]
    NoPass,
    #[error(transparent)]
    Core(#[from] SlotError),
}

impl Failure for SlotsError {
    fn status(&self) -> Status {
        match self {
            Self::NotOpen | Self::NoPass => header::ERROR_NOT_READY,
            Self::Driver | Self::Flags(_) => header::ERROR_ARGUMENT,
            Self::NoSpare => header::ERROR_NOT_FOUND,
            Self::Core(error) => error.status(),
        }
    }
}

impl Failure for SlotError {
    fn status(&self) -> Status {
        match self {
            Self::Geometry | Self::NoKey => header::ERROR_ARGUMENT,
            Self::Flash { .. } => header::ERROR_FLASH,
            Self::TooLarge { .. } => header::ERROR_TOO_LARGE,
            Self::NotBegun => header::ERROR_NOT_READY,
            Self::Excess { .. } => header::ERROR_WRONG_SIZE,
            Self::SelfTest => header::ERROR_SELF_TEST,
            Self::NoPrevious => header::ERROR_NOT_FOUND,
            Self::Older { .. } => header::ERROR_OLDER,
            Self::Signature(_) => header::ERROR_SIGNATURE,
            Self::Interface => header::ERROR_INTERFACE,
            Self::OnTrial | Self::FailedTrial => header::ERROR_TRIAL,
            Self::NeedsFirstPass => header::ERROR_NEEDS_FIRST_PASS,
            Self::Image(error) => error.status(),
            _ => header::ERROR_DAMAGED,
        }
    }
}

fn open(
    place: &mut MaybeUninit<Slots>,
    driver: &Driver,
    open: impl FnOnce(Flash) -> Result<slots::Slots<Flash>, SlotError>,
) -> Status {
    Slots::open(place, move || {
        Ok(OpenSlots { slots: open(Flash::new(driver).ok_or(SlotsError::Driver)?)?, start: None })
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_open(slots: &mut MaybeUninit<Slots>, driver: &Driver) -> Status {
    open(slots, driver, slots::Slots::open)
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_open_signed(
    slots: &mut MaybeUninit<Slots>,
    driver: &Driver,
    key: &Key,
) -> Status {
    open(slots, driver, move |flash| slots::Slots::open_signed(flash, PublicKey(*key)))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_current(
    slots: &mut Slots,
    image: Out<*const u8>,
    bytes: Out<usize>,
) -> Status {
    slots.answer(image, |open| {
        let current = open.slots.current()?.bytes();
        bytes.put(current.len());
        Ok(current.as_ptr())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_running(slots: &mut Slots, info: Out<Info>) -> Status {
    slots.answer(info, |open| {
        // This says why, if there is none.
        open.slots.current()?;
        Ok(open.slots.running().ok_or(SlotsError::NotOpen)?.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_spare(slots: &mut Slots, info: Out<Info>) -> Status {
    slots.answer(info, |open| Ok(open.slots.spare().ok_or(SlotsError::NoSpare)?.into()))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_room(slots: &Slots) -> usize {
    slots.state().map_or(0, |open| open.slots.room())
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_floor(slots: &Slots) -> u64 {
    slots.state().map_or(0, |open| open.slots.floor())
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_confirm(slots: &mut Slots) -> Status {
    slots.attempt(|open| Ok(open.slots.confirm()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_slots_roll_back(
    slots: &mut Slots,
    arena: *mut u8,
    bytes: usize,
) -> Status {
    // SAFETY: the arena has that many bytes, and is this call's alone.
    unsafe { tazzina_slots_roll_back_in(slots, &Buffer { data: arena, bytes }, 1) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_slots_roll_back_in(
    slots: &mut Slots,
    regions: *const Buffer,
    count: usize,
) -> Status {
    slots.attempt(|open| {
        // SAFETY: there are that many, and each is this call's alone.
        Ok(unsafe { lend(regions, count, |regions| open.slots.roll_back_in(KERNELS, regions)) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_slots_error_text(
    slots: &Slots,
    text: *mut u8,
    size: usize,
) -> *mut u8 {
    // SAFETY: `text` has room for `size` bytes.
    unsafe { slots.describe(text, size) }
}
