//! `convert` to Caffe. `check_with_caffe.py` gives the same files to Caffe itself.

use super::{case, names, sandbox_with, text};
use crate::support::{Case, cases_in};

const BUILD: &str = "build net.prototxt --weights net.caffemodel -o image.bin";

/// What only forks of Caffe can read.
const FOREIGN: [&str; 6] =
    ["\"Interp\"", "\"Permute\"", "\"ReLU6\"", "Depthwise\"", "ceil_mode", "round_mode"];

fn convert(case: &Case) -> String {
    format!("convert {} -o net.prototxt", case.source())
}

fn survives(case: &Case) {
    case.sandbox.run(&convert(case));
    let prototxt = text(&case.sandbox, "net.prototxt");
    assert!(!FOREIGN.iter().any(|word| prototxt.contains(word)), "{prototxt}");
    let said = case.sandbox.run(BUILD).stderr;
    assert!(!said.contains("deprecated"), "{said}");
    case.check_outputs("image.bin");
}

#[test]
fn every_net_survives_being_written_and_read() {
    let cases = cases_in("tests/caffe/cases");
    cases.filter(|case| case.facts["expect"] == "match").for_each(|case| survives(&case));
}

#[test]
fn pytorch_and_keras_models_become_caffe() {
    for folder in [
        "onnx/cases/tf2onnx-dscnn-same-padding",
        "onnx/cases/torch-dynamo-attention",
        "onnx/cases/torch-dynamo-mobilenetv3-se",
        "onnx/cases/torch-dynamo-two-inputs-two-outputs",
        "onnx/cases/torch-legacy-kws-conv1d",
        "onnx/cases/torch-legacy-lenet-view",
        "onnx/cases/torch-legacy-pools",
        "onnx/cases/torch-legacy-resnet-block-bn",
        "onnx/cases/torch-legacy-unet",
        "onnx/cases/torch-legacy-upsampling",
        "tflite/cases/float32-classifier",
        "tflite/cases/float32-decoder",
    ] {
        survives(&Case::open(&format!("tests/{folder}")));
    }
}

#[test]
fn what_caffe_cannot_express_is_refused_by_name() {
    for (folder, word) in
        [("onnx/cases/torch-legacy-gru", "GRU"), ("tflite/cases/depthwise", "int8")]
    {
        let case = Case::open(&format!("tests/{folder}"));
        case.sandbox.write("net.caffemodel", "earlier");
        case.sandbox.refuses(&convert(&case), &[word]);
        assert!(!case.sandbox.path("net.prototxt").exists());
        assert_eq!(case.sandbox.read("net.caffemodel"), b"earlier");
    }
}

#[test]
fn a_plain_net_keeps_its_layers() {
    let case = case("bn_scale_factor");
    case.sandbox.run(&convert(&case));
    let prototxt = text(&case.sandbox, "net.prototxt");
    for name in ["convol_a", "relu_a"] {
        assert!(prototxt.contains(&format!("name: \"{name}\"")), "{prototxt}");
    }
}

#[test]
fn names_stay_text() {
    let sandbox =
        sandbox_with(r#"layer { name: "a\"} #\n" type: "TanH" bottom: "data" top: "caffè\\'" }"#);
    sandbox.run("convert model.prototxt -o net.prototxt");
    sandbox.run(BUILD);
    assert_eq!(names(&sandbox, "layers"), ["a\"} #\n"]);
    assert_eq!(names(&sandbox, "outputs"), ["caffè\\'"]);
}
