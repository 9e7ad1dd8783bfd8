//! Caffe's nets, against BVLC Caffe's results.

mod builder;
mod refusals;
mod weights;
mod writing;

use crate::support::{Case, Sandbox, check_cases};

const BUILD: &str = "build model.prototxt -o image.bin";

/// The first line of the nets that the tests write.
const INPUT: &str = r#"layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [1, 2, 4, 4] } } }"#;

fn case(name: &str) -> Case {
    Case::open(&format!("tests/caffe/cases/{name}"))
}

/// A sandbox whose `model.prototxt` has these lines after [`INPUT`].
fn sandbox_with(lines: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("model.prototxt", format!("{INPUT}\n{lines}"));
    sandbox
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

/// The names in one of the lists that `inspect` gives for `image.bin`.
fn names(sandbox: &Sandbox, list: &str) -> Vec<String> {
    let report = sandbox.run("inspect image.bin --json").json();
    let items = report[list].as_array().unwrap().iter();
    items.map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn cases_give_caffes_results() {
    check_cases("tests/caffe/cases");
}

#[test]
fn a_deprecated_form_warns_once_with_its_replacement() {
    for (name, warning) in [
        ("v1_classifier", "`layers` is deprecated; use `layer`"),
        ("v1_classifier", "`input` is deprecated; use a layer of type \"Input\""),
        ("concat_axes", "`concat_dim` is deprecated; use `axis`"),
        ("weights_legacy_dims", "`width` are deprecated; use `shape`"),
    ] {
        let case = case(name);
        let said = case.sandbox.run(&format!("build {} -o image.bin", case.source())).stderr;
        assert_eq!(said.matches(warning).count(), 1, "{name}: {said}");
    }
    let said =
        sandbox_with(r#"layer { name: "a" type: "ReLU" bottom: "data" top: "a" }"#).run(BUILD);
    assert!(!said.stderr.contains("warning"), "{}", said.stderr);
}

#[test]
fn a_prototxt_reads_the_same_however_it_is_saved() {
    let case = case("conv_rect_hw");
    let (sandbox, clean) = (&case.sandbox, text(&case.sandbox, "model.prototxt"));
    let build = format!("build {} -o image.bin", case.source());
    sandbox.run(&build);
    let image = sandbox.read("image.bin");
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        utf16,
        format!("\u{feff}{clean}").into_bytes(),
        [b"# caff\xe8\n", clean.as_bytes()].concat(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', " ").into_bytes(),
        clean.replace(' ', "\t").into_bytes(),
        clean.replace('"', "'").into_bytes(),
    ] {
        sandbox.write("model.prototxt", &saved);
        sandbox.run(&build);
        assert!(sandbox.read("image.bin") == image, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn outputs_are_the_unread_tops_unless_others_are_chosen() {
    let sandbox = sandbox_with(
        r#"layer { name: "first" type: "TanH" bottom: "data" top: "z" }
           layer { name: "second" type: "Sigmoid" bottom: "data" top: "hidden" }
           layer { name: "third" type: "AbsVal" bottom: "hidden" top: "a" }"#,
    );
    sandbox.run(BUILD);
    assert_eq!(names(&sandbox, "outputs"), ["z", "a"]);
    sandbox.run(&format!("{BUILD} --output hidden"));
    assert_eq!(names(&sandbox, "outputs"), ["hidden"]);
    assert_eq!(names(&sandbox, "layers"), ["second"]);
    sandbox.refuses(&format!("{BUILD} --output hiden"), &["did you mean \"hidden\""]);
}

#[test]
fn normalisation_folds_away_and_reshapes_are_free() {
    let layers = case("fork_converter_net").layers();
    let is_kept = |kept: &str| layers.iter().any(|layer| layer.starts_with(kept));
    assert!(!["Mul", "Add", "Sub", "ReLU", "Reshape"].into_iter().any(is_kept), "{layers:?}");

    let sandbox = sandbox_with(
        r#"layer { name: "cut" type: "Slice" bottom: "data" top: "a" top: "b" }
           layer { name: "left" type: "TanH" bottom: "a" top: "left" }
           layer { name: "right" type: "Sigmoid" bottom: "b" top: "right" }
           layer { name: "join" type: "Concat" bottom: "left" bottom: "right" top: "join" }
           layer { name: "drop" type: "Dropout" bottom: "join" top: "join" }
           layer { name: "flat" type: "Flatten" bottom: "join" top: "flat" }"#,
    );
    sandbox.run(BUILD);
    assert_eq!(names(&sandbox, "layers"), ["left", "right"]);
}

#[test]
fn a_data_layers_transformation_is_part_of_the_image() {
    let net = |feed: &str| {
        let sandbox = Sandbox::with_files_of("tests/caffe/cases/trainval_lmdb");
        let data =
            format!(r#"layer {{ name: "feed" type: "Data" top: "data" top: "label" {feed} }}"#);
        let rest = r#"layer { name: "same" type: "Power" bottom: "data" top: "same" }
                      layer { name: "loss" type: "EuclideanLoss" bottom: "same" bottom: "label" top: "loss" }"#;
        sandbox.write("model.prototxt", data + rest);
        sandbox
    };
    let build = format!("{BUILD} --input-shape data=1x2x5x5");
    let sandbox = net("transform_param { mean_value: 1 mean_value: -3 scale: 0.5 mirror: true }");
    sandbox.refuses(BUILD, &["--input-shape data="]);
    sandbox.run(&build);
    sandbox.run("run image.bin --input input.npz -o out.npz");
    let [input, output] = ["input.npz", "out.npz"]
        .map(|name| crate::support::read_npz(&sandbox.path(name))[0].floats());
    let means = [[1.0; 25], [-3.0; 25]].concat();
    let expected: Vec<_> = input.iter().zip(means).map(|(x, mean)| (x - mean) * 0.5).collect();
    assert_eq!(output, expected);

    let said = net("data_param { scale: 0.5 }").run(&build).stderr;
    assert!(said.contains("`scale` has no effect in `data_param`"), "{said}");
    net("transform_param { crop_size: 4 }").refuses(&build, &["4x4", "1x2x5x5"]);

    let sandbox = net(r#"transform_param { mean_file: "/home/data/mean.binaryproto" }"#);
    sandbox.refuses(&build, &["put \"mean.binaryproto\" beside the prototxt"]);
    sandbox.run(&format!("{build} --mean 3"));
}

#[test]
fn a_descriptor_averages_at_most_32_bytes() {
    for name in ["fork_converter_net", "inplace_residual", "v1_classifier"] {
        let case = case(name);
        // With RAM to spare nothing is chained. A layer in a chain has a descriptor for each edge.
        case.sandbox.run(&format!("build {} --ram 1M -o image.bin", case.source()));
        let report = case.sandbox.run("inspect image.bin --json").json();
        let layers = report["layers"].as_array().unwrap();
        let bytes: u64 =
            layers.iter().map(|layer| layer["descriptor_bytes"].as_u64().unwrap()).sum();
        assert!(bytes <= 32 * layers.len() as u64, "{name}: {bytes} in {}", layers.len());
    }
}

#[test]
fn inspect_needs_no_weights() {
    let sandbox = sandbox_with(
        r#"layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
                   convolution_param { num_output: 5 kernel_size: 3 } }"#,
    );
    let conv = sandbox.run("inspect model.prototxt --json").json()["layers"][0].take();
    assert_eq!(conv["shape"].to_string(), "[1,5,2,2]");
    assert_eq!(conv["parameters"], 5 * 2 * 9 + 5);
    assert_eq!(conv["macs"], 5 * 4 * 2 * 9);
    assert_eq!(conv["ram_bytes"], (32 + 20) * 4);
    sandbox.refuses(BUILD, &["\"conv\"", "no weights", "--weights"]);
}
