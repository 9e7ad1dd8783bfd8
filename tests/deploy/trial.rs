//! Updates on trial, on an emulated micro:bit for which every command is a power-on.

use super::{KEYED, build_small, microbit, status};
use crate::support::Sandbox;

const BOARD: &str = "--qemu microbit --flash-file board.flash";

/// `1.bin` to `3.bin`, each with its number as its version and its sequence number.
fn three_images() -> Sandbox {
    let sandbox = Sandbox::with_files_of("tests/deploy/frozen");
    for n in 1..=3 {
        let signed = format!("--sign rfc8032.key --sequence {n}");
        build_small(&sandbox, n, &format!("--name adder --model-version {n} {signed} -o {n}.bin"));
    }
    sandbox
}

/// The running image's version, whether that is on trial, and the floor.
#[track_caller]
fn expect(sandbox: &Sandbox, device: &str, version: &str, trial: bool, floor: u64) {
    let found = status(sandbox, device);
    let running = &found["running"];
    assert!(running["version"] == version && running["trial"] == trial, "{found}");
    assert_eq!(found["floor"], floor);
}

#[test]
fn on_device_a_signed_fleet_goes_back_unless_it_is_confirmed() {
    let sandbox = three_images();
    sandbox.run(&format!("flash 1.bin {KEYED} -o factory.elf"));
    expect(&sandbox, &format!("{BOARD} --firmware factory.elf"), "1", false, 1);

    let said = sandbox.run(&format!("update 3.bin --trial {BOARD}")).stdout;
    let last = said.lines().last().unwrap();
    assert!(last.starts_with("running  adder, version 3") && last.ends_with("on trial"), "{said}");
    expect(&sandbox, BOARD, "3", true, 1);
    expect(&sandbox, BOARD, "1", false, 1);
    let spare = &status(&sandbox, BOARD)["spare"];
    assert!(spare["sequence"] == 3 && spare["trial"] == true, "{spare}");
    sandbox.refuses(&format!("update --confirm {BOARD}"), &["trial is over", "again"]);
    sandbox.refuses(&format!("update --rollback {BOARD}"), &["never confirmed"]);

    let said = sandbox.run(&format!("update 2.bin --trial {BOARD} --json")).json();
    assert!(said["running"]["version"] == "2" && said["previous"]["version"] == "1", "{said}");
    sandbox.run(&format!("update --confirm {BOARD}"));
    expect(&sandbox, BOARD, "2", false, 2);
    sandbox.refuses(&format!("update --rollback {BOARD}"), &["floor, 2"]);
}

#[test]
fn on_device_a_trial_ends_before_the_next_update() {
    let sandbox = three_images();
    let (mut board, port) = microbit(&sandbox, &format!("1.bin {KEYED}"));
    sandbox.run(&format!("update 2.bin --trial {port}"));
    sandbox.run(&format!("run 2.bin --input x.pgm {port}"));
    sandbox.refuses(&format!("update 3.bin {port}"), &["on trial", "--confirm", "--rollback"]);
    sandbox.run(&format!("update --rollback {port}"));
    expect(&sandbox, &port, "1", false, 1);

    // Sending the same image for good confirms it.
    sandbox.run(&format!("update 3.bin --trial {port}"));
    sandbox.run(&format!("update 3.bin {port}"));
    board.reset();
    expect(&sandbox, &port, "3", false, 3);
}
