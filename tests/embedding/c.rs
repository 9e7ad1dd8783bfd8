use std::process::Command;

use crate::support::{Sandbox, expect_exit};

const STRICT: &str = "-std=c99 -pedantic -Wall -Wextra -Werror -Wl,--fatal-warnings";

fn exported(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_files_of("tests/embedding/c");
    sandbox.write("labels.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
    sandbox.run("build quantised.tflite --tensors quantised.npz --core cortex-m4 -o quantised.bin");
    sandbox.run("build floating.tflite --tensors floating.npz --labels labels.txt -o floating.bin");
    sandbox.run(&format!("export quantised.bin floating.bin --core cortex-m4 {flags} -o out"));
    sandbox
}

/// What a program prints. Its words are parted at white space.
#[track_caller]
fn output_of(sandbox: &Sandbox, line: &str) -> String {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    expect_exit(command.args(words).current_dir(sandbox.path("")), 0).stdout
}

fn programs_run(sandbox: &Sandbox, float_abi: &str) {
    // The best classes are where TensorFlow Lite Micro's outputs are greatest.
    for (source, expected) in [("main.c", "class 297\nclass 0\n"), ("checks.c", "all hold\n")] {
        let gcc = format!(
            "arm-none-eabi-gcc {STRICT} -Os -mcpu=cortex-m4 -mfloat-abi={float_abi} -Iout \
             {source} startup.c out/quantised_image.c out/floating_image.c out/libtazzina.a \
             --specs=rdimon.specs -Tlink.ld -Wl,--gc-sections -o program.elf"
        );
        output_of(sandbox, &gcc);
        let qemu =
            "qemu-system-arm -machine mps2-an386 -display none -semihosting -kernel program.elf";
        assert_eq!(output_of(sandbox, qemu), expected);
    }
}

#[test]
fn c_runs_with_the_hard_float_abi() {
    programs_run(&exported(""), "hard");
}

/// The start-up code leaves the FPU off, so any use of it would fault.
#[test]
fn c_runs_with_the_soft_float_abi() {
    programs_run(&exported("--float-abi soft"), "soft");
}

#[test]
fn the_library_offers_the_headers_functions_and_needs_nothing() {
    let sandbox = exported("");
    let symbols = output_of(&sandbox, "arm-none-eabi-nm --extern-only -j out/libtazzina.a");
    let header = String::from_utf8(sandbox.read("out/tazzina.h")).unwrap();
    let calls = header.split([' ', '*']).filter_map(|word| Some(word.split_once('(')?.0));
    let mut functions: Vec<_> = calls.filter(|name| name.starts_with("tazzina_")).collect();
    functions.sort_unstable();
    assert!(symbols.lines().eq(functions), "{symbols}");
}

#[test]
fn any_file_name_becomes_an_identifier() {
    let sandbox = exported("");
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
    sandbox.refuses("export x.bin --core cortex-m0 -o out", &["x.bin", "not a tazzina image"]);
    assert!(!sandbox.path("out").exists());
}
