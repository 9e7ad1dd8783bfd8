//! Each emulated board, and board files.

use std::fs;

use super::{demo, symbol};
use crate::support::{Case, Emulator, Sandbox, repository};

/// TFLite Micro's answers for these are known.
const CONVOLUTION: &str = "tests/tflite/cases/conv-same-stride2";
const DENSE: &str = "tests/tflite/cases/dense-per-channel";

macro_rules! boards {
    ($($test:ident),*) => {
        const EMULATED: &[&str] = &[$(stringify!($test)),*];
        mod on_device {
            use super::*;

            $(#[test]
            fn $test() {
                let board = &stringify!($test).replace('_', "-");
                runs(board);
                scores_and_verifies(board);
                counts_instructions(board);
            })*
        }
    };
}

boards!(ast1030_evb, microbit, mps2_an385, mps2_an386, mps2_an505, mps3_an547, netduinoplus2);

fn built(case: &str, board: &str) -> Case {
    let case = Case::open(case);
    case.sandbox.run(&format!("build model.tflite --board {board} -o image.bin"));
    case
}

fn runs(board: &str) {
    built(CONVOLUTION, board).check_outputs(&format!("image.bin --qemu {board}"));
}

fn scores_and_verifies(board: &str) {
    let sandbox = demo(board);
    for examples in ["--limit 60", "--data test.amat --limit 3"] {
        let scored = |device| sandbox.run(&format!("eval shapes.bin {examples} --json {device}"));
        assert_eq!(scored(format!("--qemu {board}")).json(), scored(String::new()).json());
    }
    let found = sandbox.run(&format!("verify shapes.bin --qemu {board} --limit 1 --json")).json();
    assert!(found["board"] == board && found["matches"] == true && found["inputs"] == 1, "{found}");
    let verified = sandbox.run(&format!("verify shapes.bin --qemu {board}"));
    assert!(verified.stdout.starts_with(&format!("{board} gives the host's bytes")));
    let log = format!("device: opened an image of {} bytes", sandbox.read("shapes.bin").len());
    assert!(verified.stderr.contains(&log), "{}", verified.stderr);
}

#[test]
fn on_device_verify_allows_for_the_sign_of_a_nan() {
    // Noise has negative numbers, whose fractional powers are NaN.
    let sandbox = Sandbox::new();
    let image = repository().join("tests/frozen/images/kernel-binary-rare-f32-pow.bin");
    sandbox.write("pow.bin", fs::read(image).unwrap());
    assert_eq!(sandbox.run("verify pow.bin --qemu mps2-an386 --json").json()["matches"], true);
}

/// The count comes from a timer and the board file's clock. A debugger's single steps check it.
fn counts_instructions(board: &str) {
    // Reading the timer takes a few instructions, and one of its ticks is up to 63.
    const SLACK: u64 = 100;
    let sandbox = Sandbox::with_files_of("tests/device");
    sandbox.run("build relu.prototxt --input-shape x=1x100 -o image.bin");
    let report = sandbox.run(&format!("bench image.bin --qemu {board} --elf it.elf --json")).json();
    let (counted, elf) = (report["instructions"].as_u64().unwrap(), sandbox.read("it.elf"));

    let mut emulator = Emulator::new(&sandbox, &format!("-machine {board} -kernel it.elf"));
    emulator.run_to(symbol(&elf, "bench_start"));
    let stop = symbol(&elf, "bench_stop");
    let stepped = (1..counted + SLACK).find(|_| emulator.step() == stop);
    assert!(stepped.is_some_and(|it| it + SLACK > counted), "{stepped:?}, not {counted}");
    assert!(counted > 10 * SLACK, "{counted} is too few to tell");
}

