//! The two programs in `firmware/`, built for a board.

use std::collections::BTreeSet;

use tazzina::Model;

use super::cargo::{Job, Target};
use super::kernel_groups;
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::stream::has_stream;
use crate::target::board::Board;
use crate::target::embedded_sources;

/// The most of a board's name that its firmware repeats.
const NAME_CHARS: usize = 32;

const STREAM: &str = "--features=stream";

/// The ELF of the firmware that serves the host. It has the board's kernels, and those of `image`.
pub fn server(board: &Board, image: Option<&ImageFile>) -> Result<Vec<u8>> {
    let Some(entries) = &board.kernels else { return server_with(board, None, image) };
    let listed = kernel_groups::expand(entries)?;
    let model = image.and_then(|image| image.model().ok());
    let own = Vec::from_iter(model.iter().flat_map(needed));
    server_with(board, Some(&[&listed[..], &own].concat()), image).or_else(|error| {
        // A board's list leaves room for only some other kernels.
        if own.iter().all(|name| listed.contains(name)) {
            return Err(error);
        }
        let elf = server_with(board, Some(&own), image)?;
        log::warn!("for lack of room, the firmware has only the kernels of this flash image");
        Ok(elf)
    })
}

/// Without `kernels` it has all.
fn server_with(
    board: &Board,
    kernels: Option<&[&'static str]>,
    image: Option<&ImageFile>,
) -> Result<Vec<u8>> {
    let mut job = job(board, "serve")?;
    job.settings.extend(kernels.map(|names| kernel_list(names.iter().copied())));
    let takes_rows = kernels.is_none_or(|names| names.contains(&"FEED"));
    if takes_rows || image.is_some_and(|image| has_stream(&image.image())) {
        job.arguments.push(STREAM.into());
    }
    if let Some(key) = board.key {
        job.arguments.push("--features=signing".into());
        job.settings.push(("TAZZINA_KEY", format!("{:?}", key.0)));
    }
    job.run(&format!("the firmware for {}", board.name))
}

/// The ELF of the program that times one inference, with only the code that `image` needs.
pub fn benchmark(board: &Board, image: &ImageFile) -> Result<Vec<u8>> {
    let mut job = job(board, "bench")?;
    job.arguments.push("--features=bench".into());
    job.arguments.extend(has_stream(&image.image()).then(|| STREAM.into()));
    job.settings.push(kernel_list(needed(&image.model()?)));
    job.run(&format!("the benchmark for {}", board.name))
}

fn job(board: &Board, program: &'static str) -> Result<Job> {
    let Some(adapter) = &board.adapter else {
        refuse!(
            "there is no firmware for the board {}", board.name;
            "give its file an `adapter`; docs/boards.md lists them"
        );
    };
    expect_adapter(adapter)?;
    let features = [
        Some(adapter.as_str()),
        board.slots.map(|_| "slots"),
        board.external_flash.map(|_| "external"),
    ];
    let features = features.into_iter().flatten().map(|name| format!("--features={name}"));
    Ok(Job {
        package: "firmware",
        target: Target::of(board.core),
        arguments: features.chain([format!("--bin={program}")]).collect(),
        settings: vec![
            ("DEFMT_LOG", "info".into()),
            ("TAZZINA_BOARD", board.name.chars().take(NAME_CHARS).collect()),
            ("TAZZINA_CORE", board.core.to_string()),
            ("TAZZINA_MEMORY", board.memory.for_linker()),
            ("TAZZINA_REGIONS", board.memory.arena.len().to_string()),
        ],
        product: program,
    })
}

/// Adapters are features in the firmware's manifest.
fn expect_adapter(name: &str) -> Result<()> {
    let (_, manifest) = embedded_sources::FILES
        .iter()
        .find(|(path, _)| *path == "firmware/Cargo.toml")
        .expect("it is embedded");
    let manifest: toml::Table = toml::from_slice(manifest).expect("cargo reads it too");
    let features = manifest["features"].as_table().expect("cargo reads it too");
    if features.contains_key(name) {
        return Ok(());
    }
    Err(error!("the board file names the adapter {name:?}, and there is none")
        .suggest(name, features.keys().map(String::as_str))
        .help("docs/boards.md lists the adapters, and says how to add one"))
}

fn kernel_list(names: impl Iterator<Item = &'static str>) -> (&'static str, String) {
    ("TAZZINA_KERNELS", Vec::from_iter(BTreeSet::from_iter(names)).join(" "))
}

fn needed(model: &Model<'_>) -> impl Iterator<Item = &'static str> {
    model.kernels().filter_map(|kernel| kernel.name())
}
