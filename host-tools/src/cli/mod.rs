//! The `tazzina` command: a thin layer on the library, with a module for each subcommand.
//!
//! Results go to stdout, progress and errors to stderr. It exits with 0, with 1 for refused input
//! or a failed check, and with 2 for wrong usage.

/// As `println!`, but a closed pipe is no reason to panic.
macro_rules! say {
    ($($text:tt)*) => { $crate::cli::output::line(format_args!($($text)*)) };
}

/// Explains the less known formats, at the end of each `--help` that names one.
macro_rules! formats_help {
    () => {
        "Formats:\n  \
        amat      a matrix as text, with one example on each line (.amat, .amat.gz)\n  \
        ndict     a dictionary of named tensors (.ndict.tar.gz)\n  \
        Shapeset  a dataset of 32x32 pictures of rectangles, ellipses and triangles"
    };
}

mod answers;
mod bench;
mod boards;
mod build;
mod completions;
mod convert;
mod demo;
mod device_args;
mod eval;
mod export;
mod features;
mod flash;
mod inspect;
mod keygen;
mod listen;
mod operators;
mod output;
mod prebuild;
mod record;
mod report;
mod run;
mod shapeset;
mod show;
mod source_args;
mod status;
mod update;
mod verify;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;
use tazzina::{Image, Model};

use crate::base::engine::Engine;
use crate::compile::schedule;
use crate::data::Examples;
use crate::data::score::Scorer;
use crate::toolchain::prebuilt::Store;
pub use output::Transcript;

/// Turns trained networks, tensors and datasets into checked flash images, and runs them on Cortex-M
#[derive(Parser)]
#[command(name = "tazzina", version, after_help = formats_help!())]
enum Command {
    Demo(demo::Args),
    Build(Box<build::Args>),
    Inspect(inspect::Args),
    Convert(convert::Args),
    Features(features::Args),
    Run(run::Args),
    Eval(eval::Args),
    Verify(verify::Args),
    Bench(bench::Args),
    Report(report::Args),
    Show(show::Args),
    Shapeset(shapeset::Args),
    Boards(boards::Args),
    Operators(operators::Args),
    Flash(flash::Args),
    Update(update::Args),
    Status(status::Args),
    Keygen(keygen::Args),
    Export(export::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Record(record::Args),
    #[command(hide = true)]
    Prebuild(prebuild::Args),
}

/// Runs a command line, from the program's name on, as the whole process. Gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    output::start_logging();
    crate::base::files::tidy_when_interrupted();
    let result = execute(Command::parse_from(arguments));
    result.inspect_err(|error| log::error!("{error}")).is_err().into()
}

/// Runs a command line for a program that goes on afterwards, and that wants what it prints.
pub fn call(arguments: impl IntoIterator<Item = OsString>) -> Transcript {
    output::start_logging();
    output::recording(|| match Command::try_parse_from(arguments) {
        Ok(command) => execute(command).map_err(|error| error.to_string()),
        Err(usage) => Err(usage.to_string().trim_start_matches("error: ").trim_end().to_owned()),
    })
}

/// From now on, firmware and C libraries come from the parts that `prebuild` put in this folder.
pub fn use_prebuilt(folder: PathBuf) {
    Store { folder, is_filling: false }.adopt();
}

fn execute(command: Command) -> crate::Result<()> {
    let _working = crate::base::progress::spinner("Working");
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Build(args) => build::run(*args),
        Command::Inspect(args) => inspect::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Features(args) => features::run(args),
        Command::Run(args) => run::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Report(args) => report::run(args),
        Command::Show(args) => show::run(args),
        Command::Shapeset(args) => shapeset::run(args),
        Command::Boards(args) => boards::run(args),
        Command::Operators(args) => operators::run(args),
        Command::Flash(args) => flash::run(args),
        Command::Update(args) => update::run(args),
        Command::Status(args) => status::run(args),
        Command::Keygen(args) => keygen::run(args),
        Command::Export(args) => export::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Record(args) => record::run(args),
        Command::Prebuild(args) => prebuild::run(args),
    }
}

fn scorer<'a>(
    engine: &'a mut dyn Engine,
    image: &Image<'a>,
    model: &Model<'a>,
    examples: &'a Examples,
) -> crate::Result<Scorer<'a>> {
    let layer_names =
        Vec::from_iter(schedule::stored::calls(image).into_iter().map(|call| call.note.name));
    Scorer::new(engine, image, model, examples, &layer_names)
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|it| (0.0..=100.0).contains(it)).ok_or("expected a number from 0 to 100")
}

fn megahertz(text: &str) -> Result<f64, &'static str> {
    let number = text.to_lowercase().trim_end_matches("mhz").trim().parse().ok();
    number.filter(|it| (0.001..=1e4).contains(it)).ok_or("expected megahertz, such as 64")
}
