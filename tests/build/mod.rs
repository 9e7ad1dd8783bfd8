//! `build` and `inspect`, on the demo's network and generated shapes.

mod hints;

use serde_json::Value;

use crate::support::{Sandbox, expect_exit, read_npz};

const NET: &str = "shapes.prototxt --weights shapes.ndict.tar.gz";

/// The demo's network, with examples to calibrate on and others to score.
fn shapes() -> Sandbox {
    let sandbox = Sandbox::with_files_of("host-tools/demo");
    sandbox.run("shapeset --rows 60 --seed 11 -o few.amat");
    sandbox.run("shapeset --rows 100 --seed 12 -o test.amat");
    sandbox
}

fn inspect(sandbox: &Sandbox, file: &str) -> Value {
    sandbox.run(&format!("inspect {file} --json")).json()
}

fn correct(sandbox: &Sandbox, image: &str) -> u64 {
    sandbox.run(&format!("eval {image} --data test.amat --json")).json()["correct"]
        .as_u64()
        .unwrap()
}

fn layer<'r>(report: &'r Value, name: &str) -> &'r Value {
    report["layers"].as_array().unwrap().iter().find(|layer| layer["name"] == name).unwrap()
}

#[test]
fn calibration_gives_int8_and_says_what_it_cost() {
    let sandbox = shapes();
    let build = format!("build {NET} --calibrate few.amat --board microbit -o");
    let summary = sandbox.run(&format!("{build} int8.bin")).stdout;
    for word in ["accuracy", "agreement", "worst layers", "kernels"] {
        assert!(summary.contains(word), "{summary}");
    }
    let last: Vec<_> = summary.lines().rev().take(2).collect();
    assert!(last[1].starts_with("flash") && last[0].starts_with("RAM"), "{summary}");
    assert!(last.iter().all(|line| line.contains("microbit")), "{summary}");
    assert!(correct(&sandbox, "int8.bin") >= 97);

    let report = inspect(&sandbox, "int8.bin");
    assert_eq!(layer(&report, "conv2")["dtype"], "i8");
    assert_eq!([&report["inputs"][0]["dtype"], &report["outputs"][0]["dtype"]], ["f32", "f32"]);

    sandbox.run(&format!("{build} again.bin"));
    assert_eq!(sandbox.read("int8.bin"), sandbox.read("again.bin"));
}

#[test]
fn ports_take_other_types() {
    let sandbox = shapes();
    for (flags, input, output) in [
        ("--calibrate few.amat --input-type u8 --output-type i8", "u8", "i8"),
        ("--calibrate few.amat --input-type i8 --output-type i16", "i8", "i16"),
        ("--calibrate few.amat --input-type u8 --scale 0.00392 --output-type u8", "u8", "u8"),
        ("--input-type i8 --mean -128 --scale 0.00392", "i8", "f32"),
    ] {
        sandbox.run(&format!("build {NET} {flags} -o image.bin"));
        let report = inspect(&sandbox, "image.bin");
        assert_eq!(
            [&report["inputs"][0]["dtype"], &report["outputs"][0]["dtype"]],
            [input, output]
        );
        assert_eq!(report["outputs"][0]["scale"].is_number(), output != "f32");
        assert!(correct(&sandbox, "image.bin") >= 97, "{flags}");
    }
    sandbox.refuses(&format!("build {NET} --output-type i8 -o no.bin"), &["scores", "--calibrate"]);
}

#[test]
fn the_image_computes_its_own_mean_and_scale() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "net.prototxt",
        r#"input: "x" input_shape { dim: 1 dim: 3 dim: 1 dim: 2 }
           layer { name: "y" type: "AbsVal" bottom: "x" top: "y" }"#,
    );
    sandbox.write("x.ppm", b"P6 2 1 255\n\x00\x0a\x14\xff\x64\x32");
    sandbox.run("build net.prototxt --input-type u8 --mean 1,2,4 --scale 2,-1,0.5 -o net.bin");
    sandbox.run("run net.bin --input x.ppm -o y.npz");
    assert_eq!(read_npz(&sandbox.path("y.npz"))[0].floats(), [2.0, 508.0, 8.0, 98.0, 8.0, 23.0]);
    sandbox.refuses(
        "build net.prototxt --mean 1,2,3,4 -o no.bin",
        &["net.prototxt", "mean", "each channel"],
    );
}

#[test]
fn a_layer_can_stay_in_float() {
    let sandbox = shapes();
    let build = format!("build {NET} --calibrate few.amat -o mixed.bin --keep-float");
    assert!(sandbox.run(&format!("{build} conv3")).stdout.contains("in float  conv3"));
    let report = inspect(&sandbox, "mixed.bin");
    assert_eq!(
        ["conv2", "conv3", "conv4"].map(|name| &layer(&report, name)["dtype"]),
        ["i8", "f32", "i8"]
    );
    assert!(correct(&sandbox, "mixed.bin") >= 97);
    sandbox.refuses(&format!("{build} cnov3"), &["cnov3", "did you mean \"conv3\""]);
}

#[test]
fn what_does_not_fit_is_refused_with_the_layer_at_fault() {
    let sandbox = shapes();
    sandbox.refuses(
        &format!("build {NET} --input-shape pixels=1x1x96x96 --board microbit -o big.bin"),
        &["bytes of RAM", "conv2", "microbit has", "--calibrate"],
    );
    sandbox.write(
        "tiny.toml",
        r#"core = "cortex-m0"
           [memory]
           program = { address = 0, size = "32 KiB" }
           image = { address = 0x8000, size = "16 KiB" }
           ram = { address = 0x20000000, size = "8 KiB" }
           arena = { address = 0x20002000, size = "64 KiB" }"#,
    );
    sandbox.refuses(
        &format!("build {NET} --board tiny.toml -o big.bin"),
        &["bytes of flash", "tiny has 16,384", "conv4"],
    );
    assert!(!sandbox.path("big.bin").exists());
}

#[test]
fn inspect_lists_a_models_layers() {
    let sandbox = Sandbox::with_files_of("host-tools/demo");
    let conv2 = layer(&inspect(&sandbox, NET), "conv2").clone();
    assert_eq!(conv2["shape"], serde_json::json!([1, 16, 8, 8]));
    assert_eq!(conv2["parameters"], 16 * 8 * 9 + 16);
    assert_eq!(conv2["macs"], 16 * 8 * 9 * 64);
    assert_eq!(conv2["ram_bytes"], 4 * (8 * 256 + 16 * 64));
    assert!(sandbox.run(&format!("inspect {NET}")).stdout.contains("73,728"));
}

#[test]
fn wrong_usage_exits_with_two() {
    let sandbox = Sandbox::new();
    for arguments in [
        "build -o image.bin",
        "build net.onnx --board microbit --core cortex-m4 -o image.bin",
        "build net.onnx --keep-float conv1 -o image.bin",
        "build net.onnx --input-type f64 -o image.bin",
    ] {
        expect_exit(&mut sandbox.command(arguments), 2);
    }
}
