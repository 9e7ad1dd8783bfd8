//! Operators side by side: 16x8, those of quantised models, and detection.

use crate::support::{Case, cases_in, check_cases, check_damaged, check_in_steps};

const CASES: &str = "tests/operators/cases";

fn case(name: &str) -> Case {
    Case::open(&format!("{CASES}/{name}"))
}

#[test]
fn cases_give_the_reference_results() {
    check_cases(CASES);
}

#[test]
fn no_quantised_operator_falls_to_float() {
    for case in ["tflite-int8", "tflite-int16", "tflite-16x8-activations"].map(case) {
        let warnings = case.sandbox.run("build model.tflite -o image.bin").stderr;
        assert!(!warnings.contains("may differ"), "{warnings}");
    }
}

#[test]
fn pausing_between_any_two_units_changes_no_output() {
    for case in cases_in(CASES) {
        case.sandbox.run(&format!("build {} -o image.bin", case.source()));
        assert!(check_in_steps(&case.sandbox.read("image.bin"), &case.inputs()) > 20);
    }
}

#[test]
fn damaged_detectors_never_crash() {
    check_damaged(&format!("{CASES}/tflite-detections"), "model.tflite", 16);
    check_damaged(&format!("{CASES}/onnx-detections"), "model.onnx", 24);
}

/// The M3 runs the portable loops, which are the M0's too.
#[test]
fn on_device_cases_give_the_reference_results() {
    for case in cases_in(CASES).filter(|case| !case.source().contains("prototxt")) {
        for board in ["mps2-an385", "mps2-an386", "mps3-an547"] {
            case.sandbox.run(&format!("build {} --board {board} -o image.bin", case.source()));
            case.check_outputs(&format!("image.bin --qemu {board}"));
        }
    }
}
