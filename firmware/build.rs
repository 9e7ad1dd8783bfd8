//! Turns the settings that the `tazzina` command takes from a board file into constants and a
//! linker script. The defaults are enough for clippy, but not for linking.

use std::path::PathBuf;
use std::{env, fs, io};

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed=TAZZINA_{name}");
    env::var(format!("TAZZINA_{name}")).ok()
}

fn main() -> io::Result<()> {
    println!("cargo::metadata=folder={}", env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    let [board, core, memory] =
        ["BOARD", "CORE", "MEMORY"].map(|name| setting(name).unwrap_or_default());
    let build = setting("BUILD").unwrap_or("0".into());
    let regions = setting("REGIONS").unwrap_or("1".into());
    let names = setting("KERNELS");
    let has_control = names.as_ref().is_none_or(|names| names.split(' ').any(|it| it == "CONTROL"));
    let kernels = names.map_or("tazzina::kernel::ALL".into(), |names| {
        let paths = names.split_whitespace().map(|name| format!("tazzina::kernel::{name}"));
        format!("&[{}]", paths.collect::<Vec<_>>().join(", "))
    });
    let key = setting("KEY").unwrap_or("[0; 32]".into());
    let appendable = if cfg!(feature = "prebuilt") {
        "pub use crate::adapter::cpu::appendix::*;".into()
    } else {
        format!(
            "pub const BUILD: u64 = {build};
             #[cfg(feature = \"signing\")]
             pub const KEY: tazzina::signing::PublicKey = tazzina::signing::PublicKey({key});
             pub static KERNELS: &[tazzina::kernel::Kernel] = {kernels};"
        )
    };
    let settings = format!(
        "pub const BOARD: &str = {board:?};
         pub const CORE: &str = {core:?};
         pub const REGIONS: usize = {regions};
         pub const HAS_CONTROL: bool = {has_control};
         {appendable}"
    );

    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("settings.rs"), settings)?;
    let mut script = format!("MEMORY {{\n{memory}}}\n{}", include_str!("areas.x"));
    if cfg!(feature = "rp2040") {
        script += include_str!("src/adapter/rp2040.x");
    }
    if cfg!(feature = "prebuilt") {
        script += include_str!("appendix.x");
    }
    fs::write(out.join("memory.x"), script)?;
    println!("cargo::rustc-link-search={}", out.display());
    println!("cargo::rustc-link-arg-bins=--nmagic");
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rustc-link-arg-bins=-Tdefmt.x");
    Ok(())
}
