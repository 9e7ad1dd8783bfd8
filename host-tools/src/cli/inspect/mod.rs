pub(super) mod image;
mod model;
mod stream;
mod tensors;

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use tazzina::tensor::DType;

use super::output;
use super::source_args::SourceArgs;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::{Result, import};

/// Describes a model, a flash image or a file of tensors
#[derive(clap::Args)]
#[command(after_help = concat!("Examples:\n  tazzina inspect net.onnx\n  tazzina inspect model.bin --json\n\n", formats_help!()))]
pub struct Args {
    /// A model, a flash image, or an ndict, .npz, .npy, .safetensors or .amat file
    file: PathBuf,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(Args { file, json, source }: Args) -> Result<()> {
    if import::is_model(&file) {
        let source = import::Source { needs_no_weights: true, ..source.into() };
        let graph = import::read_model(&file, &source)?;
        show(&model::Report::of(graph).in_file(&file)?, model::Report::print, json);
    } else if import::tensors::is_named(&file) {
        let tensors = import::tensors::read(&file)?;
        let views = tensors.iter().map(|(name, tensor)| (&**name, tensor.view()));
        show(&tensors::Report::of(views), tensors::Report::print, json);
    } else {
        let report = image::Report::of(&ImageFile::read(&file)?).in_file(&file)?;
        show(&report, image::Report::print, json);
    }
    Ok(())
}

fn show<R: Serialize>(report: &R, print: fn(&R), json: bool) {
    if json { output::json(report) } else { print(report) }
}

fn by_name<S: Serializer>(dtype: &DType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(dtype.name())
}
