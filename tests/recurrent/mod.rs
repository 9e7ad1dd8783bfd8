//! State, recurrent layers and loops, against TFLite Micro, LiteRT and ONNX Runtime.

mod library;

use std::fs;

use serde_json::Value;

use crate::support::{Case, cases_in, check_cases, check_damaged, read_npz, repository};

const CASES: &str = "tests/recurrent/cases";
const LOOPS: &str = "tests/onnx/loops";

fn case(name: &str) -> Case {
    Case::open(&format!("{CASES}/{name}"))
}

/// All that `build` prints, and what `inspect` says of the image.
fn built(case: &Case, flags: &str) -> (String, Value) {
    let printed = case.sandbox.run(&format!("build {} {flags} -o image.bin", case.source()));
    (printed.stderr + &printed.stdout, case.sandbox.run("inspect image.bin --json").json())
}

/// The bytes of each output, for all the case's runs.
fn outputs(case: &Case) -> Vec<Vec<u8>> {
    case.sandbox.run("run image.bin --input input.npz -o out.npz");
    read_npz(&case.sandbox.path("out.npz")).into_iter().map(|array| array.bytes).collect()
}

fn count(layers: &[String], layer: &str) -> usize {
    layers.iter().filter(|it| *it == layer).count()
}

#[test]
fn cases_give_the_reference_results() {
    check_cases(CASES);
}

#[test]
fn loops_and_branches_give_the_reference_results() {
    check_cases(LOOPS);
}

/// Early opsets, contrib operators and `--constant`.
#[test]
fn onnx_dialects_give_the_reference_results() {
    check_cases("tests/onnx/dialects");
}

#[test]
fn the_least_ram_changes_no_result() {
    for case in cases_in(CASES).chain(cases_in(LOOPS)).filter(|it| it.facts["expect"] == "match") {
        built(&case, "--ram min");
        case.check_outputs("image.bin");
    }
}

#[test]
fn on_device_every_core_gives_them() {
    let names = "lstm-int8 lstm-int16 svdf variables-int8 onnx-window keras-other-cells";
    let cases = Vec::from_iter(names.split(' ').map(case));
    // One firmware for the M0 has the kernels of all cases.
    let kernels = cases.iter().map(|case| built(case, "--core cortex-m0").1["kernels"].take());
    let kernels = Value::from_iter(kernels.flat_map(|list| list.as_array().unwrap().clone()));
    let microbit = fs::read_to_string(repository().join("firmware/boards/microbit.toml")).unwrap();
    let (head, rest) = microbit.split_once("kernels = [").unwrap();
    let m0 = format!("{head}kernels = {kernels}{}", rest.split_once(']').unwrap().1);
    for case in cases {
        case.sandbox.write("m0.toml", &m0);
        for board in ["m0.toml", "mps2-an386", "mps3-an547"] {
            built(&case, &format!("--board {board}"));
            case.check_outputs(&format!("image.bin --qemu {board}"));
        }
    }
}

#[test]
fn keras_cells_become_one_layer_each_and_others_stay_loops() {
    assert_eq!(count(&case("keras-cells").layers(), "Recurrent f32"), 4);
    assert_eq!(count(&case("keras-stacks").layers(), "Recurrent f32"), 4);
    let layers = case("keras-other-cells").layers();
    assert_eq!(count(&layers, "Recurrent f32"), 0);
    assert_eq!(count(&layers, "InnerProduct f32"), 4, "{layers:?}");
}

#[test]
fn a_matrix_stays_int8_beside_one_in_float() {
    let (_, report) = built(&case("keras-hybrid"), "");
    assert_eq!(report["kernels"].to_string(), r#"["RNN_HYBRID"]"#);
    assert!(report["image_bytes"].as_u64().unwrap() < 4 * 1024);
}

#[test]
fn build_says_which_layers_keep_their_state() {
    let (said, report) = built(&case("lstm-int8"), "");
    assert!(said.contains("5 steps, and starts afresh in each run; --state keep"), "{said}");
    assert!(!said.contains("are kept") && report["state_bytes"] == 0, "{said}");

    let case = case("lstm-one-step");
    let (said, report) = built(&case, "");
    assert!(said.contains("one step, and keeps its state between runs; --state reset"), "{said}");
    let bytes = report["state_bytes"].as_u64().unwrap();
    assert!(0 < bytes && bytes < report["arena_bytes"].as_u64().unwrap());
    for text in [said, case.sandbox.run("inspect image.bin").stdout] {
        assert!(text.contains(&format!(" {bytes} bytes of th")), "{text}");
    }
}

/// Either flag leaves the first run as it is, and changes those after it.
#[test]
fn the_flag_overrides_what_any_model_does() {
    for (name, mode, runs) in [
        ("keras-cells", "keep", 4),
        ("svdf", "reset", 7),
        ("variables-int8", "reset", 7),
        ("circular-buffer", "reset", 7),
    ] {
        let case = case(name);
        let [usual, other] = ["", &format!("--state {mode}")].map(|flags| {
            let (_, report) = built(&case, flags);
            (report["state_bytes"] != 0, outputs(&case))
        });
        assert_eq!((usual.0, other.0), (mode == "reset", mode == "keep"));
        for (usual, other) in usual.1.iter().zip(&other.1) {
            let first = usual.len() / runs;
            assert!(usual[..first] == other[..first] && usual != other);
        }
    }
}

#[test]
fn flags_that_cannot_be_met_are_refused() {
    let refuses = |name: &str, arguments: &str, words: &[&str]| {
        case(name).sandbox.refuses(&format!("build {arguments} -o image.bin"), words);
    };
    refuses("keras-other-cells", "model.tflite --state keep", &["no state", "--state-pair"]);
    refuses("onnx-window", "model.onnx --state-pair past=past", &["no input", "first_past"]);
    refuses("onnx-window", "model.onnx --state-pair first_past=y", &["1x8x8", "1x8x1"]);
}

#[test]
fn calibration_quantises_recurrent_layers() {
    for (precision, dtype, tolerance) in [("int8", "i8", 0.08), ("int16", "i16", 0.03)] {
        let mut case = case("keras-cells");
        let flags = format!("--calibrate input.npz --precision {precision} --max-loss 100");
        let (_, report) = built(&case, &flags);
        let layers = report["layers"].as_array().unwrap().iter();
        let types =
            Vec::from_iter(layers.filter(|it| it["op"] == "Recurrent").map(|it| &it["dtype"]));
        assert_eq!(types, [dtype; 4]);
        case.facts["atol"] = tolerance.into();
        case.check_outputs("image.bin");
    }
}

#[test]
fn damaged_models_never_crash() {
    for name in ["keras-other-cells", "lstm-one-step", "variables-int8"] {
        check_damaged(&format!("{CASES}/{name}"), "model.tflite", 30);
    }
    check_damaged(&format!("{LOOPS}/early-exit"), "model.onnx", 30);
}
