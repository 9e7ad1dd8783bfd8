//! A `tazzina_info`: which image this is.

use tazzina::slots;

use crate::handle::Handle;
use crate::pointer::Out;
use crate::status::Status;

/// The header's `tazzina_info`.
#[repr(C)]
pub struct Info {
    name: *const u8,
    name_bytes: usize,
    version: *const u8,
    version_bytes: usize,
    sequence: u64,
    checksum: u32,
    has_sequence: bool,
    trial: bool,
    reserved: [u32; 8],
}

#[cfg(target_pointer_width = "32")]
const _: () = assert!(size_of::<Info>() == 64);

impl From<slots::Status<'_>> for Info {
    fn from(status: slots::Status) -> Self {
        // C wants a real address even for no bytes.
        let [name, version] =
            [status.name, status.version].map(|text| text.map_or(c"".to_bytes(), str::as_bytes));
        Self {
            name: name.as_ptr(),
            name_bytes: name.len(),
            version: version.as_ptr(),
            version_bytes: version.len(),
            sequence: status.sequence.unwrap_or(0),
            checksum: status.checksum,
            has_sequence: status.sequence.is_some(),
            trial: status.trial,
            reserved: [0; _],
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_image_info(handle: &mut Handle, info: Out<Info>) -> Status {
    handle.answer(info, |open| Ok(slots::Status::of(&open.image).into()))
}
