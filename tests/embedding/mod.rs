//! Images in other people's firmware. `c/main.c`, `c/update.c`, `c/listen.c`, `model/`, `data/` and
//! `listen/` are the examples that the docs point to.

mod build_systems;
mod cpu;
mod estimates;
mod library;
mod listening;
mod program;
mod rust;
mod update;

use std::process::Command;

use crate::support::{Sandbox, expect_exit, repository};

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Sandbox::new().run(&format!("completions {shell}")).stdout.contains("float-abi"));
    }
}

/// An installed tool builds firmware from what the packages hold. `.ci/packages` tries that.
#[test]
fn the_packages_hold_the_firmware_and_the_demo() {
    for (package, file) in [
        ("tazzina-firmware", "boards/microbit.toml"),
        ("tazzina-firmware", "Cargo.lock"),
        ("tazzina-c", "tazzina.h"),
        ("tazzina-tools", "demo/shapes.ndict.tar.gz"),
    ] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["package", "--list", "--allow-dirty", "--offline", "-p", package]);
        let listed = expect_exit(cargo.current_dir(repository()), 0).stdout;
        assert!(listed.lines().any(|line| line == file), "no {file} in:\n{listed}");
    }
}
