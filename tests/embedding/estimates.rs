//! The header's bound on the stack, and what `build` foretells of code, stack and time.

use super::program::{Machine, exported, output_of};
use crate::support::Sandbox;

const RECORD_AGAIN: &str = "if kernels have changed, run host-tools/benches/record/record.py";

/// The stack that an exported image takes in QEMU, and the header's bound.
fn stack_of(sandbox: &Sandbox, machine: Machine, flags: &str, image: &str) -> [u64; 2] {
    machine.link(sandbox, &format!("stack.c -DIMAGE=tazzina_{image}_image {flags}"));
    let printed = machine.run(sandbox, "");
    let (used, bound) = printed.trim().split_once(' ').unwrap();
    [used, bound].map(|it| it.parse().unwrap())
}

fn foretold(sandbox: &Sandbox, model: &str, flags: &str) -> serde_json::Value {
    sandbox.run(&format!("build {model}.tflite {flags} --json -o foretold.bin")).json()
}

/// Other tests export the same libraries.
#[test]
fn on_device_the_stack_stays_within_the_headers_bound() {
    for (export, machine, gcc) in [
        ("--core cortex-m4", Machine::M4, "-mfloat-abi=hard"),
        ("--core cortex-m4 --float-abi soft", Machine::M4, ""),
        ("--core cortex-m0", Machine::M0, ""),
        ("--core cortex-m55", Machine::M55, "-mfloat-abi=hard"),
        ("--core cortex-m33 --strict-align --no-dsp", Machine::M33, "-mfloat-abi=hard"),
    ] {
        let sandbox = exported(export);
        let stacks = ["quantised", "floating"].map(|it| stack_of(&sandbox, machine, gcc, it));
        let [used, bound] = stacks.into_iter().max().unwrap();
        assert!(used <= bound && bound <= used * 3 / 2, "{export}: {used} of {bound}");
    }
}

#[test]
fn on_device_build_foretells_the_code_and_the_stack() {
    let sandbox = exported("--core cortex-m4");
    for model in ["quantised", "floating"] {
        let figures = foretold(&sandbox, model, "--core cortex-m4");
        let [used, _] = stack_of(&sandbox, Machine::M4, "-mfloat-abi=hard", model);
        assert!(used <= figures["stack_bytes"].as_u64().unwrap(), "{used}; {RECORD_AGAIN}");
    }

    sandbox.run("export quantised.bin --core cortex-m4 -o alone");
    let functions = "open set_arena set_input run output best_class".split(' ');
    let roots = String::from_iter(functions.map(|name| format!(" -u tazzina_{name}")));
    let link = "arm-none-eabi-ld --gc-sections -e tazzina_open -o alone.elf";
    output_of(&sandbox, &format!("{link}{roots} alone/libtazzina.a"));
    let sizes = output_of(&sandbox, "arm-none-eabi-size alone.elf");
    let linked: f64 = sizes.split_whitespace().nth(6).unwrap().parse().unwrap();
    let code = foretold(&sandbox, "quantised", "--core cortex-m4")["code_bytes"].as_f64().unwrap();
    assert!((code / linked - 1.0).abs() < 0.15, "{code}, not {linked}; {RECORD_AGAIN}");
}

/// The demo's network is not among those that the figures were recorded from.
#[test]
fn on_device_build_foretells_the_instructions() {
    let sandbox = Sandbox::with_files_of("host-tools/demo");
    sandbox.run("shapeset --rows 20 -o few.amat");
    let net = "shapes.prototxt --weights shapes.ndict.tar.gz --calibrate few.amat --max-loss 100";
    for board in ["mps2-an385", "mps2-an386", "mps3-an547"] {
        let built = sandbox.run(&format!("build {net} --board {board} --json -o net.bin")).json();
        // With a flash file, the board's usual firmware does the timing, and none is built for it.
        let bench = format!("bench net.bin --qemu {board} --flash-file {board}.flash --json");
        let measured = sandbox.run(&bench).json()["instructions"].as_f64().unwrap();
        let estimate = built["estimated_instructions"].as_f64().unwrap();
        let is_close = (estimate / measured - 1.0).abs() < 0.15;
        assert!(is_close, "{board}: {estimate}, not {measured}; {RECORD_AGAIN}");
    }
}

#[test]
fn build_gives_code_stack_and_time_with_no_compiler() {
    let sandbox = Sandbox::with_files_of("tests/embedding/c");
    let [m0, m3, m4, m55] = ["m0", "m3", "m4", "m55"].map(|core| {
        let built = foretold(&sandbox, "quantised", &format!("--core cortex-{core} --clock 80"));
        let inspected = sandbox.run("inspect foretold.bin --json").json();
        assert!(inspected.as_object().unwrap().iter().all(|(key, value)| built[key] == *value));
        assert!(built["code_bytes"].as_u64() > Some(8_000), "{built}");
        assert!(built["stack_bytes"].as_u64() > Some(500), "{built}");
        let cycles = built["estimated_cycles"].as_f64().unwrap();
        assert!((built["estimated_ms"].as_f64().unwrap() - cycles / 80e3).abs() < 1e-9);
        built["estimated_instructions"].as_u64().unwrap()
    });
    assert!(m0 > m3 && m3 > m4.max(m55), "{m0} {m3} {m4} {m55}");

    let said = sandbox.run("build quantised.tflite --clock 80 -o x.bin").stdout;
    for words in ["of code", "of stack", "cortex-m4", "ms at 80 MHz"] {
        assert!(said.contains(words), "{said}");
    }
    let data = sandbox.run("build --tensors quantised.npz --json -o x.bin").json();
    assert!(data["code_bytes"].is_null() && data["estimated_cycles"].is_null(), "{data}");
}
