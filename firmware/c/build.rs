//! Takes the list of kernels from `tazzina export`, and has the linker make one relocatable object.
//!
//! A Rust static library would offer the C program its own `memcpy`, `sqrtf` and the like. In one
//! object they are bound already, so `export` can hide every name but the header's.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=TAZZINA_KERNELS");
    let names = env::var("TAZZINA_KERNELS").unwrap_or_default();
    let paths = names.split_whitespace().map(|name| format!("tazzina::kernel::{name},"));
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("kernels.rs"), format!("&[{}]", String::from_iter(paths)))?;

    println!("cargo::rustc-link-arg=--relocatable");
    // With no entry point, the header's functions are what the linker must keep.
    let calls = include_str!("tazzina.h").split([' ', '*']).filter_map(|word| word.split_once('('));
    for (function, _) in calls.filter(|(name, _)| name.starts_with("tazzina_")) {
        println!("cargo::rustc-link-arg=--undefined={function}");
    }
    Ok(())
}
