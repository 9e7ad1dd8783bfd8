//! The exported folder in CMake, and as other build systems read it.

use std::fs;
use std::process::Command;

use super::program::{Machine, exported, output_of};
use crate::support::{Sandbox, expect_exit};

const HOLDS: &str = "392 classes\nall hold\n";

/// Builds `c/CMakeLists.txt`, and gives what its programs print in QEMU.
fn cross_built(sandbox: &Sandbox, toolchain: &str, settings: &str) -> [String; 2] {
    output_of(sandbox, &format!("cmake -B {toolchain} --toolchain {toolchain}.cmake {settings}"));
    output_of(sandbox, &format!("cmake --build {toolchain}"));
    ["from_c", "from_cpp"].map(|program| {
        sandbox.write("program.elf", sandbox.read(&format!("{toolchain}/{program}")));
        Machine::M4.run(sandbox, "")
    })
}

#[test]
fn on_device_cmake_builds_with_gcc_and_clang_from_c_and_cpp() {
    let sandbox = exported("--core cortex-m4");
    for toolchain in ["gcc", "clang"] {
        assert_eq!(cross_built(&sandbox, toolchain, "-DSOURCE=reals.c"), [HOLDS; 2]);
    }
    let symbols = output_of(&sandbox, "arm-none-eabi-nm gcc/from_c");
    assert!(symbols.contains("tazzina_run") && !symbols.contains("tazzina_slots_open"));
}

#[test]
fn on_device_a_pc_runs_the_model_and_cmake_follows_its_changes() {
    let sandbox = exported("--core host --key rfc8032.key.pub");
    let run = |program: &str| expect_exit(&mut Command::new(sandbox.path(program)), 0).stdout;
    output_of(&sandbox, "cmake -B pc -DSOURCE=reals.c");
    output_of(&sandbox, "cmake --build pc");
    assert_eq!([run("pc/from_c"), run("pc/from_cpp")], [HOLDS; 2]);

    let model = "my #1 model.tflite";
    sandbox.write(model, sandbox.read("quantised.tflite"));
    let mut cmake = Command::new("cmake");
    cmake.args(["-B", "pc", concat!("-DTAZZINA_COMMAND=", env!("CARGO_BIN_EXE_tazzina"))]);
    expect_exit(cmake.arg(format!("-DMODEL={model}")).current_dir(sandbox.path("")), 0);
    let rebuilds = || output_of(&sandbox, "cmake --build pc").contains("quantised.bin");
    assert!(rebuilds());
    assert_eq!(run("pc/from_c"), HOLDS);
    assert!(!rebuilds());
    sandbox.write(model, sandbox.read("floating.tflite"));
    assert!(rebuilds());
    assert_eq!(run("pc/from_c"), "10 classes\n");
}

#[test]
fn on_device_the_example_of_a_stream_gets_an_answer() {
    let sandbox = Sandbox::with_files_of("tests/embedding/listen");
    sandbox.write("arduino.cpp", include_str!("c/arduino.cpp"));
    sandbox.run("build words.tflite --prep prep.toml --labels labels.txt -o words.bin");
    sandbox.run("export words.bin --core host --for platformio -o out");
    let files = "arduino.cpp out/src/words_image.c -Iout/include -Lout/lib -ltazzina";
    output_of(&sandbox, &format!("g++ -Wall -Wextra -Werror {files} -o sketch"));
    let printed = expect_exit(&mut Command::new(sandbox.path("sketch")), 0).stdout;
    assert!(printed.starts_with("class "), "{printed}");
}

/// Zephyr adds a module's `zephyr` folder to its own project, with these variables set.
#[test]
fn on_device_the_zephyr_module_checks_the_float_abi_and_has_an_example() {
    let sandbox = exported("--core cortex-m4 --for zephyr");
    let module = format!(
        "-DEXPORTED=out/zephyr -DZEPHYR_CURRENT_MODULE_DIR={} -DCONFIG_TAZZINA=y \
         -DSOURCE=out/example/main.c",
        sandbox.path("out").display()
    );
    let printed = cross_built(&sandbox, "gcc", &format!("{module} -DCONFIG_FP_HARDABI=y"));
    assert!(printed.iter().all(|it| it.starts_with("class ")), "{printed:?}");

    let mut cmake = Command::new("cmake");
    cmake.args(["-B", "gcc", "-DCONFIG_FP_HARDABI="]).current_dir(sandbox.path(""));
    assert!(expect_exit(&mut cmake, 1).stderr.contains("CONFIG_FPU=y"));
}

/// Each is compiled from the folders and flags that its build system would take.
#[test]
fn on_device_the_other_examples_run() {
    let sketch = "-fno-exceptions arduino.cpp";
    for (system, manifest, example, folders) in [
        ("arduino", "library.properties", sketch, "-Iout/src -Lout/src/cortex-m4"),
        ("platformio", "library.json", sketch, "-Iout/include -Lout/lib"),
        ("cmsis-pack", "tazzina.tazzina.pdsc", "out/example/main.c", "-Iout/include -Lout/lib"),
    ] {
        let sandbox = exported(&format!("--core cortex-m4 --for {system}"));
        let manifest = String::from_utf8(sandbox.read(&format!("out/{manifest}"))).unwrap();
        assert!(!manifest.contains('@') && sandbox.path("out/CMakeLists.txt").exists());
        for named in manifest.split(" name=\"").skip(1) {
            assert!(sandbox.path("out").join(named.split_once('"').unwrap().0).exists(), "{named}");
        }
        output_of(
            &sandbox,
            &format!(
                "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -Wall -Wextra -Werror \
                 {example} startup.c out/src/quantised_image.c {folders} -ltazzina \
                 --specs=rdimon.specs -Wl,--defsym=FLASH=0,--defsym=RAM=0x20000000 -Tlink.ld \
                 -o program.elf"
            ),
        );
        assert!(Machine::M4.run(&sandbox, "").starts_with("class "));
    }
}

#[test]
fn on_device_a_build_file_of_the_users_is_kept() {
    let sandbox = exported("--core cortex-m4");
    let (export, theirs) =
        ("export quantised.bin floating.bin --core cortex-m4 -o", "CMakeLists.txt");
    assert_eq!(sandbox.run(&format!("{export} out")).stderr, "");
    let before = sandbox.read(theirs);
    assert!(sandbox.run(&format!("{export} .")).stderr.contains("CMakeLists.txt.tazzina"));
    assert_eq!(sandbox.read(theirs), before);
    assert!(fs::exists(sandbox.path("CMakeLists.txt.tazzina")).unwrap());
}

#[test]
fn flags_for_a_cortex_m_are_refused_for_the_host() {
    let sandbox = Sandbox::new();
    sandbox.refuses("export x.bin --core host --strict-align -o out", &["for a Cortex-M"]);
    sandbox.refuses("export x.bin --core host --for zephyr -o out", &["leave out --for"]);
}
