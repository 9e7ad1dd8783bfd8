//! An input is a prep file, or else a WAV or CSV file that goes through a stream.

#![no_main]

use tazzina_fuzz::{mutate, saved};
use tazzina_tools::Build;

const SOUND: &str = "[audio]\nfeatures = 'micro'\nrate = 16000\nwindow = 64\nhop = 64\nbands = 4";
const NET: &str =
    "input: 'x' input_shape { dim: [1, 2, 2] } layer { type: 'ReLU' bottom: 'x' top: 'y' }";

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let build = match file {
        [b'[', ..] => Build::new().prep(saved("prep.toml", file)),
        [b'R', b'I', b'F', b'F', ..] => {
            Build::new().prep(saved("prep.toml", SOUND.as_bytes())).data(saved("file.wav", file))
        }
        _ => {
            let net = saved("net.prototxt", NET.as_bytes());
            Build::new().model(net).every(1).data(saved("file.csv", file))
        }
    };
    _ = build.run();
});

libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::sometimes(2, mutate::text, (room, size, most, seed))
});
