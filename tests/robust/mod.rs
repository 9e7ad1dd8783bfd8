//! Bad input: files that are too large, of the wrong kind, oddly saved or damaged, and output that
//! cannot be written. `docs/limits.md` says what is promised.

mod depth;
mod images;
mod kinds;
mod limits;
mod ordinary;
mod output;

use crate::support::{Printed, Sandbox, expect_exit};

/// A net that gives back any 2x2 colour picture.
const NET: &str = r#"name: "mirror"
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [1, 3, 2, 2] } } }
# No pixel is negative.
layer { name: "y" type: "ReLU" bottom: "x" top: "y" }
"#;

/// Holds `net.prototxt`, and examples for it in `test.amat`.
fn with_net() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("net.prototxt", NET);
    sandbox.write("test.amat", "1 2 3 4 5 6 7 8 9 10 11 12 11\n9 8 7 6 5 4 3 2 1 0 0 0 0\n");
    sandbox
}

/// Runs a command in 1 GB of memory. The limit on processor time only tells a hang from an answer.
#[track_caller]
fn capped(sandbox: &Sandbox, arguments: &str, code: i32) -> Printed {
    expect_exit(&mut sandbox.command_after("ulimit -v 1000000; ulimit -t 30", arguments), code)
}

/// Saves a file, and expects a [`capped`] refusal that names it and mentions `reason`. In the
/// arguments, `FILE` stands for its name.
#[track_caller]
fn refused(sandbox: &Sandbox, arguments: &str, name: &str, bytes: impl AsRef<[u8]>, reason: &str) {
    sandbox.write(name, bytes);
    let stderr = capped(sandbox, &arguments.replace("FILE", name), 1).stderr;
    assert!(stderr.contains(name) && stderr.contains(reason), "{arguments}: {stderr:.500}");
}
