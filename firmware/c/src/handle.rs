//! What a `tazzina_handle` holds between calls.

use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

use tazzina::dict::DictView;
use tazzina::image::SectionTag;
use tazzina::kernel::Kernel;
use tazzina::model::{Bookmark, Classes, Port};
use tazzina::{Error, Image, Model, Runner};

use crate::failure::{Failure, OK, Status};
use crate::tensor::Tensor;

static KERNELS: &[Kernel] = include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// C starts a static as zeros. Those are a valid `Handle`, and need not be a valid `State`.
#[repr(C)]
pub struct Handle {
    has_state: bool,
    state: MaybeUninit<State>,
}

const _: () = assert!(size_of::<Handle>() <= size_of::<[u64; 32]>() && align_of::<Handle>() <= 8);

#[derive(Default)]
struct State {
    image: Option<Image<'static>>,
    model: Option<Model<'static>>,
    /// Not a reference: between calls, the program and other models use the same bytes.
    arena: Option<NonNull<[u8]>>,
    bookmark: Bookmark,
    failure: Option<Failure>,
}

impl Handle {
    pub fn new() -> Self {
        Self { has_state: false, state: MaybeUninit::uninit() }
    }

    fn state(&self) -> Option<&State> {
        // SAFETY: `state_mut` writes the state when it sets the flag.
        self.has_state.then(|| unsafe { self.state.assume_init_ref() })
    }

    fn state_mut(&mut self) -> &mut State {
        if !self.has_state {
            *self = Self { has_state: true, state: MaybeUninit::new(State::default()) };
        }
        // SAFETY: it has been written, now or before.
        unsafe { self.state.assume_init_mut() }
    }

    /// Makes a call, and keeps any failure for `tazzina_error_text`.
    pub fn attempt(&mut self, call: impl FnOnce(&mut Self) -> Result<(), Failure>) -> Status {
        match call(self) {
            Ok(()) => OK,
            Err(failure) => self.state_mut().failure.insert(failure).status(),
        }
    }

    /// As [`attempt`](Self::attempt), for a call with a result.
    pub fn answer<T>(
        &mut self,
        out: &mut MaybeUninit<T>,
        call: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Status {
        self.attempt(|handle| call(handle).map(|result| _ = out.write(result)))
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.state()?.failure.as_ref()
    }

    pub fn open(&mut self, bytes: &'static [u8]) -> Result<(), Failure> {
        let (image, state) = (Image::open(bytes)?, self.state_mut());
        if image.section(SectionTag::MODEL).is_ok() {
            state.model = Some(Model::open(&image, KERNELS)?);
        }
        state.image = Some(image);
        Ok(())
    }

    fn image(&self) -> Result<&Image<'static>, Failure> {
        self.state().and_then(|state| state.image.as_ref()).ok_or(Failure::NotOpen)
    }

    pub fn model(&self) -> Result<&Model<'static>, Failure> {
        self.image()?;
        let model = self.state().and_then(|state| state.model.as_ref());
        Ok(model.ok_or(Error::Missing(SectionTag::MODEL))?)
    }

    /// # Safety
    ///
    /// The arena must outlive the handle's use, and nothing else may touch it during a call.
    pub unsafe fn set_arena(&mut self, arena: Option<NonNull<[u8]>>) -> Result<(), Failure> {
        self.state_mut().arena = arena;
        self.restart();
        self.with_runner(|_| Ok(())).inspect_err(|_| self.state_mut().arena = None)
    }

    pub fn restart(&mut self) {
        self.state_mut().bookmark = Bookmark::default();
    }

    /// Lends a runner that goes on from where the last one stopped.
    pub fn with_runner<T>(
        &mut self,
        call: impl FnOnce(&mut Runner) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let State { arena, bookmark, .. } = *self.state_mut();
        let model = self.model()?;
        // SAFETY: the caller of `set_arena` promised it.
        let mut runner = model.runner(unsafe { arena.ok_or(Failure::NoArena)?.as_mut() })?;
        runner.resume(bookmark);
        let result = call(&mut runner);
        self.state_mut().bookmark = runner.bookmark();
        Ok(result?)
    }

    pub fn port<'a>(
        &self,
        mut ports: impl Iterator<Item = Port<'a>>,
        index: usize,
    ) -> Result<Tensor, Failure> {
        let port = ports.nth(index).ok_or(Error::NoSuchPort { index })?;
        let in_arena = |arena: NonNull<[u8]>| arena.cast::<u8>().as_ptr().wrapping_add(port.offset);
        let data = self.state().and_then(|state| state.arena).map_or(ptr::null_mut(), in_arena);
        Ok(Tensor::new(port.name, port.dtype, &port.shape, port.quantisation, data))
    }

    pub fn find_tensor(&self, name: &[u8]) -> Result<Tensor, Failure> {
        let found = DictView::open(self.image()?)?.iter().find(|(key, _)| key.as_bytes() == name);
        let absent = || Failure::NoTensor(str::from_utf8(name).unwrap_or_default().into());
        let (key, tensor) = found.ok_or_else(absent)?;
        let data = tensor.bytes().as_ptr().cast_mut();
        Ok(Tensor::new(key, tensor.dtype(), tensor.shape(), None, data))
    }

    pub fn class_name(&self, index: usize) -> Result<&'static str, Failure> {
        Classes::open(self.image()?)?.get(index).ok_or(Failure::NoClass { index })
    }
}
