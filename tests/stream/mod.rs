//! Streams: windows, cameras and the trigger, from files and in pieces.

mod cameras;
mod cuts;
mod recordings;
mod refusals;
mod trigger;
mod windows;

use crate::support::{Array, Sandbox, read_npz};

/// The columns of `series.csv`, in the order of both its models.
const COLUMNS: &str = "[window]\ncolumns = ['channel 0', 'channel 1', 'channel 2']\n";

/// Larger than the input of `picture.onnx`, and of other proportions.
const CAMERA: &str = "[camera]\nwidth = 46\nheight = 37\nformat = 'rgb565'\n";
const FRAME_BYTES: usize = 46 * 37 * 2;

const BOARDS: [&str; 3] = ["mps2-an385", "mps2-an386", "mps3-an547"];

/// The cases, with `series.toml`, and three frames of noise for `camera.toml` in `frames.raw`.
fn with_cases() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::with_files_of("tests/stream/cases"), rand_mt::Mt::new(1));
    sandbox.write("series.toml", COLUMNS);
    sandbox.write("camera.toml", CAMERA);
    sandbox.write("frames.raw", [(); 3 * FRAME_BYTES].map(|()| random.next_u32() as u8));
    sandbox
}

/// What a command saves with `-o`.
#[track_caller]
fn saved(sandbox: &Sandbox, command: &str) -> Vec<Array> {
    sandbox.run(&format!("{command} -o out.npz"));
    read_npz(&sandbox.path("out.npz"))
}

/// Builds `image.bin`, and gives the bytes of its arena.
#[track_caller]
fn build(sandbox: &Sandbox, arguments: &str) -> u64 {
    sandbox.run(&format!("build {arguments} -o image.bin"));
    sandbox.run("inspect image.bin --json").json()["arena_bytes"].as_u64().unwrap()
}
