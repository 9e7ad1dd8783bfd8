//! Files that do not suit a stream, and prep files that do not suit a model.

use super::{CAMERA, COLUMNS, FRAME_BYTES, build, with_cases};
use crate::support::Sandbox;

#[test]
fn a_missing_column_and_a_short_series_are_named() {
    let sandbox = with_cases();
    build(&sandbox, "series.tflite --prep series.toml");
    let series = String::from_utf8(sandbox.read("series.csv")).unwrap();
    sandbox.write("renamed.csv", series.replace("channel 1", "chanel 1"));
    sandbox.write("brief.csv", Vec::from_iter(series.lines().take(61)).join("\n"));
    for (file, words) in [
        ("renamed.csv", "no column \"channel 1\""),
        ("brief.csv", "60 frames, and the first answer needs 61"),
        ("camera.toml", "give a .csv"),
    ] {
        sandbox.refuses(&format!("run image.bin --input {file} -o out.npz"), &[file, words]);
    }
    assert!(!sandbox.path("out.npz").exists());
}

#[test]
fn a_short_frame_is_measured() {
    let sandbox = with_cases();
    build(&sandbox, "picture.onnx --prep camera.toml --scale 0.01");
    sandbox.write("short.raw", [0; 2 * FRAME_BYTES - 4]);
    sandbox.refuses("run image.bin --input short.raw", &["short.raw", "3,400 of 3,404", "46x37"]);
}

#[test]
fn another_rate_is_resampled_with_a_warning_unless_it_is_absurd() {
    let sandbox = Sandbox::with_files_of("tests/audio/cases/micro");
    build(&sandbox, "--prep prep.toml");
    let mut wav = sandbox.read("input.wav");
    let mut save_at = |rate: u32| {
        wav[24..28].copy_from_slice(&rate.to_le_bytes());
        sandbox.write("other.wav", &wav);
    };
    save_at(8000);
    let printed = sandbox.run("run image.bin --input other.wav -o out.npz --json");
    assert!(printed.stderr.contains("other.wav is at 8000 Hz"), "{}", printed.stderr);
    // Its 2,727 samples become twice as many.
    assert_eq!(printed.json()["answers"], (2 * 2727 - 480) / 160 + 1);
    save_at(16);
    sandbox.refuses("run image.bin --input other.wav", &["other.wav", "16 Hz", "`rate`"]);
}

#[test]
fn a_prep_file_that_does_not_suit_the_model_is_refused() {
    let sandbox = with_cases();
    let sound = "[audio]\nfeatures = 'micro'\nrate = 16000\nwindow = 480\nhop = 160\n";
    for (tables, words) in [
        ("", "nothing to prepare"),
        ("[windows]", "`windows`"),
        ("[window]\nstride = 2", "`stride`"),
        ("[window]\nevery = 0", "every"),
        ("[window]\nframes = 50", "no window of 50 frames"),
        ("[window]\naxis = 3", "count axes from 0"),
        ("[window]\ncolumns = ['x', 'y']", "2 columns"),
        (sound, "40 features"),
        (&format!("{sound}{CAMERA}"), "one source"),
        (&format!("{CAMERA}{COLUMNS}"), "leave out the window"),
        ("[trigger]\naverage = 2", "`threshold`"),
        ("[trigger]\nthreshold = 0.5\nclasses = [6]", "gives 6 scores"),
        ("[trigger]\nthreshold = 0.5\nclasses = ['walk']", "--labels"),
    ] {
        sandbox.write("prep.toml", tables);
        sandbox.refuses("build series.tflite --prep prep.toml -o image.bin", &["prep.toml", words]);
    }
}
