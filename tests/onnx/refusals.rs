//! Models that cannot be read, and files that are damaged or claim too much.

use std::fs;

use super::writer::{
    Message, external, floats, function, input, model, model_in_opset, node, typed_input,
};
use super::{BUILD, sandbox_with};
use crate::support::{Sandbox, check_damaged};

const I8: i64 = 3;
const I32: i64 = 6;
const I64: i64 = 7;
const F64: i64 = 11;

fn refuses(model: Message, words: &[&str]) {
    let sandbox = sandbox_with(model);
    assert!(sandbox.refuses(BUILD, words).stderr.contains("model.onnx"));
    assert!(!sandbox.path("image.bin").exists());
}

fn adding(stored: Message) -> Message {
    model(&[input("x", "1 2")], &[stored], &[node("Add", "x w", "y")])
}

#[test]
fn every_unsupported_operator_is_named_with_its_nodes() {
    let nodes = [
        node("Relu", "x", "a"),
        node("NonZero", "a", "b"),
        node("Det", "b", "c"),
        node("NonZero", "c", "d"),
        node("Relu", "d", "y").with(7, "com.example"),
    ];
    let sandbox = sandbox_with(model(&[input("x", "1 2")], &[], &nodes));
    let words = [r#"NonZero, in "makes_b", "makes_d""#, r#"Det, in "makes_c""#, "com.example.Relu"];
    sandbox.refuses(BUILD, &words);
    sandbox.run(&format!("{BUILD} --output a"));
}

#[test]
fn an_unknown_attribute_is_not_passed_over() {
    let relu = node("Relu", "x", "y").integer_attribute("ceiling", 6);
    refuses(model(&[input("x", "1 2")], &[], &[relu]), &["makes_y", "ceiling"]);
}

#[test]
fn a_shape_cannot_depend_on_the_data() {
    let inputs = [input("x", "1 2"), typed_input("shape", I64, "2")];
    refuses(model(&inputs, &[], &[node("Reshape", "x shape", "y")]), &["makes_y", "constants"]);
}

#[test]
fn operands_have_the_types_that_the_schema_allows() {
    let inputs = [input("x", "2 2"), typed_input("n", I32, "2 2"), typed_input("d", F64, "2 2")];
    let cast = |to| node("Cast", "x", "c").integer_attribute("to", to);
    for (nodes, words) in [
        (vec![node("Sigmoid", "n", "y")], &["Sigmoid", r#""n" is i32"#, "f16, f32, f64"][..]),
        (vec![cast(I8), node("MatMul", "c c", "y")], &["MatMul", "i8", "DequantizeLinear"]),
        (vec![node("Gather", "x x", "y")], &["only i32, i64"]),
        (vec![node("Where", "x x x", "y")], &["only bool"]),
        (vec![node("Less", "x x", "b"), node("Add", "b b", "y")], &[r#""b" is bool"#]),
        (vec![node("Add", "x d", "y")], &["one type", "f32 and f64"]),
        (vec![node("Max", "x x n", "y")], &["one type", "f32 and i32"]),
        (vec![node("Shape", "x", "s"), node("Mul", "s n", "y")], &["i64 and i32"]),
    ] {
        refuses(model(&inputs, &[], &nodes), &[words, &["makes_y"]].concat());
    }
    let relu = |opset| model_in_opset(opset, &inputs, &[], &[node("Relu", "n", "y")]);
    refuses(relu(13), &["opset 14 or later"]);
    sandbox_with(relu(14)).run(BUILD);
    sandbox_with(model(&inputs, &[], &[cast(F64), node("Add", "c d", "y")])).run(BUILD);
}

#[test]
fn a_window_needs_its_size() {
    let pool = node("MaxPool", "x", "y");
    refuses(model(&[input("x", "1 1 4 4")], &[], &[pool]), &["kernel_shape is missing"]);
}

#[test]
fn a_model_needs_an_input_and_an_output() {
    let constant = node("Constant", "", "y").integer_attribute("value_int", 1);
    refuses(model(&[], &[], &[constant]), &["no inputs"]);
    let graph = Message::default().with(1, node("Relu", "x", "y")).with(11, input("x", "2"));
    let opset = Message::default().number(2, 17);
    refuses(Message::default().with(7, graph).with(8, opset), &["no outputs", "--output"]);
}

#[test]
fn claimed_sizes_are_checked() {
    refuses(adding(floats("w", 1 << 40)), &["\"w\"", "at most"]);
    refuses(adding(floats("w", 1 << 27)), &["\"w\"", "bytes"]);
    let shape = Message::default().number(1, 1).number(2, 7).number(7, 1 << 27).with(8, "shape");
    let nodes = [node("ConstantOfShape", "shape", "w"), node("Add", "x w", "y")];
    refuses(model(&[input("x", "1")], &[shape], &nodes), &["makes_w", "too large"]);
}

#[test]
fn functions_cannot_multiply_without_end() {
    let calling = |name: &str| model(&[input("x", "2")], &[], &[node(name, "x", "y")]);
    refuses(calling("F").with(25, function("F", &[node("F", "x", "y")])), &["nested"]);
    let doubling = (0..40).map(|level| {
        let next = format!("F{}", level + 1);
        function(&format!("F{level}"), &[node(&next, "x", "half"), node(&next, "half", "y")])
    });
    refuses(calling("F0").with_all(25, doubling), &["functions", "inline"]);
}

#[test]
fn external_data_stays_inside_the_folder() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("net/data")).unwrap();
    for name in ["outside.bin", "net/data/inside.bin"] {
        sandbox.write(name, [0; 8]);
    }
    let absolute = sandbox.path("outside.bin").display().to_string();
    let mut locations = vec!["../outside.bin", "data/../../outside.bin", &absolute, "data"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&absolute, sandbox.path("net/link.bin")).unwrap();
        locations.push("link.bin");
    }
    let build = "build net/model.onnx -o image.bin";
    for location in locations {
        sandbox.write("net/model.onnx", adding(external("w", 2, location)));
        sandbox.refuses(build, &[location, "not a file inside the model's folder"]);
    }
    sandbox.write("net/model.onnx", adding(external("w", 1 << 27, "data/inside.bin")));
    sandbox.refuses(build, &["inside.bin", "has 8 bytes"]);
    sandbox.write("net/model.onnx", adding(external("w", 2, "data/inside.bin")));
    sandbox.run(build);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let sandbox = Sandbox::new();
    for (contents, word) in [
        (&b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"[..], "git lfs"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"", "not an ONNX model"),
    ] {
        sandbox.write("model.onnx", contents);
        sandbox.refuses(BUILD, &[word]);
    }
}

#[test]
fn damaged_models_never_crash() {
    for case in ["nhwc-same-upper", "torch-legacy-lstm", "ort-qdq-int8-per-channel"] {
        check_damaged(&format!("tests/onnx/cases/{case}"), "model.onnx", 40);
    }
}
