//! Exporting the images of `c/`, linking C programs with them, and running those in QEMU.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{Case, Sandbox, expect_exit, read_npz, repository};

pub const STRICT: &str = "-std=c99 -pedantic -Wall -Wextra -Werror -Wl,--fatal-warnings";

/// A board whose first region is too small for any model.
const TWO_REGIONS: &str = r#"
core = "cortex-m4"
[memory]
program = { address = 0, size = "32 KiB" }
image = { address = 0x8000, size = "32 KiB" }
ram = { address = 0x2000_0000, size = "8 KiB" }
arena = [{ address = 0x1000_0000, size = 104 }, { address = 0x2000_2000, size = "8 KiB" }]
"#;

/// A board of QEMU's, and how to compile for it.
#[derive(Clone, Copy)]
pub struct Machine {
    qemu: &'static str,
    gcc: &'static str,
    flash: u32,
    ram: u32,
}

impl Machine {
    pub const M0: Self = Self {
        qemu: "microbit -global nrf51-soc.sram-size=0x80000",
        gcc: "-mcpu=cortex-m0",
        ..Self::M4
    };
    pub const M4: Self =
        Self { qemu: "mps2-an386", gcc: "-mcpu=cortex-m4", flash: 0, ram: 0x2000_0000 };
    pub const M33: Self = Self {
        qemu: "mps2-an505",
        gcc: "-mcpu=cortex-m33+nodsp",
        flash: 0x1000_0000,
        ram: 0x3800_0000,
    };
    /// QEMU tells newlib to put its stack in the code's memory here, and the heap must lie below that.
    pub const M55: Self = Self { qemu: "mps3-an547", gcc: Self::M33.gcc, flash: 0, ram: 0x4_0000 };

    /// Makes `program.elf` of some sources and flags, with all that was exported.
    #[track_caller]
    pub fn link(self, sandbox: &Sandbox, arguments: &str) {
        let Self { gcc, flash, ram, .. } = self;
        let exported = fs::read_dir(sandbox.path("out")).unwrap().map(Result::unwrap);
        let names = exported.map(|file| format!("out/{}", file.file_name().display()));
        let images = Vec::from_iter(names.filter(|name| name.ends_with("_image.c"))).join(" ");
        output_of(
            sandbox,
            &format!(
                "arm-none-eabi-gcc {STRICT} -Os {gcc} -Iout {arguments} startup.c \
                 {images} out/libtazzina.a \
                 --specs=rdimon.specs -Wl,--defsym=FLASH={flash},--defsym=RAM={ram} -Tlink.ld \
                 -Wl,--gc-sections -o program.elf"
            ),
        );
    }

    /// What `program.elf` prints, with more arguments for QEMU.
    #[track_caller]
    pub fn run(self, sandbox: &Sandbox, arguments: &str) -> String {
        let qemu = "qemu-system-arm -display none -semihosting-config enable=on,userspace=on";
        output_of(
            sandbox,
            &format!("{qemu} -kernel program.elf -machine {} {arguments}", self.qemu),
        )
    }
}

/// What a program prints. Its words are parted at white space.
#[track_caller]
pub fn output_of(sandbox: &Sandbox, line: &str) -> String {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    expect_exit(command.args(words).current_dir(sandbox.path("")), 0).stdout
}

/// Every test exports the same images, so that those with the same flags share a library.
pub fn exported(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_files_of("tests/embedding/c");
    sandbox.write("labels.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n");
    write_examples(&sandbox, "three.safetensors", &[297, 5, 297]);
    for path in [
        "embedding/data/shapes.amat.gz",
        "deploy/frozen/rfc8032.key",
        "deploy/frozen/rfc8032.key.pub",
    ] {
        let path = repository().join("tests").join(path);
        fs::copy(&path, sandbox.path(path.file_name().unwrap())).unwrap();
    }
    sandbox.run(
        "build quantised.tflite --tensors quantised.npz --data test=three.safetensors \
         --core cortex-m4 -o quantised.bin",
    );
    sandbox.run("build floating.tflite --tensors floating.npz --labels labels.txt -o floating.bin");
    sandbox.run("build --data test=shapes.amat.gz -o shapes.bin");
    let stateful = Case::open("tests/recurrent/cases/lstm-sequence-kept");
    stateful.sandbox.write("two.toml", TWO_REGIONS);
    let extras = "--tensors input.npz --tensors expected.npz --board two.toml";
    stateful.sandbox.run(&format!("build {} {extras} -o image.bin", stateful.source()));
    sandbox.write("stateful.bin", stateful.sandbox.read("image.bin"));
    sandbox
        .run(&format!("export quantised.bin floating.bin shapes.bin stateful.bin {flags} -o out"));
    sandbox
}

/// Writes the example of `quantised.npz` once for each label. Its best class is 297.
pub fn write_examples(sandbox: &Sandbox, name: &str, labels: &[i32]) {
    let mut example = read_npz(&sandbox.path("quantised.npz")).remove(0);
    example.shape[0] = labels.len();
    let x = example.bytes.repeat(labels.len());
    let y = Vec::from_iter(labels.iter().flat_map(|label| label.to_le_bytes()));
    let header = json!({
        "y": { "dtype": "I32", "shape": [labels.len()], "data_offsets": [0, y.len()] },
        "x": { "dtype": "I8", "shape": example.shape, "data_offsets": [y.len(), y.len() + x.len()] },
    })
    .to_string();
    sandbox.write(name, [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &y, &x].concat());
}
