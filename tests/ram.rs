//! RAM and flash budgets, several regions, and channels-last ports.

use serde_json::Value;

use crate::support::{Case, Sandbox, cases_in, read_npz, repository};

const UNET: &str = "tests/onnx/cases/torch-legacy-unet";
const SHAPES: &str = "shapes.prototxt --weights shapes.ndict.tar.gz";

fn inspect(sandbox: &Sandbox, image: &str) -> Value {
    sandbox.run(&format!("inspect {image} --json")).json()
}

/// Builds `image.bin`, and gives its arena's bytes.
fn arena_with(case: &Case, flags: &str) -> u64 {
    case.sandbox.run(&format!("build {} {flags} -o image.bin", case.source()));
    inspect(&case.sandbox, "image.bin")["arena_bytes"].as_u64().unwrap()
}

fn layer_names(report: &Value) -> Vec<&Value> {
    report["layers"].as_array().unwrap().iter().map(|layer| &layer["name"]).collect()
}

#[test]
fn the_least_ram_gives_the_oracles_answers() {
    let cases = ["tests/tflite/cases", "tests/onnx/cases"].into_iter().flat_map(cases_in);
    let mut smaller = 0;
    for case in cases.filter(|case| case.facts["expect"] != "refuse") {
        let (usual, least) = (arena_with(&case, ""), arena_with(&case, "--ram min"));
        case.check_outputs("image.bin");
        assert!(least <= usual, "{least} bytes, against {usual} with no budget");
        smaller += usize::from(least < usual);
    }
    assert!(smaller >= 15, "{smaller}");
}

#[test]
fn a_budget_is_met_or_refused_with_the_least_that_can_be() {
    let case = Case::open(UNET);
    let (usual, least) = (arena_with(&case, ""), arena_with(&case, "--ram min"));
    assert!(least < usual * 3 / 4, "{least} of {usual}");
    for budget in [least, least.midpoint(usual), usual] {
        assert!(arena_with(&case, &format!("--ram {budget}")) <= budget);
        case.check_outputs("image.bin");
    }
    let kibibytes = usual / 1024;
    assert!(arena_with(&case, &format!("--ram {kibibytes}K")) <= kibibytes * 1024);

    let words = ["model.onnx", "at its peak in layer", &format!("give --ram {least} or more")];
    case.sandbox.refuses(&format!("build model.onnx --ram {} -o no.bin", least - 1), &words);
    case.sandbox.refuses("build model.onnx --flash 1K -o no.bin", &["--flash gives 1,024"]);
    assert!(!case.sandbox.path("no.bin").exists());
}

#[test]
fn a_chain_keeps_its_layers_and_the_report_plots_the_budgets() {
    let case = Case::open(UNET);
    arena_with(&case, "");
    let whole = inspect(&case.sandbox, "image.bin");
    arena_with(&case, "--ram min");
    let chained = inspect(&case.sandbox, "image.bin");
    assert_eq!((layer_names(&chained), &chained["macs"]), (layer_names(&whole), &whole["macs"]));

    case.sandbox.run("report image.bin -o page.html");
    assert!(String::from_utf8(case.sandbox.read("page.html")).unwrap().contains("--ram"));
}

#[test]
fn a_board_is_fitted_without_being_asked() {
    let sandbox = Sandbox::with_files_of("host-tools/demo");
    sandbox.run(&format!("build {SHAPES} -o whole.bin"));
    let whole = inspect(&sandbox, "whole.bin")["arena_bytes"].as_u64().unwrap();
    let room = whole * 9 / 10 / 8 * 8;
    sandbox.write("small.toml", board_with(&format!("{{ address = 0x2100_0000, size = {room} }}")));
    sandbox.run(&format!("build {SHAPES} --board small.toml -o fitted.bin"));
    assert!(inspect(&sandbox, "fitted.bin")["arena_bytes"].as_u64().unwrap() < room);
}

#[test]
fn channels_last_ports_hold_the_same_values() {
    let case = Case::open(UNET);
    let sandbox = &case.sandbox;
    let [input, expected] = ["input.npz", "expected.npz"].map(|name| {
        let array = read_npz(&sandbox.path(name)).remove(0);
        let (&[runs, channels, height, width], values) = (&array.shape[..], array.floats()) else {
            panic!("{:?}", array.shape)
        };
        let pixels = height * width;
        let at = |index: usize| {
            let (pixel, channel) = (index / channels, index % channels);
            values[(pixel / pixels * channels + channel) * pixels + pixel % pixels]
        };
        ([runs, height, width, channels], Vec::from_iter((0..values.len()).map(at)))
    });
    sandbox.write("last.npy", npy(input.0, &input.1));
    sandbox.run("build model.onnx --layout nhwc -o image.bin");
    sandbox.run("run image.bin --input last.npy -o out.npz");

    let found = read_npz(&sandbox.path("out.npz")).remove(0);
    assert_eq!(found.shape, expected.0);
    assert!(found.floats().iter().zip(expected.1).all(|(a, b)| (a - b).abs() < 1e-4));
    let layers = inspect(sandbox, "image.bin")["layers"].to_string();
    assert!(!layers.contains("Permute"), "{layers}");
}

fn npy(shape: [usize; 4], values: &[f32]) -> Vec<u8> {
    let shape = shape.map(|length| length.to_string()).join(", ");
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape})}}\n");
    let length = (header.len() as u16).to_le_bytes();
    let data = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), &data].concat()
}

/// The file of mps2-an386, with another arena.
fn board_with(arena: &str) -> String {
    let file = std::fs::read_to_string(repository().join("firmware/boards/mps2-an386.toml"));
    let line = |line: &str| match line.starts_with("arena") {
        true => format!("arena = {arena}\n"),
        false => format!("{line}\n"),
    };
    file.unwrap().lines().map(line).collect()
}

#[test]
fn on_device_chains_give_the_hosts_bytes_in_every_layer() {
    for folder in [UNET, "tests/tflite/cases/conv1d-chain", "tests/onnx/cases/qdq-residual"] {
        let case = Case::open(folder);
        for board in ["mps2-an386", "mps3-an547"] {
            arena_with(&case, &format!("--ram min --board {board}"));
            case.check_outputs(&format!("image.bin --qemu {board}"));
            case.sandbox.run(&format!("verify image.bin --qemu {board}"));
        }
    }
}

#[test]
fn on_device_a_model_spreads_over_regions_of_which_none_holds_it() {
    let case = Case::open(UNET);
    let (sandbox, usual) = (&case.sandbox, arena_with(&case, ""));
    let size = (usual * 2 / 3).next_multiple_of(8);
    let region = |address| format!("{{ address = {address}, size = {size} }}");
    let regions = format!("[{}, {}]", region("0x2002_0000"), region("0x2100_0000"));
    let kernels = "kernels = [\"CONTROL\"]\n";
    sandbox.write("two.toml", kernels.to_owned() + &board_with(&regions));
    sandbox.refuses("verify image.bin --qemu two.toml", &["RAM region 1", "--board"]);

    assert!(arena_with(&case, "--board two.toml") > size);
    case.check_outputs("image.bin --qemu two.toml");
    let timed = sandbox.run("bench image.bin --qemu two.toml --json").json();
    assert_eq!(layer_names(&timed), layer_names(&inspect(sandbox, "image.bin")));
    // One buffer serves for all.
    case.check_outputs("image.bin --qemu mps2-an386");
}
