//! A module of constants around an image, for a build script to make.

use std::env;
use std::path::PathBuf;

use log::{Level, LevelFilter, Metadata, Record};

use super::{Array, ImageConstants};
use crate::base::files;
use crate::base::names::SafeNames;
use crate::target::Core;
use crate::{Build, Built, Result};

impl Build {
    /// For a build script: makes the image, and writes `NAME.bin` and `NAME.rs` to `OUT_DIR`.
    ///
    /// ```no_run
    /// // build.rs
    /// fn main() -> tazzina_tools::Result<()> {
    ///     tazzina_tools::Build::new().model("kws.tflite").board("nrf52840-dk").embed("kws")?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// `include!(concat!(env!("OUT_DIR"), "/kws.rs"))` then declares the module `kws`:
    ///
    /// | Item | What it is |
    /// |---|---|
    /// | `IMAGE` | the aligned bytes, for [`Image::open`](tazzina::Image::open) |
    /// | `KERNELS` | just those that the model needs, for [`Model::open`](tazzina::Model::open) |
    /// | `ARENA_BYTES` | the model's working memory |
    /// | `STATE_BYTES`, `REGION_BYTES` | how much of that it keeps, and needs of each RAM region |
    /// | `INPUT_0_SHAPE`, `INPUT_0_ELEMENTS` | for each input, and so for `OUTPUT_0` and the rest |
    /// | `TENSOR_KEY_SHAPE`, `TENSOR_KEY_ELEMENTS` | for each tensor, by its key in capitals |
    /// | `EXAMPLE_SPLIT_SHAPE`, `EXAMPLE_SPLIT_ELEMENTS` | for one example of each split |
    ///
    /// Without a board or a core, the image is tuned for what cargo is compiling for. Cargo shows
    /// any warnings, and runs the script again when a file that went into the image changes.
    pub fn embed(&self, name: &str) -> Result<Built> {
        if !name.starts_with(char::is_alphabetic) || SafeNames::default().name(name) != name {
            refuse!("{name:?} cannot name a module"; "start with a letter, and use letters, digits and _");
        }
        let Some(out) = env::var_os("OUT_DIR").map(PathBuf::from) else {
            refuse!("OUT_DIR is not set"; "call `embed` from build.rs, and `run` anywhere else");
        };
        if log::set_logger(&CargoWarnings).is_ok() {
            log::set_max_level(LevelFilter::Warn);
        }
        let mut build = self.clone();
        build.options.core = build.options.core.or_else(core_of_target);
        let (built, inputs) = build.run_watched();
        for path in inputs {
            println!("cargo::rerun-if-changed={}", path.display());
        }

        let built = built?;
        let source = module(name, built.bytes().len(), &ImageConstants::of(&built.image.image())?);
        let [image, module] =
            ["bin", "rs"].map(|extension| out.join(name).with_extension(extension));
        files::write_all(&[(image, built.bytes()), (module, source.as_bytes())])?;
        Ok(built)
    }
}

/// A core with the instructions that `core` will use, which it too learns from these variables.
fn core_of_target() -> Option<Core> {
    let [target, flags] = ["TARGET", "CARGO_ENCODED_RUSTFLAGS"].map(env::var);
    let flags = flags.unwrap_or_default();
    let cpu = flags.split('\x1f').filter_map(|flag| flag.split_once("target-cpu=")).next_back();
    match (target.ok()?.split('-').next()?, cpu.map(|(_, cpu)| cpu)) {
        ("thumbv7em", _) => Some(Core::CortexM4),
        ("thumbv8m.main", Some("cortex-m33" | "cortex-m35p")) => Some(Core::CortexM33),
        ("thumbv8m.main", Some("cortex-m52" | "cortex-m55" | "cortex-m85")) => {
            Some(Core::CortexM55)
        }
        _ => None,
    }
}

fn module(name: &str, image_bytes: usize, facts: &ImageConstants) -> String {
    let ImageConstants { arena_bytes, state_bytes, region_bytes, kernels, arrays } = facts;
    let regions = region_bytes.len();
    let kernels: Vec<_> = kernels.iter().map(|name| format!("::tazzina::kernel::{name}")).collect();
    let (kernels, arrays) = (kernels.join(", "), String::from_iter(arrays.iter().map(constants)));
    format!(
        r#"/// An image and its sizes, made by `tazzina_tools::Build::embed`.
#[allow(dead_code, non_snake_case, missing_docs)]
pub mod r#{name} {{
    static ALIGNED: ::tazzina::Aligned<[u8; {image_bytes}]> =
        ::tazzina::Aligned(*include_bytes!("{name}.bin"));
    pub static IMAGE: &[u8] = &ALIGNED.0;
    pub static KERNELS: &[::tazzina::kernel::Kernel] = &[{kernels}];
    pub const ARENA_BYTES: usize = {arena_bytes};
    pub const STATE_BYTES: usize = {state_bytes};
    pub const REGION_BYTES: [usize; {regions}] = {region_bytes:?};
{arrays}}}
"#
    )
}

/// The name is in a plain comment, where nothing is markup.
fn constants(Array { label, name, dtype, shape, .. }: &Array) -> String {
    let (rank, elements) = (shape.rank(), shape.elements());
    format!(
        "
    // {name:?}: {dtype} {shape}
    pub const {label}_SHAPE: [usize; {rank}] = {shape:?};
    pub const {label}_ELEMENTS: usize = {elements};
"
    )
}

struct CargoWarnings;

impl log::Log for CargoWarnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Warn
    }

    /// Cargo would obey a line that did not start so.
    fn log(&self, record: &Record<'_>) {
        record.args().to_string().lines().for_each(|line| println!("cargo::warning={line}"));
    }

    fn flush(&self) {}
}