#[test]
fn on_device_bench_accounts_for_each_layer_and_each_byte() {
    let sandbox = built(DENSE, "mps2-an386").sandbox;
    let command = "bench image.bin --qemu mps2-an386";
    let report = sandbox.run(&format!("{command} --elf it.elf --json")).json();
    let number = |key: &str| report[key].as_u64().unwrap();
    let model = sandbox.run("inspect image.bin --json").json();
    assert_eq!(report["arena_bytes"], model["arena_bytes"]);
    assert_eq!(number("image_bytes"), sandbox.read("image.bin").len() as u64);
    assert!((100..=1024).contains(&number("stack_bytes")), "{report}");

    // The vector table has room for 256 handlers.
    let mut size = std::process::Command::new("arm-none-eabi-size");
    let sizes = crate::support::expect_exit(size.arg(sandbox.path("it.elf")), 0).stdout;
    let flash: u64 = sizes.split_whitespace().nth(6).unwrap().parse().unwrap();
    assert_eq!(flash, 1024 + number("code_bytes") + number("image_bytes"));

    let (layers, table) = (report["layers"].as_array().unwrap(), sandbox.run(command).stdout);
    let expected = model["layers"].as_array().unwrap();
    assert!(layers.iter().map(|it| &it["name"]).eq(expected.iter().map(|it| &it["name"])));
    let sum: u64 = layers.iter().map(|layer| layer["instructions"].as_u64().unwrap()).sum();
    assert!(sum.abs_diff(number("instructions")) <= 100 * layers.len() as u64, "{report}");
    for (layer, row) in layers.iter().zip(table.lines().skip(1)) {
        let cells: Vec<_> = row.split_whitespace().map(|cell| cell.replace(',', "")).collect();
        assert_eq!(cells[1], layer["kernel"]);
        assert!(cells.contains(&layer["instructions"].to_string()), "{table}");
    }
    assert!(table.contains("under emulation of mps2-an386"), "{table}");
}

#[test]
fn on_device_the_demo_runs_on_the_microbit() {
    let sandbox = Sandbox::new();
    let [emulated, host] =
        ["", "--host"].map(|place| sandbox.run(&format!("demo --board microbit {place}")).stdout);
    let accuracy = host.lines().find(|line| line.starts_with("Accuracy")).unwrap();
    assert!(emulated.contains(&accuracy.replace("the host", "the emulated cortex-m0")));
}

#[test]
fn every_board_file_is_listed_and_documented() {
    let listed = Sandbox::new().run("boards").stdout;
    let page = fs::read_to_string(repository().join("docs/boards.md")).unwrap();
    for file in fs::read_dir(repository().join("firmware/boards")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().display().to_string();
        let row = listed.lines().find(|row| row.starts_with(&format!("{name} "))).unwrap();
        let is_tested = EMULATED.contains(&&*name.replace('-', "_"));
        assert_eq!(row.split_whitespace().nth(4) == Some("yes"), is_tested, "{row}");
        let claim = if is_tested { "| emulated |" } else { "| only built |" };
        assert!(page.lines().any(|row| row.contains(&format!("`{name}`")) && row.contains(claim)));
    }
}

/// The example in `docs/boards.md`.
fn documented_board() -> String {
    let page = fs::read_to_string(repository().join("docs/boards.md")).unwrap();
    page.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
fn on_device_a_users_board_runs_from_its_file_as_an_editor_saves_it() {
    let case = Case::open(CONVOLUTION);
    let text = format!("\u{feff}{}", documented_board().replace('\n', "\r\n"));
    case.sandbox.write("Café.TOML", text);
    let built = case.sandbox.run("build model.tflite --board Café.TOML -o image.bin").stdout;
    assert!(built.contains("of 262,144 bytes on Café"), "{built}");
    case.check_outputs("image.bin --qemu Café.TOML");
}

#[test]
fn on_device_a_wrong_board_is_refused_with_its_place() {
    let sandbox = built(DENSE, "mps2-an386").sandbox;
    for (old, new, words) in [
        ("core =", "cpu =", &["my.toml: line 2", "`cpu`"][..]),
        ("cortex-m4", "cortex-a53", &["my.toml: line 2", "cortex-m0plus"]),
        ("\"256 KiB\"", "\"256 kB\"", &["my.toml: line", "64 KiB"]),
        ("0x2000_2000", "0x2000_1000", &["my.toml", "memory.arena overlaps memory.ram"]),
        ("0x2000_2000", "0x2000_2004", &["my.toml", "memory.arena", "multiples of 8"]),
        ("\"stm32f405\"", "\"stm32f450\"", &["did you mean \"stm32f405\""]),
        ("\"SOFTMAX_I8\"", "\"SOFTMAX_I9\"", &["did you mean \"SOFTMAX_I8\""]),
        ("\"128 KiB\"", "\"4 KiB\"", &["memory.program is", "bytes too small", "kernels"]),
        ("\"8 KiB\"", "\"1 KiB\"", &["memory.ram leaves less than", "enlarge it"]),
        ("\"56 KiB\"", "72", &["bytes of RAM", "my has 8"]),
    ] {
        assert!(documented_board().contains(old), "{old}");
        sandbox.write("my.toml", documented_board().replace(old, new));
        sandbox.refuses("verify image.bin --qemu my.toml", words);
    }
    sandbox.refuses("verify image.bin --qemu mps2-an368", &["did you mean \"mps2-an386\""]);
    sandbox.refuses("verify image.bin --qemu rp-pico", &["cannot emulate", "--port"]);
}
