//! Narrow weights and classical models. Their cases are among those of TFLite and ONNX, which check
//! the results on the host.

use std::collections::BTreeSet;

use crate::support::{Case, check_damaged, check_in_steps};

fn case(name: &str) -> Case {
    let (format, name) = name.split_once('/').unwrap();
    Case::open(&format!("tests/{format}/cases/{name}"))
}

/// What `inspect` says of the case's image.
fn built(case: &Case, flags: &str) -> serde_json::Value {
    case.sandbox.run(&format!("build {} {flags} -o image.bin", case.source()));
    case.sandbox.run("inspect image.bin --json").json()
}

#[test]
fn weights_stay_as_narrow_as_their_model_has_them() {
    let cases = [
        ("tflite/uint8-layers", "CONVOLUTION_I8_ASYMMETRIC DEPTHWISE_TRIPLES_ASYMMETRIC"),
        ("tflite/int4-layers", "CONVOLUTION_I4 DEPTHWISE_TRIPLES_I4 INNER_PRODUCT_I4"),
        ("tflite/hybrid-layers", "CONVOLUTION_HYBRID DEPTHWISE_HYBRID INNER_PRODUCT_HYBRID"),
        ("tflite/hybrid-int4-layers", "CONVOLUTION_HYBRID_I4 INNER_PRODUCT_HYBRID_I4"),
        ("tflite/qat-unoptimised", "CONVOLUTION_HYBRID DEPTHWISE_HYBRID INNER_PRODUCT_HYBRID"),
        ("onnx/ort-dynamic-convolutions", "CONVOLUTION_HYBRID INNER_PRODUCT_HYBRID"),
        ("onnx/ort-dynamic-sequence", "GATHER_8 RNN_HYBRID INNER_PRODUCT_HYBRID"),
        ("onnx/ort-qdq-int4", "CONVOLUTION_I4 INNER_PRODUCT_I4"),
    ];
    for (name, expected) in cases {
        let report = built(&case(name), "");
        let layers = report["layers"].as_array().unwrap().iter();
        let kernels: BTreeSet<_> = layers.map(|layer| layer["kernel"].as_str().unwrap()).collect();
        assert!(expected.split(' ').all(|kernel| kernels.contains(kernel)), "{name}: {kernels:?}");
    }
}

#[test]
fn an_image_with_embeddings_is_smaller_than_its_model() {
    for name in ["tflite/int4-layers", "tflite/hybrid-layers", "tflite/hybrid-int4-layers"] {
        let case = case(name);
        built(&case, "");
        let [image, model] = ["image.bin", "model.tflite"].map(|it| case.sandbox.read(it).len());
        assert!(image < model, "{name}: {image} bytes for {model}");
    }
}

#[test]
fn text_labels_name_the_classes_unless_a_file_does() {
    let case = case("onnx/sklearn-forest-text-labels");
    assert_eq!(built(&case, "")["classes"].to_string(), r#"["caffè","idle","run","walk"]"#);
    case.sandbox.write("names.txt", "a\nb\nc\nd\n");
    assert_eq!(built(&case, "--labels names.txt")["classes"].to_string(), r#"["a","b","c","d"]"#);
}

#[test]
fn trees_and_machines_pause_between_any_two_units() {
    for name in ["onnx/trees-every-mode", "onnx/sklearn-svm-probabilities"] {
        let case = case(name);
        built(&case, "--input-shape X=3x5");
        let steps = check_in_steps(&case.sandbox.read("image.bin"), &case.inputs());
        assert!(steps > 3 * 20, "{name} took {steps} steps");
    }
}

#[test]
fn damaged_sparse_and_classical_models_never_crash() {
    check_damaged("tests/tflite/cases/sparse-float", "model.tflite", 40);
    for name in ["trees-opset-5", "xgboost-binary", "sklearn-svm-poly-binary"] {
        check_damaged(&format!("tests/onnx/cases/{name}"), "model.onnx", 40);
    }
}

#[test]
fn on_device_narrow_weights_and_classical_models_give_their_results() {
    let names = [
        "tflite/uint8-layers",
        "tflite/int4-layers",
        "tflite/hybrid-int4-layers",
        "onnx/trees-every-mode",
        "onnx/sklearn-svm-probabilities",
    ];
    for case in names.map(case) {
        for board in ["mps2-an385", "mps2-an386", "mps3-an547"] {
            built(&case, &format!("--board {board}"));
            case.check_outputs(&format!("image.bin --qemu {board}"));
        }
    }
}
