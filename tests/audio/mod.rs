//! Audio features and signal operators, against their oracles.

use crate::support::{Case, Sandbox, cases_in, check_damaged, read_npz};

const CASES: &str = "tests/audio/cases";

/// Builds a case's `image.bin`, and gives its input's file.
fn build(case: &Case) -> &'static str {
    let has_model = case.sandbox.path("model.tflite").exists();
    let source = if has_model { "model.tflite" } else { "--prep prep.toml" };
    case.sandbox.run(&format!("build {source} -o image.bin"));
    if has_model { "input.npz" } else { "input.wav" }
}

#[test]
fn cases_give_the_reference_results() {
    for case in cases_in(CASES) {
        let input = build(&case);
        case.sandbox.run(&format!("run image.bin --input {input} -o out.npz"));
        case.compare_outputs();
    }
}

#[test]
fn on_device_features_have_the_bytes_of_the_host() {
    for name in ["micro", "micro-odd-window", "mfcc-librosa", "signal-transforms"] {
        let case = Case::open(&format!("{CASES}/{name}"));
        let run = format!("run image.bin --input {}", build(&case));
        let outputs = |device: &str| {
            case.sandbox.run(&format!("{run} {device} -o out.npz"));
            read_npz(&case.sandbox.path("out.npz"))
        };
        let on_host = outputs("");
        for board in ["mps2-an386", "mps3-an547"] {
            assert!(outputs(&format!("--qemu {board}")) == on_host, "{name} on {board}");
        }
    }
}

#[test]
fn a_wrong_setting_is_refused_by_its_key() {
    let sandbox = Sandbox::new();
    for (features, rate, keys, words) in [
        ("micro", 16_000, "window = 0.03", "window"),
        ("micro", 16_000, "window = 480\nfft = 512", "no key \"fft\""),
        ("micro", 8_000, "window = 240", "high_hz = 7500"),
        ("micro", 16_000, "window = 480\nhigh_hz = 8000", "below half the rate"),
        ("micro", 0, "window = 480", "rate is 0"),
        ("log-mel", 16_000, "window = 480\ncoefficients = 13", "no key \"coefficients\""),
        ("log-mel", 16_000, "window = 441\nfft = 441", "such as 450"),
        ("log-mel", 16_000, "window = 480\nepsilon = 0", "epsilon"),
        ("log-mel", 16_000, "window = 480\nclip = [1, 0]", "clip"),
        ("mfcc", 16_000, "window = 480\nbands = 10", "coefficients is 13"),
        ("mfcc", 16_000, "window = 480\nband = 40", "`band`"),
    ] {
        let table = format!("[audio]\nfeatures = {features:?}\nrate = {rate}\nhop = 160\n{keys}");
        sandbox.write("prep.toml", table);
        sandbox.refuses("build --prep prep.toml -o image.bin", &["prep.toml", words]);
    }
}

#[test]
fn show_draws_sound_and_series() {
    let sandbox = Sandbox::with_files_of(&format!("{CASES}/micro"));
    sandbox.write("walk.csv", "time;x;y\n0;0,5;1\n1;2;-1\n2;0;3\n");
    sandbox.run("build --prep prep.toml -o image.bin");
    for data in ["input.wav", "input.wav --model image.bin", "walk.csv"] {
        sandbox.run(&format!("show {data} -o sheet.png"));
        let sheet = image::load_from_memory(&sandbox.read("sheet.png")).unwrap().into_rgb8();
        let coloured = sheet.pixels().filter(|pixel| pixel[0] != pixel[2]).count();
        assert!(coloured > 250, "{data}: {coloured}");
    }
}

#[test]
fn damaged_models_never_crash() {
    for case in ["signal-buffers", "signal-front-end", "rfft2d"] {
        check_damaged(&format!("{CASES}/{case}"), "model.tflite", 20);
    }
}
