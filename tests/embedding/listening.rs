//! The examples that listen to a recording. Both must hear what the host does.

use super::program::Machine;
use crate::project::Project;
use crate::support::Sandbox;

/// Builds `words.bin` as the Rust example does, and gives a line for each event on the host.
fn heard_on_the_host(sandbox: &Sandbox) -> String {
    sandbox.copy_in("tests/embedding/listen");
    sandbox.run(
        "build words.tflite --prep prep.toml --labels labels.txt --calibrate words -o words.bin",
    );
    let report = sandbox.run("run words.bin --input recording.wav --json").json();
    let [yes, no] = &report["events"].as_array().unwrap()[..] else { panic!("{report}") };
    format!("yes in answer {}\nno in answer {}\n", yes["step"], no["step"])
}

#[test]
fn on_device_rust_hears_words() {
    let expected = heard_on_the_host(&Sandbox::new());
    assert_eq!(Project::copy_of("tests/embedding/listen").run().stdout, expected);
}

#[test]
fn on_device_c_hears_words_on_a_cortex_m0() {
    let sandbox = Sandbox::with_files_of("tests/embedding/c");
    let expected = heard_on_the_host(&sandbox);
    sandbox.run("export words.bin --core cortex-m0 -o out");
    Machine::M0.link(&sandbox, "listen.c");
    assert_eq!(Machine::M0.run(&sandbox, ""), format!("listening at 8000 Hz\n{expected}"));
}
