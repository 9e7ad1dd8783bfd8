//! The files that flashers take, as srecord and binutils read them.

use super::{AREA, SLOT, build, padded, read_hex, read_uf2, tool, workshop};
use crate::support::{Emulator, Sandbox};

/// Flash from the lowest address on, as binutils reads it. Gaps are erased.
fn objcopy(sandbox: &Sandbox, file: &str) -> Vec<u8> {
    let format = if file.ends_with(".hex") { "ihex" } else { "elf32-littlearm" };
    // Straight from an ELF, it would fill the gap up to an empty section in RAM.
    tool(sandbox, &format!("arm-none-eabi-objcopy -I {format} -O srec {file} objcopy.srec"));
    tool(
        sandbox,
        "arm-none-eabi-objcopy -I srec -O binary --gap-fill 0xFF objcopy.srec objcopy.out",
    );
    sandbox.read("objcopy.out")
}

#[test]
fn an_image_alone_lies_at_its_address() {
    let sandbox = workshop();
    // The last starts inside a line and a block, and crosses a multiple of 64 KiB.
    for (place, address, family) in [
        ("--board netduinoplus2", 0x0804_0000, None),
        ("--board rp-pico", 0x1004_0000, Some(0xE48B_FF56)),
        ("--address 0x9000_FF88", 0x9000_FF88, None),
    ] {
        for extension in ["bin", "HEX", "uf2", "elf"] {
            build(&sandbox, &format!("{place} -o image.{extension}"));
        }
        let image = sandbox.read("image.bin");
        assert!(read_hex(&sandbox, "image.HEX", address) == image, "{place}");
        assert!(objcopy(&sandbox, "image.elf") == image, "{place}");
        let segments = tool(&sandbox, "arm-none-eabi-readelf --all image.elf");
        assert!(segments.contains(&format!("{address:#010x} {address:#010x}")), "{segments}");

        let lead = address % 256;
        let blocks = padded([vec![0xFF; lead], image].concat(), 256);
        assert!(
            read_uf2(&sandbox.read("image.uf2")) == (family, address - lead, blocks),
            "{place}"
        );
    }
}

#[test]
fn an_address_must_be_known_and_possible() {
    let sandbox = workshop();
    let data = "build --data test.amat";
    sandbox.refuses(&format!("{data} -o x.hex"), &["x.hex", "--board or --address"]);
    sandbox.refuses(&format!("{data} --address 0x1004 -o x.hex"), &["0x1004", "multiple of 8"]);
    sandbox.refuses(&format!("{data} --address 0xFFFFFF00 -o x.hex"), &["4 GiB"]);
    assert!(!sandbox.path("x.hex").exists());

    sandbox.run(&format!("{data} --address 0 -o x.hex"));
    sandbox.refuses("flash x.hex --board microbit --dry-run", &["x.hex", ".bin"]);
}

#[test]
fn every_format_holds_the_same_firmware_and_image() {
    let sandbox = workshop();
    sandbox.run("flash --board microbit -o firmware.elf");
    let mut expected = objcopy(&sandbox, "firmware.elf");
    expected.resize(AREA, 0xFF);
    expected.extend(sandbox.read("shapes.bin"));
    expected.resize(AREA + 2 * SLOT, 0xFF);

    for extension in ["bin", "hex", "uf2", "elf"] {
        sandbox.run(&format!("flash shapes.bin --board microbit -o all.{extension}"));
    }
    assert!(sandbox.read("all.bin") == expected);
    assert!(read_hex(&sandbox, "all.hex", 0) == expected);
    assert!(objcopy(&sandbox, "all.hex") == expected);
    assert!(objcopy(&sandbox, "all.elf") == expected);
    assert!(read_uf2(&sandbox.read("all.uf2")) == (None, 0, expected));
    assert!(tool(&sandbox, "arm-none-eabi-readelf --all all.elf").contains(" Reset\n"));

    sandbox.run("flash shapes.bin --board microbit --firmware firmware.elf -o own.hex");
    assert!(sandbox.read("own.hex") == sandbox.read("all.hex"));
}

#[test]
fn qemu_boots_the_combined_files() {
    let sandbox = workshop();
    for (file, loader) in
        [("all.bin", "-kernel "), ("all.elf", "-kernel "), ("all.hex", "-device loader,file=")]
    {
        sandbox.run(&format!("flash shapes.bin --board microbit -o {file}"));
        let mut board = Emulator::new(&sandbox, &format!("-machine microbit {loader}{file}"));
        board.reset();
        sandbox.run(&format!("verify shapes.bin --limit 1 --port {}", board.port));
    }
}

#[test]
fn firmware_must_be_a_program_that_leaves_the_image_area_alone() {
    let sandbox = workshop();
    // Only the second slot is in its way.
    build(&sandbox, &format!("--address {} -o high.elf", AREA + SLOT));
    for (firmware, why) in [("high.elf", "image area"), ("shapes.bin", "not an ELF")] {
        let command = format!("flash shapes.bin --board microbit --firmware {firmware} -o x.hex");
        sandbox.refuses(&command, &[firmware, why]);
        sandbox.refuses(&format!("{command} --dry-run"), &[firmware, why]);
    }
    assert!(!sandbox.path("x.hex").exists());
}
