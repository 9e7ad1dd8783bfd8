//! The C library's functions for models, tensors and datasets, and the files of `export`.

use tazzina::dataset::Shuffle;

use super::program::{Machine, STRICT, exported, output_of};
use crate::support::{Sandbox, expect_exit};

fn programs_run(float_abi: &str) {
    let sandbox = exported(&format!("--core cortex-m4 --float-abi {float_abi}"));
    let order = String::from_iter(Shuffle::new(5, 7 << 32 | 1).iter().map(|n| format!("{n} ")));
    for (source, expected) in [
        // The best classes are where TensorFlow Lite Micro's outputs are greatest.
        ("main.c", "class 297\nclass 0\n"),
        ("checks.c", "all hold\n"),
        ("state.c", "all hold\n"),
        // numpy worked out the sums.
        ("splits.c", &format!("0: 47190\n0: 96641\n2: 97988\n{order}5 ")),
    ] {
        Machine::M4.link(&sandbox, &format!("{source} -mfloat-abi={float_abi}"));
        assert_eq!(Machine::M4.run(&sandbox, ""), expected);
    }
}

#[test]
fn on_device_c_runs_with_the_hard_float_abi() {
    programs_run("hard");
}

/// The start-up code leaves the FPU off, so any use of it would fault.
#[test]
fn on_device_c_runs_with_the_soft_float_abi() {
    programs_run("soft");
}

#[test]
fn on_device_the_library_offers_the_headers_functions_and_needs_nothing() {
    let sandbox = exported("--core cortex-m4");
    let symbols = output_of(&sandbox, "arm-none-eabi-nm --extern-only -j out/libtazzina.a");
    let header = String::from_utf8(sandbox.read("out/tazzina.h")).unwrap();
    let (header, _inline_helpers) = header.split_once("#ifndef TAZZINA_IMAGES_H").unwrap();
    let calls = header.split([' ', '*']).filter_map(|word| Some(word.split_once('(')?.0));
    let mut functions: Vec<_> = calls.filter(|name| name.starts_with("tazzina_")).collect();
    functions.sort_unstable();
    assert!(symbols.lines().eq(functions), "{symbols}");
}

#[test]
fn on_device_any_file_name_becomes_an_identifier() {
    let sandbox = exported("--core cortex-m4");
    let names = ["2 caffè*.bin", "2-caffè?.bin"];
    sandbox.write(names[0], sandbox.read("quantised.bin"));
    sandbox.write(names[1], sandbox.read("floating.bin"));
    expect_exit(sandbox.command("export --core cortex-m4 -o odd").args(names), 0);
    let sources = "odd/2_caff___image.c odd/2_caff___2_image.c";
    output_of(&sandbox, &format!("arm-none-eabi-gcc {STRICT} -fsyntax-only {sources}"));
}

#[test]
fn a_refused_export_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("x.bin", "text");
    sandbox.refuses("export x.bin --core cortex-m0 --float-abi hard -o out", &["no FPU", "soft"]);
    sandbox.refuses("export x.bin --core cortex-m4 --no-dsp -o out", &["every cortex-m4 has"]);
    sandbox.refuses("export x.bin --core cortex-m0 -o out", &["x.bin", "not a tazzina image"]);
    assert!(!sandbox.path("out").exists());
}
