//! A `tazzina_handle`: opening an image, and reading what it holds beside its model.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;

use tazzina::dict::{DictView, KeyExcerpt};
use tazzina::image::SectionTag;
use tazzina::model::Classes;
use tazzina::{Error, Image};

use crate::header;
use crate::inference::Inference;
use crate::object::{Object, State};
use crate::pointer::{self, Out};
use crate::status::{Failure, Status};
use crate::tensor::Tensor;

pub type Handle = Object<OpenImage>;

pub struct OpenImage {
    pub image: Image<'static>,
    inference: Option<Inference>,
}

impl State for OpenImage {
    type Failure = HandleError;
    const NOT_OPEN: HandleError = HandleError::NotOpen;
    const BYTES: usize = header::HANDLE_BYTES;
}

impl OpenImage {
    pub fn new(image: Image<'static>) -> Result<Self, HandleError> {
        let has_model = image.section(SectionTag::MODEL).is_ok();
        Ok(Self { image, inference: has_model.then(|| Inference::new(&image)).transpose()? })
    }

    pub fn inference(&self) -> Result<&Inference, HandleError> {
        self.inference.as_ref().ok_or(NO_MODEL)
    }

    pub fn inference_mut(&mut self) -> Result<&mut Inference, HandleError> {
        self.inference.as_mut().ok_or(NO_MODEL)
    }
}

const NO_MODEL: HandleError = HandleError::Core(Error::Missing(SectionTag::MODEL));

#[derive(Debug, thiserror::Error)]
pub enum HandleError {
    #[error("no image is open: call tazzina_open")]
    NotOpen,
    #[error("the model has no arena: call tazzina_set_arena")]
    NoArena,
    #[error("the input takes {expected} bytes, and was given {found}")]
    InputBytes { expected: usize, found: usize },
    #[error("output {output} holds no scores")]
    NoScores { output: usize },
    #[error("the image has no name for class {index}")]
    NoClass { index: usize },
    #[error("the image has no tensor {0}")]
    NoTensor(KeyExcerpt),
    /// As text, so that only programs which check signatures link the messages.
    #[error("{0}")]
    Untrusted(&'static str),
    #[error(transparent)]
    Core(#[from] Error),
}

impl Failure for HandleError {
    fn status(&self) -> Status {
        match self {
            Self::NotOpen | Self::NoArena => header::ERROR_NOT_READY,
            Self::InputBytes { .. } => header::ERROR_WRONG_SIZE,
            Self::NoScores { .. } | Self::NoClass { .. } | Self::NoTensor(_) => {
                header::ERROR_NOT_FOUND
            }
            Self::Untrusted(_) => header::ERROR_SIGNATURE,
            Self::Core(error) => error.status(),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_open(
    handle: &mut MaybeUninit<Handle>,
    image: *const u8,
    bytes: usize,
) -> Status {
    Handle::open(handle, move || {
        // SAFETY: the image is there, and stays as it is while the handle is used.
        OpenImage::new(Image::open(unsafe { pointer::image(image, bytes) }?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_open_with(
    handle: &mut MaybeUninit<Handle>,
    image: *const u8,
    bytes: usize,
    crc32: extern "C" fn(*mut c_void, *const u8, usize) -> u32,
    context: *mut c_void,
) -> Status {
    Handle::open(handle, move || {
        let crc32 = |data: &[u8]| crc32(context, data.as_ptr(), data.len());
        // SAFETY: the image is there, and stays as it is while the handle is used.
        OpenImage::new(Image::open_with(unsafe { pointer::image(image, bytes) }?, crc32)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_class_name(
    handle: &mut Handle,
    index: usize,
    name: Out<*const u8>,
    name_bytes: Out<usize>,
) -> Status {
    handle.answer(name, |open| {
        let found = Classes::open(&open.image)?.get(index).ok_or(HandleError::NoClass { index })?;
        name_bytes.put(found.len());
        Ok(found.as_ptr())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_find_tensor(
    handle: &mut Handle,
    name: *const c_char,
    tensor: Out<Tensor>,
) -> Status {
    handle.answer(tensor, |open| {
        // SAFETY: `name` is a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        let found = DictView::open(&open.image)?.iter().find(|(key, _)| key.as_bytes() == name);
        let absent = || HandleError::NoTensor(str::from_utf8(name).unwrap_or_default().into());
        let (key, tensor) = found.ok_or_else(absent)?;
        let data = tensor.bytes().as_ptr().cast_mut();
        Ok(Tensor::new(key, tensor.dtype(), tensor.shape(), None, data))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_error_text(handle: &Handle, text: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: `text` has room for `size` bytes.
    unsafe { handle.describe(text, size) }
}
