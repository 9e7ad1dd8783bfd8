//! What the fuzz targets share. `docs/limits.md` says how to run them.

#[path = "../../robust/images/exercise.rs"]
pub mod exercise;
#[path = "../../robust/images/forgery.rs"]
pub mod forgery;
pub mod mutate;

use std::path::{Path, PathBuf};
use std::{env, fs};

use tazzina_tools::Build;

/// Its little RAM keeps each model's self-test short.
const BOARD: &str = r#"
core = "CORE"
[memory]
program = { address = 0x0000_0000, size = "256 KiB" }
image = { address = 0x0004_0000, size = "768 KiB" }
ram = { address = 0x2000_0000, size = "8 KiB" }
arena = { address = 0x2000_2000, size = "48 KiB" }
"#;

/// Saves a file for a reader, in the folder that `FUZZ_SCRATCH` names.
pub fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    let folder = env::var_os("FUZZ_SCRATCH").expect("tests/fuzz/run sets this");
    let path = Path::new(&folder).join(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// Builds a model, for a core that the file's length chooses. It must give an image, or a refusal
/// that names a file.
pub fn build_model(build: Build, name: &str, bytes: &[u8]) {
    let core = ["cortex-m0", "cortex-m4", "cortex-m55"][bytes.len() % 3];
    let board = saved("board.toml", BOARD.replace("CORE", core).as_bytes());
    if let Err(error) = build.model(saved(name, bytes)).board(board).run() {
        let message = error.to_string();
        assert!(message.contains("model.") || message.contains("flash"), "{message}");
    }
}
