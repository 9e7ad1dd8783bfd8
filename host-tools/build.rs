//! Embeds the sources of the device's crates, so that an installed tool can build firmware.
//!
//! Each of those crates is a dependency whose build script tells this one where its folder is: in
//! a checkout, or wherever cargo has unpacked its package.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::{DirEntry, WalkDir};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Where each file is, by its path in the repository.
type Files = BTreeMap<String, PathBuf>;

/// Each crate's folder in the repository, and its `links` key as cargo spells it in a variable.
const CRATES: [(&str, &str); 3] =
    [("core", "TAZZINA"), ("firmware", "TAZZINA_FIRMWARE"), ("firmware/c", "TAZZINA_C")];

/// The tool would build without these, and be of no use.
const NEEDED: [&str; 4] =
    ["core/src/lib.rs", "firmware/src/lib.rs", "firmware/boards/microbit.toml", "Cargo.lock"];

fn main() -> Result<()> {
    println!("cargo::rustc-env=HOST_TRIPLE={}", env::var("TARGET")?);
    let mut files = Files::new();
    for (name, key) in CRATES {
        let folder = env::var(format!("DEP_{key}_FOLDER"))
            .map_err(|_| format!("the crate in {name}/ has not said where its sources are"))?;
        println!("cargo::rustc-env={key}_FOLDER={folder}");
        add_crate(&mut files, name, Path::new(&folder))?;
    }
    if let Some(missing) = NEEDED.iter().find(|&&name| !files.contains_key(name)) {
        return Err(format!("{missing} is missing; fetch tazzina's sources again, whole").into());
    }

    let (mut list, mut digest) = (String::new(), DefaultHasher::new());
    for (name, path) in &files {
        let bytes = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
        (name, bytes).hash(&mut digest);
        println!("cargo::rerun-if-changed={}", path.display());
        writeln!(list, "({name:?}, include_bytes!({path:?})),")?;
    }
    let digest = digest.finish();
    let code = format!(
        "pub const FILES: &[(&str, &[u8])] = &[{list}];\npub const DIGEST: u64 = {digest};\n"
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("embedded_sources.rs"), code)?)
}

fn add_crate(files: &mut Files, name: &str, folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_source) {
        let path = entry?.into_path();
        if path.is_dir() {
            // So that a new file is noticed.
            println!("cargo::rerun-if-changed={}", path.display());
        } else {
            let inside = path.strip_prefix(folder)?.to_string_lossy().replace('\\', "/");
            files.insert(format!("{name}/{inside}"), path);
        }
    }
    // In a package, cargo has rewritten the manifest for a registry, and added a lockfile.
    let original = files.remove(&format!("{name}/Cargo.toml.orig"));
    let own_lock = files.remove(&format!("{name}/Cargo.lock"));
    if name == "firmware" {
        let lock = if original.is_some() { own_lock } else { Some(folder.join("../Cargo.lock")) };
        files.extend(lock.map(|path| ("Cargo.lock".into(), path)));
    }
    files.extend(original.map(|path| (format!("{name}/Cargo.toml"), path)));
    Ok(())
}

/// Not hidden files, scripts, tests, what was built, or another crate.
fn is_source(entry: &DirEntry) -> bool {
    let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
    if name.starts_with('.') {
        return false;
    }
    if !path.is_dir() {
        return path.extension().is_some();
    }
    let is_apart = entry.depth() == 1 && matches!(&*name, "target" | "tests");
    !is_apart && !path.join("Cargo.toml").exists()
}
