//! Folders of recordings by class, in every command that takes data.

use std::fs;

use super::{build, saved, with_cases};
use crate::support::Sandbox;

const WORDS: &str = "words.tflite --prep prep.toml --labels labels.txt";

fn with_words() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("tests/embedding/listen");
    sandbox
}

#[test]
fn training_features_are_what_the_model_gets_in_a_stream() {
    let sandbox = with_words();
    sandbox.run("features prep.toml recording.wav -o windows.npz");
    build(&sandbox, "words.tflite");
    let expected = saved(&sandbox, "run image.bin --input windows.npz");
    build(&sandbox, WORDS);
    assert_eq!(saved(&sandbox, "run image.bin --input recording.wav"), expected);

    let [x, y] = &saved(&sandbox, "features prep.toml words")[..] else { panic!("no x and y") };
    assert_eq!((&*x.name, &*y.name, &x.shape[1..]), ("x", "y", &[32, 20][..]));
    assert_eq!(y.shape, [x.shape[0]]);
}

#[test]
fn words_calibrate_a_model_and_score_it_from_files_or_from_its_image() {
    let sandbox = with_words();
    build(&sandbox, &format!("{WORDS} --calibrate words --data words"));
    for data in ["--data words", ""] {
        let report = sandbox.run(&format!("eval image.bin {data} --json")).json();
        // It was trained on these.
        assert!(report["accuracy"].as_f64().unwrap() > 0.9, "{report}");
    }
    let report = sandbox.run("run image.bin --input recording.wav --json").json();
    let events = report["events"].as_array().unwrap();
    assert!(events.iter().map(|event| &event["label"]).eq(["yes", "no"]), "{events:?}");
}

#[test]
fn a_series_is_scored_in_windows_that_do_not_overlap() {
    let sandbox = with_cases();
    for class in ["a", "b", "c", "d"] {
        fs::create_dir_all(sandbox.path("walks").join(class)).unwrap();
        sandbox.write(&format!("walks/{class}/1.csv"), sandbox.read("series.csv"));
    }
    build(&sandbox, "series.onnx --prep series.toml --window 16 --every 4 --calibrate walks");
    let report = sandbox.run("eval image.bin --data walks --json").json();
    // Each class has the same 240 rows, so one in four is right.
    assert_eq!((&report["total"], &report["accuracy"]), (&(4 * 15).into(), &0.25.into()));

    let series = String::from_utf8(sandbox.read("series.csv")).unwrap();
    sandbox.write("walks/b/1.csv", series.replace("channel 2,channel 1", "channel 1,channel 2"));
    build(&sandbox, "series.onnx --window 16");
    sandbox.refuses("eval image.bin --data walks", &["b/1.csv", "has the order", "columns"]);
}
