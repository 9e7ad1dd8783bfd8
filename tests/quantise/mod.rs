//! Calibrated models and integer arithmetic, against ONNX Runtime's float and integer results.

use serde_json::Value;

use crate::support::{Case, cases_in, check_cases};

const CASES: &str = "tests/quantise/cases";

fn case(name: &str) -> Case {
    Case::open(&format!("{CASES}/{name}"))
}

/// What `build` prints, and what `inspect` says of the image.
fn built(case: &Case, flags: &str) -> (String, Value) {
    let summary = case.sandbox.run(&format!("build {} {flags} -o image.bin", case.source())).stdout;
    (summary, case.sandbox.run("inspect image.bin --json").json())
}

/// The names of the layers that multiply in this type.
fn multiplying_in<'r>(dtype: &str, report: &'r Value) -> Vec<&'r str> {
    let layers = report["layers"].as_array().unwrap().iter();
    let typed = layers.filter(|layer| layer["dtype"] == dtype && layer["macs"] != 0);
    typed.map(|layer| layer["name"].as_str().unwrap()).collect()
}

fn in_float(report: &Value) -> Vec<&str> {
    multiplying_in("f32", report)
}

#[test]
fn cases_give_the_reference_results() {
    check_cases(CASES);
}

#[test]
fn on_device_cases_give_them_on_a_device_too() {
    for case in cases_in(CASES) {
        built(&case, "--board mps2-an386");
        case.check_outputs("image.bin --qemu mps2-an386");
    }
}

#[test]
fn a_last_layer_stays_int8_and_gives_floats() {
    for (name, kernel) in [
        ("regression-beyond-calibration", "INNER_PRODUCT_I8_TO_F32"),
        ("last-convolution", "CONVOLUTION_I8_TO_F32"),
        ("last-depthwise", "CONVOLUTION_I8_TO_F32"),
        ("last-deconvolution", "DECONVOLUTION_I8_TO_F32"),
        ("mean-of-a-large-map", "REDUCE_I8_TO_F32"),
    ] {
        let case = case(name);
        let (_, report) = built(&case, "--max-loss 100");
        assert!(report["kernels"].as_array().unwrap().contains(&kernel.into()), "{report}");
        assert_eq!(in_float(&report), [""; 0]);
        case.check_outputs("image.bin");
    }
}

#[test]
fn only_the_layer_at_fault_is_widened() {
    for name in ["widened", "widened-for-the-second-output"] {
        let (summary, report) = built(&case(name), "");
        assert_eq!(in_float(&report), ["third"], "{summary}");
        assert_eq!(multiplying_in("i16", &report), [""; 0], "{summary}");
        for words in ["widened       third to float", "in \"y\"", "flash from", "RAM from"] {
            assert!(summary.contains(words), "{summary}");
        }
    }
}

#[test]
fn int16_is_tried_before_float() {
    let (summary, report) = built(&case("widened-to-int16"), "");
    assert!(summary.contains("widened       third to int16: int8 lost"), "{summary}");
    // The layer before gives it its 16 bits.
    assert_eq!(multiplying_in("i16", &report), ["second", "third"], "{summary}");
    assert_eq!(in_float(&report), [""; 0]);
}

#[test]
fn precision_int16_leaves_nothing_in_int8() {
    for case in cases_in(CASES).filter(|case| case.source().contains("--calibrate")) {
        let (summary, report) = built(&case, "--precision int16");
        assert!(summary.starts_with("int16 against float"), "{summary}");
        assert_eq!(multiplying_in("i8", &report), [""; 0], "{summary}");
        assert_ne!(multiplying_in("i16", &report), [""; 0], "{summary}");
        // That case is exact only on int8's own grid.
        if case.facts["atol"] != 0 {
            case.check_outputs("image.bin");
        }
    }
}

#[test]
fn max_loss_moves_the_bound() {
    let case = case("widened-for-the-second-output");
    assert_eq!(in_float(&built(&case, "--max-loss 100").1), [""; 0]);
    assert!(in_float(&built(&case, "--max-loss 0.01").1).contains(&"fourth"));
}

#[test]
fn a_widened_model_that_does_not_fit_is_refused_with_the_choices() {
    let case = case("widened");
    let room = built(&case, "--max-loss 100").1["image_bytes"].as_u64().unwrap();
    let board = format!(
        r#"core = "cortex-m0"
           [memory]
           program = {{ address = 0, size = "32 KiB" }}
           image = {{ address = 0x8000, size = {room} }}
           ram = {{ address = 0x20000000, size = "8 KiB" }}
           arena = {{ address = 0x20002000, size = "8 KiB" }}"#
    );
    case.sandbox.write("tight.toml", board);
    built(&case, "--board tight.toml --max-loss 100");
    let build = format!("build {} --board tight.toml -o no.bin", case.source());
    case.sandbox.refuses(&build, &["bytes of flash", "third", "--max-loss", "larger board"]);
    assert!(!case.sandbox.path("no.bin").exists());
}

#[test]
fn labels_take_another_type_only_where_they_fit() {
    let case = case("label-codes");
    for (asked, label) in [("u8", "i64"), ("i16", "i16")] {
        let outputs = &built(&case, &format!("--output-type {asked}")).1["outputs"];
        assert_eq!([&outputs[0]["dtype"], &outputs[1]["dtype"]], [label, asked]);
        assert!(outputs[0]["scale"].is_null());
    }
}
