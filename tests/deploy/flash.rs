//! `tazzina flash`, with a script for probe-rs and a folder for the USB drive.
//!
//! Where a built-in board has a drive, these name a probe or a folder, so that none finds a real
//! board which happens to be connected.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use super::{AREA, PAGE, SLOT, build, hex_ranges, read_hex, read_uf2, tool, workshop};
use crate::support::{Printed, Sandbox, expect_exit, repository};

/// It logs its arguments and keeps the file. It has no board while `unplugged` exists.
const PROBE_RS: &str = r#"#!/bin/sh
[ "$1" = --version ] && exit
[ -e unplugged ] && { echo "No connected probes were found." >&2; exit 1; }
for last; do :; done
[ "$1" = download ] && cp "$last" downloaded.hex
echo "$@" | sed 's|/.*\.hex$|FILE.hex|' >>calls
"#;

#[track_caller]
fn with_probe(sandbox: &Sandbox, arguments: &str, code: i32) -> Printed {
    sandbox.write("probe-rs", PROBE_RS);
    fs::set_permissions(sandbox.path("probe-rs"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", sandbox.path("").display(), env::var("PATH").unwrap());
    expect_exit(sandbox.command(arguments).env("PATH", path), code)
}

#[test]
fn probe_rs_gets_what_the_dry_run_said() {
    let sandbox = workshop();
    let command = "flash shapes.bin --board microbit --probe 0d28:0204";
    let planned = with_probe(&sandbox, &format!("{command} --dry-run"), 0).stdout;
    assert!(!sandbox.path("calls").exists());

    with_probe(&sandbox, command, 0);
    let calls = [
        "download --chip nRF51822_xxAA --probe 0d28:0204 --verify --binary-format hex FILE.hex",
        "reset --chip nRF51822_xxAA --probe 0d28:0204",
    ];
    assert_eq!(Vec::from_iter(tool(&sandbox, "cat calls").lines()), calls);
    assert!(calls.iter().all(|call| planned.contains(&format!("probe-rs {call}\n"))), "{planned}");
    sandbox.run("flash shapes.bin --board microbit -o all.hex");
    assert!(sandbox.read("downloaded.hex") == sandbox.read("all.hex"));
}

#[test]
fn an_image_alone_also_blanks_both_records() {
    let sandbox = workshop();
    // This one has no model, which a user's own firmware may not need.
    with_probe(&sandbox, "flash signed.bin --board microbit --probe 0d28:0204 --image-only", 0);
    let image = sandbox.read("signed.bin");
    assert!(read_hex(&sandbox, "downloaded.hex", AREA).starts_with(&image));
    let [first, second] = [AREA + SLOT, AREA + 2 * SLOT].map(|end| end - PAGE..end);
    assert_eq!(hex_ranges(&sandbox, "downloaded.hex"), [AREA..AREA + image.len(), first, second]);
}

#[test]
fn a_missing_tool_or_board_gets_the_next_step() {
    let sandbox = workshop();
    let command = "flash shapes.bin --board microbit --probe 0d28:0204 --image-only";
    let said = expect_exit(sandbox.command(command).env("PATH", sandbox.path("none")), 1).stderr;
    assert!(said.contains("cargo install probe-rs-tools") && said.contains("MICROBIT"), "{said}");

    sandbox.write("unplugged", "");
    let Printed { stdout, stderr } = with_probe(&sandbox, command, 1);
    assert!(stderr.contains("No connected probes") && stderr.contains("probe-rs list"), "{stderr}");
    assert_eq!(stdout, "");

    sandbox.refuses("flash shapes.bin --board microbit --drive gone", &["gone", "mount"]);
    sandbox.refuses("flash shapes.bin --board mps2-an386", &["no chip", "-o"]);
    sandbox.refuses("flash shapes.bin --board microbat", &["microbit"]);
    sandbox.refuses("flash shapes.bin --board ast1030-evb -o x.hex", &["SPI chip"]);
}

#[test]
fn a_drive_gets_the_format_that_it_takes() {
    let sandbox = workshop();
    fs::create_dir(sandbox.path("drive")).unwrap();
    let command = "flash shapes.bin --board microbit --drive drive";
    assert!(sandbox.run(&format!("{command} --dry-run")).stdout.contains("drive/tazzina.hex"));
    sandbox.refuses(&format!("{command} --image-only"), &["erase the whole chip", "update"]);
    assert_eq!(fs::read_dir(sandbox.path("drive")).unwrap().count(), 0);

    sandbox.run(command);
    sandbox.run("flash shapes.bin --board microbit -o all.bin");
    assert!(read_hex(&sandbox, "drive/tazzina.hex", 0) == sandbox.read("all.bin"));

    sandbox.write("drive/INFO_UF2.TXT", "UF2 Bootloader");
    sandbox.run(command);
    assert!(read_uf2(&sandbox.read("drive/tazzina.uf2")).2 == sandbox.read("all.bin"));
}

#[test]
fn a_mounted_drive_is_found_and_the_pico_gets_whole_sectors() {
    let sandbox = workshop();
    // A label that is a whole path is looked for nowhere else.
    let pico = fs::read_to_string(repository().join("firmware/boards/rp-pico.toml")).unwrap();
    let drive = format!("{:?}", sandbox.path("drive"));
    sandbox.write("pico.toml", pico.replace("\"RPI-RP2\"", &drive));
    let command = "flash shapes.bin --board pico.toml --image-only";
    assert!(sandbox.run(&format!("{command} --dry-run")).stdout.contains("--chip RP2040"));

    fs::create_dir(sandbox.path("drive")).unwrap();
    with_probe(&sandbox, command, 0);
    let file = sandbox.read("drive/tazzina.uf2");
    let ((family, start, flash), image) = (read_uf2(&file), sandbox.read("shapes.bin"));
    assert_eq!((family, start), (Some(0xE48B_FF56), 0x1004_0000));
    assert!(flash.starts_with(&image));
    assert_eq!(file.len() / 2, image.len().next_multiple_of(4096) + 2 * 4096);
}

#[test]
fn an_image_for_a_roomier_board_is_refused() {
    let sandbox = workshop();
    build(&sandbox, "--data test.amat -o large.bin");
    let command = "flash large.bin --board microbit -o x.hex";
    sandbox.refuses(command, &["large.bin", "bytes of flash", "--board microbit"]);
}
