//! What a refused or slow command tells its user.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::{Sandbox, expect_exit};

fn models() -> Sandbox {
    Sandbox::with_files_of("tests/embedding/c")
}

#[test]
fn only_remedies_that_would_help_are_offered() {
    let sandbox = models();
    let help = |arguments: &str| {
        let said = sandbox.refuses(&format!("build {arguments} --flash 500 -o x.bin"), &[]).stderr;
        said.split_once("help: ").unwrap().1.to_owned()
    };
    assert!(help("floating.tflite").starts_with("make the model int8"));
    let int8 = help("quantised.tflite");
    assert!(
        !int8.contains("int8") && !int8.contains("--cast") && !int8.contains("board"),
        "{int8}"
    );
    assert_eq!(
        help("--tensors floating.npz"),
        "narrow the tensors with --cast, or give a larger --flash\n"
    );

    let layer = |n: usize| {
        format!(
            "layer {{ name: '{n}' type: 'InnerProduct' bottom: '{n}' top: '{0}' \
             inner_product_param {{ num_output: 16 bias_term: false }} }}\n\
             layer {{ name: 'tanh{n}' type: 'TanH' bottom: '{0}' top: '{0}' }}\n",
            n + 1
        )
    };
    let net = String::from_iter((0..12).map(layer));
    sandbox.write("deep.prototxt", format!("input: '0' input_shape {{ dim: 1 dim: 16 }}\n{net}"));
    let header = (0..12).map(|n| {
        let place = [n * 1024, n * 1024 + 1024];
        (
            format!("{n}/0"),
            serde_json::json!({ "dtype": "F32", "shape": [16, 16], "data_offsets": place }),
        )
    });
    let header = serde_json::Value::from_iter(header).to_string();
    let length = (header.len() as u64).to_le_bytes();
    let weights = Vec::from_iter((0..12 * 256).flat_map(|n| (n as f32).sin().to_le_bytes()));
    sandbox.write("w.safetensors", [&length, header.as_bytes(), &weights].concat());
    let binds = String::from_iter((0..12).map(|n| format!(" --bind {n}={n}/0")));
    let deep = help(&format!("deep.prototxt --weights w.safetensors{binds}"));
    assert!(deep.contains("fewer or narrower layers") && !deep.contains("that layer"), "{deep}");
}

#[test]
fn a_wrong_output_lists_the_candidates() {
    let build = "build quantised.tflite --output logits -o x.bin";
    models().refuses(build, &["\"StatefulPartitionedCall_1:0\"]"]);
}

/// The model is a pipe, so the command waits for as long as the test does.
#[test]
fn slow_work_shows_progress_without_a_terminal() {
    let sandbox = Sandbox::new();
    expect_exit(Command::new("mkfifo").arg(sandbox.path("slow.tflite")), 0);
    let mut tool = sandbox.command("inspect slow.tflite").stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(tool.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    tool.kill().unwrap();
    tool.wait().unwrap();
    assert!(line.ends_with(" s so far)"), "{line}");
}
