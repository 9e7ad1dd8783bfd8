//! The functions of `tazzina.h`, which documents them. Each turns pointers into references and
//! slices, trusting the caller for what the header asks, and leaves the rest to [`Handle`].

#![no_std]
#![no_main]

mod failure;
mod handle;
mod tensor;

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::slice;

use failure::{Failure, Status};
use handle::Handle;
use tensor::Tensor;

/// Where a function puts a result.
type Out<'a, T> = &'a mut MaybeUninit<T>;

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_open(handle: Out<Handle>, image: *const u8, bytes: usize) -> Status {
    // SAFETY: the image is there and stays as it is. No image is longer than a slice can be.
    let image = unsafe { slice::from_raw_parts(image, bytes.min(isize::MAX as usize)) };
    handle.write(Handle::new()).attempt(|handle| handle.open(image))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_arena_bytes(handle: &Handle) -> usize {
    handle.model().map_or(0, |model| model.arena_bytes())
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_input_count(handle: &Handle) -> usize {
    handle.model().map_or(0, |model| model.inputs().count())
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_output_count(handle: &Handle) -> usize {
    handle.model().map_or(0, |model| model.outputs().count())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_set_arena(
    handle: &mut Handle,
    arena: *mut u8,
    bytes: usize,
) -> Status {
    let arena = NonNull::new(ptr::slice_from_raw_parts_mut(arena, bytes));
    // SAFETY: the arena is this model's alone during each call on the handle.
    handle.attempt(|handle| unsafe { handle.set_arena(arena) })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_input(handle: &mut Handle, index: usize, tensor: Out<Tensor>) -> Status {
    handle.answer(tensor, |handle| handle.port(handle.model()?.inputs(), index))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_output(handle: &mut Handle, index: usize, tensor: Out<Tensor>) -> Status {
    handle.answer(tensor, |handle| handle.port(handle.model()?.outputs(), index))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_set_input(
    handle: &mut Handle,
    index: usize,
    data: *const u8,
    bytes: usize,
) -> Status {
    handle.attempt(|handle| {
        let input = handle.port(handle.model()?.inputs(), index)?;
        if bytes != input.bytes {
            return Err(Failure::InputBytes { expected: input.bytes, found: bytes });
        }
        if input.data.is_null() {
            return Err(Failure::NoArena);
        }
        // SAFETY: both have that many bytes. They may overlap, since `data` may be the output of
        // another model in the same arena.
        unsafe { ptr::copy(data, input.data, bytes) };
        handle.restart();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_run(handle: &mut Handle) -> Status {
    handle.attempt(|handle| handle.with_runner(|runner| runner.run()))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_step(handle: &mut Handle, work: usize, done: Out<bool>) -> Status {
    let is_done = |progress| progress == tazzina::model::Progress::Done;
    handle.answer(done, |handle| handle.with_runner(|runner| runner.step(work).map(is_done)))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_restart(handle: &mut Handle) {
    handle.restart();
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_best_class(handle: &mut Handle, output: usize, best: Out<usize>) -> Status {
    handle.answer(best, |handle| {
        handle.with_runner(|runner| runner.best_class(output))?.ok_or(Failure::NoScores { output })
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_class_name(
    handle: &mut Handle,
    index: usize,
    name: Out<*const u8>,
    name_bytes: Out<usize>,
) -> Status {
    handle.answer(name, |handle| {
        let found = handle.class_name(index)?;
        name_bytes.write(found.len());
        Ok(found.as_ptr())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_find_tensor(
    handle: &mut Handle,
    name: *const c_char,
    tensor: Out<Tensor>,
) -> Status {
    // SAFETY: `name` is a C string.
    let name = unsafe { CStr::from_ptr(name) };
    handle.answer(tensor, |handle| handle.find_tensor(name.to_bytes()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_error_text(
    handle: &Handle,
    text: *mut MaybeUninit<u8>,
    size: usize,
) -> *mut MaybeUninit<u8> {
    // SAFETY: `text` has room for `size` bytes.
    failure::describe(handle.failure(), unsafe { slice::from_raw_parts_mut(text, size) });
    text
}

/// No input makes `tazzina` panic. If a bug does, the program's own fault handler learns of it.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: an undefined instruction does nothing but fault.
    unsafe { core::arch::asm!("udf #0", options(noreturn)) }
}
