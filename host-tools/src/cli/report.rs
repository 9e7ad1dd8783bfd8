use std::path::PathBuf;
use std::sync::Arc;

use super::device_args::DeviceArgs;
use crate::Result;
use crate::base::engine::Host;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::data::score::Evaluation;
use crate::data::{Dataset, Purpose};
use crate::estimate::USUAL_CORE;
use crate::report::{Report, Setting};
use crate::target::Core;
use crate::target::board::Board;

/// How many of an image's own examples are scored unasked.
const MOST_OWN_EXAMPLES: usize = 1_000;

/// Writes one HTML page with a flash image's fit, accuracy, graph, RAM plan, time and flash map
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina report model.bin -o report.html --qemu mps2-an386")]
pub struct Args {
    /// A flash image from `tazzina build`
    image: PathBuf,

    /// The page to write
    #[arg(short, long, value_name = "PAGE.html")]
    output: PathBuf,

    /// The board to show the fit and the estimates for [default: every built-in one]
    #[arg(long, conflicts_with = "core")]
    board: Option<PathBuf>,
    /// The core to show the estimates for first [default: cortex-m4]
    #[arg(long)]
    core: Option<Core>,
    /// The core's clock, for the estimates of the time
    #[arg(long, value_name = "MHZ", value_parser = super::megahertz)]
    clock: Option<f64>,
    /// Examples to score, as `eval` takes them [default: up to 1,000 of the flash image's own]
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    files::expect_writable(&args.output)?;
    let file = Arc::new(ImageFile::read(&args.image)?);
    let board = args.board.as_ref().or(args.device.qemu.as_ref()).map(Board::find).transpose()?;
    let evaluation = match &args.data {
        Some(path) => Some(score(&file, Dataset::open(path)?, usize::MAX).in_file(&args.image)?),
        // It may hold none, or none that its model can be scored on.
        None => Dataset::of_image(file.clone(), &args.image)
            .and_then(|own| score(&file, own, MOST_OWN_EXAMPLES))
            .ok(),
    };
    let setting = Setting {
        core: args.core.or(board.as_ref().map(|board| board.core)).unwrap_or(USUAL_CORE),
        board,
        megahertz: args.clock,
        evaluation,
        benchmark: args.device.benchmark(&file)?,
    };
    let title = args.image.file_name().unwrap_or_default().to_string_lossy();
    let report = Report::new(&title, &file, setting).in_file(&args.image)?;
    files::write(&args.output, report.to_string().as_bytes())?;
    say!("{}", args.output.display());
    Ok(())
}

fn score(file: &ImageFile, dataset: Dataset, limit: usize) -> Result<Evaluation> {
    let (image, model) = (file.image(), file.model()?);
    let examples = dataset.choose(None, Purpose::Scoring)?.for_image(&image, &model)?;
    super::scorer(&mut Host::of(file)?, &image, &model, &examples)?.evaluate(None, limit)
}
