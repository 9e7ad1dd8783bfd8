use std::path::PathBuf;

use crate::Result;
use crate::formats::tensors;

/// Converts tensors from one format to another, by the files' extensions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina convert weights.ndict.tar.gz -o weights.npz")]
pub struct Args {
    /// An ndict, .npz, .npy or .safetensors file
    file: PathBuf,
    /// The file to write
    #[arg(short, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    tensors::write(&args.out, &tensors::read(&args.file)?)
}
