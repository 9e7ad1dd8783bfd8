use serde_json::json;

use super::{arrays, header, lists, npz};
use crate::support::Sandbox;

#[test]
fn inspect_measures_each_tensor() {
    let sandbox = Sandbox::new();
    let mut tensors = lists([("w", &[3.0, -4.0]), ("diverged", &[f64::NAN, 0.123456789])]);
    tensors.insert("step".into(), (header("<u8", ""), vec![0xff; 8]));
    sandbox.write("in.npz", npz(&tensors));

    let printed = sandbox.run("inspect in.npz");
    assert_eq!(printed.stderr, "warning: tensor \"diverged\" holds NaN: 1 of 2\n");
    let rows: Vec<Vec<_>> =
        printed.stdout.lines().map(|l| l.split_whitespace().collect()).collect();
    assert!(rows.contains(&vec!["diverged", "f64", "2", "16", "0.12346", "0.12346", "NaN"]));
    assert!(rows.contains(&vec!["total", "40"]));

    sandbox.run("convert in.npz -o image.bin");
    for file in ["in.npz", "image.bin"] {
        let report = sandbox.run(&format!("inspect {file} --json")).json();
        assert_eq!(report["tensors"][1]["max"], u64::MAX);
        assert_eq!(
            report["tensors"][2],
            json!({
                "name": "w", "dtype": "f64", "shape": [2], "bytes": 16,
                "min": -4.0, "max": 3.0, "norm": 5.0, "nans": 0, "infinities": 0
            })
        );
    }
}

#[test]
fn build_merges_files_under_their_prefixes() {
    let sandbox = Sandbox::new();
    sandbox.write("v.npz", npz(&lists([("w0", &[1.0])])));
    sandbox.write("lr=0.1.npz", npz(&lists([("w0", &[2.0])])));
    sandbox.run("build --tensors v/=v.npz --tensors lr=0.1.npz --tensors u=lr=0.1.npz -o any.name");
    sandbox.run("convert any.name -o out.npz");
    let expected = lists([("v/w0", &[1.0]), ("w0", &[2.0]), ("uw0", &[2.0])]);
    assert_eq!(arrays(&sandbox.read("out.npz")), expected);

    let collision = "build --tensors v.npz --tensors lr=0.1.npz -o image.bin";
    sandbox.refuses(collision, &["\"w0\"", "v.npz", "lr=0.1.npz", "prefix"]);
}

#[test]
fn a_cast_rounds_and_never_overflows() {
    let sandbox = Sandbox::new();
    sandbox.write("in.npz", npz(&lists([("w", &[0.1, 70000.0])])));
    sandbox.run("build --tensors in.npz --cast f32 -o image.bin");
    sandbox.run("convert image.bin -o out.npz");
    let expected = [0.1f32, 70000.0].map(f32::to_le_bytes).concat();
    assert_eq!(arrays(&sandbox.read("out.npz"))["w"], (header("<f4", "2,"), expected));

    for narrow in ["f16", "i16"] {
        let build = format!("build --tensors in.npz --cast {narrow} -o image.bin");
        sandbox.refuses(&build, &["in.npz", "\"w\"", "70000", narrow]);
    }
    let truncated = sandbox.run("build --tensors in.npz --cast i32 -o image.bin");
    assert!(truncated.stderr.contains("--cast changes tensor \"w\""), "{}", truncated.stderr);
}
