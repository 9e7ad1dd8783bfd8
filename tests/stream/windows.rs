//! Each answer against the oracle's for its whole window.

use super::{BOARDS, build, saved, with_cases};
use crate::support::{Array, Sandbox, read_npz};

/// The oracle's outputs for every so many of the windows of `series.csv`.
fn expected(sandbox: &Sandbox, name: &str, every: usize) -> Array {
    let all = read_npz(&sandbox.path("windows.npz")).into_iter().find(|it| it.name == name);
    let all = all.unwrap();
    let answers = all.bytes.chunks(all.bytes.len() / all.shape[0]).step_by(every);
    let shape = [&[answers.len()], &all.shape[1..]].concat();
    Array { shape, bytes: answers.flatten().copied().collect(), name: all.name, dtype: all.dtype }
}

fn check_int8(sandbox: &Sandbox, every: usize, device: &str) {
    let found = saved(sandbox, &format!("run image.bin --input series.csv {device}"));
    assert_eq!(found.len(), 2);
    for (found, name) in found.into_iter().zip(["scores", "maps"]) {
        let Array { shape, bytes, .. } = expected(sandbox, name, every);
        assert!((found.shape, found.bytes) == (shape, bytes), "{name}, every {every} {device}");
    }
}

#[test]
fn int8_answers_have_the_bytes_of_whole_windows() {
    let sandbox = with_cases();
    for every in [1, 2, 7, 8, 61, 70] {
        for flags in ["", "--ram min", "--input-type f32"] {
            build(&sandbox, &format!("series.tflite --prep series.toml --every {every} {flags}"));
            check_int8(&sandbox, every, "");
        }
    }
}

#[test]
fn on_device_answers_have_the_bytes_of_whole_windows() {
    let sandbox = with_cases();
    for board in BOARDS {
        build(&sandbox, &format!("series.tflite --prep series.toml --every 8 --board {board}"));
        check_int8(&sandbox, 8, &format!("--qemu {board}"));
    }
}

#[test]
fn time_may_be_the_last_axis() {
    let sandbox = with_cases();
    for every in [1, 3, 16] {
        build(&sandbox, &format!("series.onnx --prep series.toml --window 16 --every {every}"));
        let found = saved(&sandbox, "run image.bin --input series.csv").remove(0);
        let expected = expected(&sandbox, "floats", every);
        assert_eq!(found.shape, expected.shape);
        for (found, expected) in found.floats().into_iter().zip(expected.floats()) {
            assert!((found - expected).abs() < 1e-5, "every {every}: {found}, not {expected}");
        }
    }
}

#[test]
fn overlapping_windows_cost_only_their_new_rows() {
    let sandbox = with_cases();
    let macs = |flags: &str| {
        build(&sandbox, &format!("series.onnx {flags}"));
        let report = sandbox.run("inspect image.bin --json").json();
        let layers = report["layers"].as_array().unwrap().iter();
        layers.map(|layer| layer["macs"].as_u64().unwrap()).sum::<u64>()
    };
    // A row of the first convolution is 8 filters of 3x3 weights, and one of the second 4 of 3x8.
    assert_eq!(macs(""), 14 * 72 + 12 * 96);
    assert_eq!(macs("--window 16 --every 1"), 72 + 96);
}
