use std::path::PathBuf;

use clap::ValueEnum;

use crate::Result;
use crate::export::c::Variant;
use crate::export::library;
use crate::target::Core;
use crate::target::board::Board;
use crate::toolchain::firmware;
use crate::toolchain::prebuilt::Store;

/// Compiles the parts from which the Python wheel makes firmware and C libraries
///
/// With neither --board nor --core, it does so for every built-in board and every core. The
/// library for this PC is always among them.
#[derive(clap::Args)]
pub struct Args {
    /// A board whose programs are wanted, with the C library that shares their kernels
    #[arg(long)]
    board: Vec<PathBuf>,
    /// A core whose C libraries are all wanted
    #[arg(long)]
    core: Vec<Core>,
    /// The folder to add them to
    #[arg(short, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(Args { board, core, out }: Args) -> Result<()> {
    let (boards, cores) = if board.is_empty() && core.is_empty() {
        (Board::built_in(), Core::value_variants().to_vec())
    } else {
        (board.iter().map(Board::find).collect::<Result<_>>()?, core)
    };
    Store { folder: out, is_filling: true }.adopt();
    for board in &boards {
        log::info!("Compiling the programs for {}", board.name);
        firmware::make_all(board)?;
    }
    for variant in cores.into_iter().flat_map(Variant::all_of) {
        log::info!("Compiling the C library for the {variant}");
        library::build(variant, String::new())?;
    }
    log::info!("Compiling the C library for this PC");
    library::for_host().map(drop)
}
