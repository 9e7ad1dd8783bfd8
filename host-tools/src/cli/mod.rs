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
mod record;
mod report;
mod run;
mod shapeset;
mod show;
mod source_args;
mod status;
mod update;
mod verify;

use std::process::ExitCode;

use clap::Parser;
use tazzina::{Image, Model};

use crate::base::engine::Engine;
use crate::compile::schedule;
use crate::data::Examples;
use crate::data::score::Scorer;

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
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    output::start_logging();
    crate::base::files::tidy_when_interrupted();
    let command = Command::parse();
    let _working = crate::base::progress::spinner("Working");
    let result = match command {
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
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error}");
            ExitCode::FAILURE
        }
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
