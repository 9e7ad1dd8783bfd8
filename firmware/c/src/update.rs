//! Taking a new image into a `tazzina_slots`, in pieces of any length.

use core::mem::{self, MaybeUninit};

use tazzina::Error;
use tazzina::image::Header;
use tazzina::slots::{self, Options, SlotError};

use crate::memory::{Buffer, lend};
use crate::slots::{OpenSlots, Slots, SlotsError};
use crate::status::Status;
use crate::{KERNELS, header, pointer};

/// The first bytes of an update, gathered until they hold the header that `begin_with` needs.
pub struct Start {
    options: Options,
    bytes: [u8; Header::SIZE],
    received: usize,
}

impl OpenSlots {
    fn append(&mut self, mut bytes: &[u8]) -> Result<(), SlotError> {
        if let Some(start) = &mut self.start {
            for place in start.bytes.iter_mut().skip(start.received) {
                let Some(&byte) = bytes.split_off_first() else { return Ok(()) };
                (*place, start.received) = (byte, start.received + 1);
            }
        }
        if let Some(start) = self.start.take() {
            self.slots.begin_with(&start.bytes, start.options)?;
        }
        self.slots.append(bytes)
    }
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_slots_begin(slots: &mut Slots, flags: u32) -> Status {
    slots.attempt(|open| {
        let [trial, new_interface] = [header::UPDATE_TRIAL, header::UPDATE_NEW_INTERFACE];
        let has = |flag: i32| flags & flag as u32 != 0;
        if has(!(trial | new_interface)) {
            return Err(SlotsError::Flags(flags));
        }
        let options = Options { trial: has(trial), new_interface: has(new_interface) };
        open.start = Some(Start { options, bytes: [0; _], received: 0 });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_slots_append(
    slots: &mut Slots,
    data: *const u8,
    bytes: usize,
) -> Status {
    // SAFETY: `data` has that many bytes, outside the slots.
    slots.attempt(|open| Ok(open.append(unsafe { pointer::bytes(data, bytes) })?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_slots_commit(
    slots: &mut Slots,
    arena: *mut u8,
    bytes: usize,
) -> Status {
    // SAFETY: the arena has that many bytes, and is this call's alone.
    unsafe { tazzina_slots_commit_in(slots, &Buffer { data: arena, bytes }, 1) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_slots_commit_in(
    slots: &mut Slots,
    regions: *const Buffer,
    count: usize,
) -> Status {
    slots.attempt(|open| {
        if let Some(Start { received: found, .. }) = open.start {
            return Err(SlotError::from(Error::Truncated { needed: Header::SIZE, found }).into());
        }
        // SAFETY: there are that many, and each is this call's alone.
        Ok(unsafe { lend(regions, count, |regions| open.slots.commit_in(KERNELS, regions)) }?)
    })
}

/// The header's `tazzina_first_pass`.
#[repr(u32)]
#[expect(clippy::large_enum_variant, reason = "C gives it the room")]
enum FirstPass {
    /// As C starts a static.
    Idle = 0,
    UnderWay(slots::FirstPass),
}

const _: () = assert!(
    size_of::<FirstPass>() <= header::FIRST_PASS_BYTES
        && align_of::<FirstPass>() <= header::OPAQUE_WORD
);

#[unsafe(no_mangle)]
extern "C" fn tazzina_first_pass_begin(
    pass: &mut MaybeUninit<FirstPass>,
    slots: &mut Slots,
    signature: &[u8; 64],
) -> Status {
    let pass = pass.write(FirstPass::Idle);
    slots.attempt(|open| {
        *pass = FirstPass::UnderWay(open.slots.first_pass(signature)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_first_pass_append(
    pass: &mut FirstPass,
    data: *const u8,
    bytes: usize,
) {
    if let FirstPass::UnderWay(pass) = pass {
        // SAFETY: `data` has that many bytes.
        pass.append(unsafe { pointer::bytes(data, bytes) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_first_pass_approve(pass: &mut FirstPass, slots: &mut Slots) -> Status {
    slots.attempt(|open| match mem::replace(pass, FirstPass::Idle) {
        FirstPass::UnderWay(pass) => Ok(open.slots.approve(pass)?),
        FirstPass::Idle => Err(SlotsError::NoPass),
    })
}
