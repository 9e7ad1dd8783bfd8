use std::path::PathBuf;

use super::source_args::SourceArgs;
use crate::compile::{Options, compile};
use crate::target::Core;
use crate::{Result, files, formats};

#[derive(clap::Args)]
pub struct Args {
    model: PathBuf,
    #[command(flatten)]
    source: SourceArgs,
    #[arg(long)]
    board: Option<String>,
    #[arg(long)]
    core: Option<Core>,
    #[arg(short)]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let graph = formats::read_model(&args.model, &args.source.into())?;
    let board = args.board.as_deref().map(crate::board::Board::find).transpose()?;
    let core = board.map(|board| board.core).or(args.core);
    let compiled = compile(graph, &Options { core, keep_dead_channels: false })?;
    let image = compiled.image()?;
    image.model()?;
    files::write(&args.out, image.bytes())
}
