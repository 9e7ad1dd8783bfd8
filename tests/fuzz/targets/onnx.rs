//! An input is a model, which is read, compiled and run once.

#![no_main]

use tazzina_fuzz::{build_model, mutate};
use tazzina_tools::Build;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    build_model(Build::new(), "model.onnx", file);
});

libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::sometimes(2, mutate::protobuf, (room, size, most, seed))
});
