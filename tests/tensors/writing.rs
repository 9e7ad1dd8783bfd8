//! Whatever goes wrong, a file is written whole or left as it was.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;

use super::{arrays, listing, lists, npz};
use crate::support::{Sandbox, expect_exit};

/// Holds `in.npz`, which is more than a pipe can.
fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.npz", npz(&lists([("a", &[1.0]), ("b", &[2.0; 50_000])])));
    sandbox
}

#[test]
fn a_full_disk_leaves_everything_as_it_was() {
    let sandbox = with_input();
    sandbox.write("old.npz", "old");
    for out in ["old.npz", "new.npz", "text/", "new.txt"] {
        let convert = format!("convert in.npz -o {out}");
        let mut command = sandbox.command_after("trap '' XFSZ; ulimit -f 8", &convert);
        assert!(expect_exit(&mut command, 1).stderr.contains("make room"));
    }
    assert_eq!(listing(&sandbox, "."), ["in.npz", "old.npz"]);
    assert_eq!(sandbox.read("old.npz"), b"old");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(expect_exit(with_input().command("inspect in.npz").stdout(writer), 0).stderr, "");
}

/// The second of two files is a named pipe, which holds the command still with the first staged.
#[test]
fn ctrl_c_leaves_no_temporary_file() {
    let sandbox = with_input();
    expect_exit(Command::new("mkfifo").arg(sandbox.path("out_b.txt")), 0);
    // A shell's background jobs, which these tests may be, start with the signal ignored.
    let mut convert = Command::new("env");
    convert.args(["--default-signal", env!("CARGO_BIN_EXE_tazzina"), "convert", "in.npz"]);
    let mut child = convert.args(["-o", "out.txt"]).current_dir(sandbox.path("")).spawn().unwrap();
    let _pipe = File::open(sandbox.path("out_b.txt")).unwrap();
    expect_exit(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]), 0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(listing(&sandbox, "."), ["in.npz", "out_b.txt"]);
}

#[test]
fn links_and_permissions_are_as_after_any_write() {
    let sandbox = with_input();
    let mode = |name| sandbox.path(name).metadata().unwrap().mode();
    sandbox.run("convert in.npz -o new.npz");
    assert_eq!(mode("new.npz"), mode("in.npz"));

    sandbox.write("target.npz", "old");
    symlink("target.npz", sandbox.path("link.npz")).unwrap();
    sandbox.run("convert in.npz -o link.npz");
    assert_eq!(arrays(&sandbox.read("target.npz")), arrays(&sandbox.read("in.npz")));
    sandbox.refuses("convert in.npz -o absent/out.npz", &["absent/out.npz", "folder"]);
}
