mod tensors;

use std::path::PathBuf;

use super::output;
use crate::{Result, formats};

/// Describes a file of tensors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina inspect weights.ndict.tar.gz")]
pub struct Args {
    /// An ndict, an .npz, .npy, .safetensors or .amat file, or an image
    file: PathBuf,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let tensors = formats::tensors::read(&args.file)?;
    let report = tensors::Report::of(tensors.iter().map(|(name, tensor)| (&**name, tensor.view())));
    if args.json {
        output::json(&report)
    } else {
        report.print()
    }
    Ok(())
}
