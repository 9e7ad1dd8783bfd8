//! The two programs in `firmware/`, built for a board.

use std::collections::BTreeSet;
use std::iter;

use tazzina::signing::PublicKey;
use tazzina::{Model, kernel};

use super::cargo::{Job, Target};
use super::kernel_groups;
use super::prebuilt::{self, KERNELS_SETTING};
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::stream::has_stream;
use crate::target::board::Board;
use crate::target::embedded_sources;

/// The most of a board's name that its firmware repeats.
const NAME_CHARS: usize = 32;

/// Parts of the names of the kernels that give way to the code for signatures, in turn: those that
/// `build` no longer chooses, and then those with ONNX's rounding.
const DISPENSABLE: [&str; 2] = ["POOLED_CONVOLUTION", "_EVEN"];

/// The ELF of the firmware that serves the host. It has the board's kernels, and those of `image`.
pub fn server(board: &Board, image: Option<&ImageFile>) -> Result<Vec<u8>> {
    let has_stream = image.is_some_and(|image| has_stream(&image.image()));
    let Some(entries) = &board.kernels else { return server_with(board, None, has_stream) };
    let listed = kernel_groups::expand(entries)?;
    let model = image.and_then(|image| image.model().ok());
    let own = Vec::from_iter(model.iter().flat_map(needed));
    let with = |listed: &[_]| server_with(board, Some(&[listed, &own].concat()), has_stream);
    let with_fewer = |error| {
        let mut rest = listed.clone();
        for part in DISPENSABLE.iter().filter(|_| board.key.is_some()) {
            rest.retain(|name| !name.contains(part));
            if let Ok(elf) = with(&rest) {
                let lost = listed.iter().filter(|it| !rest.contains(it) && !own.contains(it));
                let lost = Vec::from_iter(lost.copied()).join(", ");
                log::warn!("to leave room for checking signatures, the firmware lacks {lost}");
                return Ok(elf);
            }
        }
        Err(error)
    };
    with(&listed).or_else(with_fewer).or_else(|error| {
        // A board's list leaves room for only some other kernels.
        if own.iter().all(|name| listed.contains(name)) {
            return Err(error);
        }
        let elf = with(&[])?;
        log::warn!("for lack of room, the firmware has only the kernels of this flash image");
        Ok(elf)
    })
}

/// The ELF of the program that times one inference, with only the code that `image` needs.
pub fn benchmark(board: &Board, image: &ImageFile) -> Result<Vec<u8>> {
    benchmark_with(board, &Vec::from_iter(needed(&image.model()?)), has_stream(&image.image()))
}

/// Makes each form of the board's programs, so that a store which is filling gets all their parts.
pub fn make_all(board: &Board) -> Result<()> {
    let keyed = board.clone().with_key(PublicKey([0; 32])).ok();
    for has_stream in [false, true] {
        for board in iter::once(board).chain(&keyed) {
            server_with(board, board.kernels.as_ref().map(|_| &[][..]), has_stream)?;
        }
        if board.qemu.is_some() {
            benchmark_with(board, &[], has_stream)?;
        }
    }
    // This shows that the board's own kernels can be appended, and fit.
    server(board, None).map(drop)
}

fn server_with(board: &Board, kernels: Option<&[&str]>, has_stream: bool) -> Result<Vec<u8>> {
    let takes_rows = kernels.is_none_or(|names| names.contains(&"FEED"));
    let mut job = job(board, "serve", takes_rows || has_stream)?;
    job.arguments.extend(board.key.map(|_| "--features=signing".into()));
    make(job, board, kernels, &format!("the firmware for {}", board.name))
}

fn benchmark_with(board: &Board, kernels: &[&str], has_stream: bool) -> Result<Vec<u8>> {
    let mut job = job(board, "bench", has_stream)?;
    job.arguments.push("--features=bench".into());
    make(job, board, Some(kernels), &format!("the benchmark for {}", board.name))
}

/// The program of `job`, with the board's key. Without `kernels` it has all.
fn make(mut job: Job, board: &Board, kernels: Option<&[&str]>, what: &str) -> Result<Vec<u8>> {
    let names = match kernels {
        Some(names) => Vec::from_iter(BTreeSet::from_iter(names.iter().copied())),
        None => Vec::from_iter(kernel::ALL.iter().filter_map(|it| it.id().name())),
    };
    if let Some(elf) = prebuilt::program(&job, &names, board.key, board.memory.program, what)? {
        return Ok(elf);
    }
    job.settings.extend(kernels.map(|_| (KERNELS_SETTING, names.join(" "))));
    job.settings.extend(board.key.map(|key| ("TAZZINA_KEY", format!("{:?}", key.0))));
    job.compile(what)
}

fn job(board: &Board, program: &'static str, has_stream: bool) -> Result<Job> {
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
        has_stream.then_some("stream"),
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

fn needed(model: &Model<'_>) -> impl Iterator<Item = &'static str> {
    model.kernels().filter_map(|kernel| kernel.name())
}
