//! An input is a prototxt, and perhaps a zero byte and a caffemodel.

#![no_main]

use tazzina_fuzz::{build_model, mutate, saved};
use tazzina_tools::Build;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut files, mut build) = (input.splitn(2, |&byte| byte == 0), Build::new());
    let prototxt = files.next().unwrap_or_default();
    if let Some(caffemodel) = files.next() {
        build = build.weights(saved("model.caffemodel", caffemodel));
    }
    build_model(build, "model.prototxt", prototxt);
});

libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::sometimes(2, mutate::text, (room, size, most, seed))
});
