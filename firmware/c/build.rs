//! Takes the list of kernels from `tazzina export` and the constants from `tazzina.h`, and has the
//! linker make one relocatable object.
//!
//! A Rust static library would offer the C program its own `memcpy`, `sqrtf` and the like. In one
//! object they are bound already, so `export` can hide every name but the header's.

use std::path::PathBuf;
use std::{env, fs, io};

const HEADER: &str = include_str!("tazzina.h");

fn main() -> io::Result<()> {
    println!("cargo::metadata=folder={}", env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    println!("cargo::rerun-if-env-changed=TAZZINA_KERNELS");
    let names = env::var("TAZZINA_KERNELS").unwrap_or_default();
    let paths = names.split_whitespace().map(|name| format!("tazzina::kernel::{name},"));
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("kernels.rs"), format!("&[{}]", String::from_iter(paths)))?;
    fs::write(out.join("header.rs"), String::from_iter(enumerators().chain(opaque_sizes())))?;

    println!("cargo::rustc-link-arg-bins=--relocatable");
    println!("cargo::rustc-link-arg-bins=--undefined=chosen_kernels");
    if cfg!(feature = "prebuilt") {
        println!("cargo::rustc-link-arg-bins=--undefined=all_kernels");
    }
    // With no entry point, the header's functions are what the linker must keep.
    let calls = HEADER.split([' ', '*']).filter_map(|word| word.split_once('('));
    for (function, _) in calls.filter(|(name, _)| name.starts_with("tazzina_")) {
        println!("cargo::rustc-link-arg-bins=--undefined={function}");
    }
    Ok(())
}

/// `TAZZINA_OK = 0,` gives `OK`.
fn enumerators() -> impl Iterator<Item = String> {
    HEADER.lines().filter_map(|line| {
        let (name, rest) = line.trim_start().strip_prefix("TAZZINA_")?.split_once(" = ")?;
        Some(format!("pub const {name}: i32 = {};\n", rest.split([',', ' ']).next()?))
    })
}

/// `TAZZINA_OPAQUE(32); } tazzina_handle;` gives `HANDLE_BYTES`.
fn opaque_sizes() -> impl Iterator<Item = String> {
    HEADER.split("    TAZZINA_OPAQUE(").skip(1).filter_map(|rest| {
        let (words, rest) = rest.split_once(')')?;
        let name = rest.split_once("tazzina_")?.1.split_once(';')?.0.to_uppercase();
        Some(format!("pub const {name}_BYTES: usize = {words} * OPAQUE_WORD;\n"))
    })
}
