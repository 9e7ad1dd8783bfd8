//! ONNX models, against ONNX Runtime's results.

mod edges;
mod refusals;
mod writer;

use zerocopy::IntoBytes;

use self::writer::{Message, function, input, model, node};
use crate::support::{Case, Sandbox, check_cases, expect_exit, repository};

const BUILD: &str = "build model.onnx -o image.bin";

fn sandbox_with(model: Message) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("model.onnx", model);
    sandbox
}

fn layers_of(case: &str) -> Vec<String> {
    Case::open(&format!("tests/onnx/cases/{case}")).layers()
}

/// What `inspect` says of an image built with these flags.
fn built(sandbox: &Sandbox, flags: &str) -> serde_json::Value {
    sandbox.run(&format!("{BUILD} {flags}"));
    sandbox.run("inspect image.bin --json").json()
}

#[test]
fn cases_give_the_reference_results() {
    check_cases("tests/onnx/cases");
}

#[test]
fn transposes_round_channel_last_layers_cancel() {
    for case in ["nhwc-same-upper", "tf2onnx-cnn-nhwc-flatten", "torch-dynamo-imu-external-data"] {
        let layers = layers_of(case);
        assert!(!layers.iter().any(|layer| layer.starts_with("Permute")), "{case}: {layers:?}");
    }
}

#[test]
fn quantised_models_have_floats_only_at_their_ends() {
    for case in ["qdq-int8-per-channel", "qdq-uint8-batch-norm", "qdq-float-weights", "qoperator"] {
        let layers = layers_of(&format!("ort-{case}"));
        let floats: Vec<_> = layers.iter().filter(|layer| !layer.ends_with(" i8")).collect();
        assert_eq!(floats, ["Convert f32"], "{case}: {layers:?}");
    }
}

#[test]
fn open_lengths_come_from_flags_and_a_batch_is_one() {
    let inputs = [input("x", "time batch 3"), input("z", "1 batch 3")];
    let sandbox = sandbox_with(model(&inputs, &[], &[node("Add", "x z", "y")]));
    sandbox.refuses(BUILD, &["axis 0", "--input-shape x=Nx1x3"]);
    let report = built(&sandbox, "--input-shape x=5x2x3");
    assert_eq!(report["inputs"][1]["shape"].to_string(), "[1,2,3]");
    sandbox.refuses(&format!("{BUILD} --input-shape x=5x3"), &["\"x\"", "3 axes"]);
    sandbox.refuses(&format!("{BUILD} --input-shape w=5x3"), &["\"w\"", "the inputs are"]);

    sandbox.write("model.onnx", model(&[input("x", "n 3 width")], &[], &[node("Relu", "x", "y")]));
    sandbox.refuses(BUILD, &["axis 2", "--input-shape x=1x3xN"]);
}

#[test]
fn any_tensor_can_be_an_output() {
    let nodes = [node("Relu", "x", "features"), node("Softmax", "features", "y")];
    let sandbox = sandbox_with(model(&[input("x", "1 4")], &[], &nodes));
    let report = built(&sandbox, "--output features");
    assert_eq!(report["outputs"][0]["name"], "features");
    assert_eq!(report["layers"].as_array().unwrap().len(), 1);
    sandbox.refuses(&format!("{BUILD} --output feature"), &["did you mean \"features\""]);
}

#[test]
fn each_call_of_a_function_has_its_own_tensors() {
    let gate = function("Gate", &[node("Sigmoid", "x", "share"), node("Mul", "x share", "y")]);
    let nodes = [node("Gate", "x", "share"), node("Gate", "share", "y")];
    let report = built(&sandbox_with(model(&[input("x", "4")], &[], &nodes).with(25, gate)), "");
    let operators = report["layers"].as_array().unwrap().iter().map(|layer| &layer["op"]);
    assert_eq!(operators.collect::<Vec<_>>(), ["Sigmoid", "Mul", "Sigmoid", "Mul"]);
}

#[test]
fn a_model_can_have_thousands_of_nodes() {
    let link = |index: usize| node("Tanh", &format!("t{index}"), &format!("t{}", index + 1));
    let nodes: Vec<_> = (0..4999).map(link).chain([node("Tanh", "t4999", "y")]).collect();
    let report = built(&sandbox_with(model(&[input("t0", "4")], &[], &nodes)), "");
    assert_eq!(report["layers"].as_array().unwrap().len(), 5000);
}

#[test]
fn a_build_needs_three_times_its_model_in_memory_and_six_to_calibrate() {
    const SIDE: usize = 3000;
    // What the command takes for its code, its stacks and small allocations.
    const BASE_KIB: usize = 135_000;
    let matrix = Message::default().number(1, SIDE as i64).number(1, SIDE as i64).number(2, 1);
    let weights: Vec<_> = (0..SIDE * SIDE).map(|index| (index % 251) as f32 - 125.0).collect();
    let matrix = matrix.with(8, "w").with(9, weights.as_bytes());
    let x = input("x", &format!("1 {SIDE}"));
    let sandbox = sandbox_with(model(&[x], &[matrix], &[node("MatMul", "x w", "y")]));
    sandbox.write("x.amat", format!("#sizes: {SIDE} 0 0\n{}\n", "1 2 3 ".repeat(SIDE / 3)));
    let within = |kib: usize, flags: &str| {
        // glibc would reserve 64 MiB of addresses for each thread, if they were free just then.
        let setup = format!("export MALLOC_ARENA_MAX=1; ulimit -v {kib}");
        sandbox.command_after(&setup, &format!("{BUILD} {flags}"))
    };
    let model_kib = weights.as_bytes().len() / 1024;
    expect_exit(&mut within(BASE_KIB + 3 * model_kib, ""), 0);
    expect_exit(&mut within(BASE_KIB + 6 * model_kib, "--calibrate x.amat"), 0);
    let refusal = expect_exit(&mut within(BASE_KIB, ""), 1).stderr;
    assert!(refusal.contains("model.onnx") && refusal.contains("bytes of memory"), "{refusal}");
}

#[test]
fn a_cut_that_passes_the_end_goes_on_into_the_padding() {
    let list = |name: &str, values: &[i64]| {
        let list = Message::default().number(1, values.len() as i64).number(2, 7);
        list.with(8, name).with(9, values.as_bytes())
    };
    let stored = [list("ids", &[1, 2, 3]), list("pads", &[-4, 3])];
    let nodes = [node("Pad", "ids pads", "y")];
    let report = built(&sandbox_with(model(&[input("x", "1")], &stored, &nodes)), "");
    assert_eq!(report["outputs"][0]["shape"].to_string(), "[2]");
}

#[test]
fn the_table_of_operators_is_current() {
    let page = std::fs::read_to_string(repository().join("docs/operators.md")).unwrap();
    let table = Sandbox::new().run("operators").stdout;
    assert!(page.ends_with(&table), "end docs/operators.md with what `tazzina operators` prints");
}
