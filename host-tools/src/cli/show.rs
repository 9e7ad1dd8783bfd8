use std::path::PathBuf;
use std::sync::Arc;

use tazzina::image::SectionTag;

use crate::Result;
use crate::base::engine::Host;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::base::progress::count;
use crate::data::{Dataset, Examples, Purpose, gallery, stored};

const TILES_IN_TERMINAL: usize = 8;
const TILES_ON_SHEET: usize = 48;
const PICTURE_COLUMNS: usize = 32;

/// Draws a dataset's pictures, sounds or series with their labels, and what a model makes of them
#[derive(clap::Args)]
#[command(after_help = concat!("Examples:\n  tazzina show shapes --split train\n  \
    tazzina show test.npz --model model.bin --mistakes -o mistakes.png\n\n", formats_help!()))]
pub struct Args {
    /// An .amat, .npy, .npz or ndict file, a flash image, a Shapeset folder, a .wav or .csv file, or a folder of pictures or recordings
    data: PathBuf,

    /// The split to draw, where there are several [default: test, or else validation]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,

    /// Draws the first N [default: 8 in the terminal, 48 on a sheet]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2000))]
    limit: Option<u16>,

    /// A flash image whose model predicts each class [default: DATA's own model, if it has one]
    #[arg(long, value_name = "IMAGE")]
    model: Option<PathBuf>,

    /// Draws only the examples that the model gets wrong
    #[arg(long)]
    mistakes: bool,

    /// Writes a sheet instead of drawing in the terminal
    #[arg(short, long, value_name = "SHEET.png")]
    output: Option<PathBuf>,
}

/// An example's index, and the class that the model gave it.
type Chosen = (usize, Option<i64>);

pub fn run(args: Args) -> Result<()> {
    args.output.as_deref().map(files::expect_writable).transpose()?;
    if let Some(path) = args.output.as_ref().filter(|path| !files::has_suffix(path, ".png")) {
        return Err(error!("a sheet is a PNG").in_file(path).help("end its name in .png"));
    }
    let usual = if args.output.is_some() { TILES_ON_SHEET } else { TILES_IN_TERMINAL };
    let limit = args.limit.map_or(usual, usize::from);

    let own = stored::is_image(&args.data).then(|| ImageFile::read(&args.data).map(Arc::new));
    let own = own.transpose()?;
    let dataset = match &own {
        Some(file) => Dataset::of_image(file.clone(), &args.data)?,
        None => Dataset::open(&args.data)?,
    };
    let mut examples = dataset.choose(args.split.as_deref(), Purpose::Scoring)?;
    let model_file = match &args.model {
        Some(path) => Some(Arc::new(ImageFile::read(path)?)),
        None => own.filter(|file| file.image().section(SectionTag::MODEL).is_ok()),
    };
    let chosen = match model_file {
        Some(file) => {
            let path = args.model.as_ref().unwrap_or(&args.data);
            examples =
                examples.for_image(&file.image(), &file.model().in_file(path)?).in_file(path)?;
            predict(&file, &examples, limit, args.mistakes).in_file(path)?
        }
        None if args.mistakes => {
            refuse!("--mistakes needs a model"; "name its flash image with --model")
        }
        None => (0..examples.len().min(limit)).map(|index| (index, None)).collect(),
    };
    let tiles = chosen.iter().map(|&(index, class)| examples.tile(index, class));
    let tiles = tiles.collect::<Result<Vec<_>>>()?;

    let (shown, total) = (count(tiles.len()), count(examples.len()));
    let summary = match chosen.last() {
        _ if !args.mistakes => format!("{shown} of {total} examples"),
        Some((last, _)) if chosen.len() == limit => {
            format!("{shown} wrong among the first {} of {total} examples", count(last + 1))
        }
        _ => format!("{shown} wrong among {total} examples"),
    };
    let summary = match dataset.is_lone {
        true => summary,
        false => format!("{summary} of the split {:?}", examples.split()),
    };
    match &args.output {
        Some(path) => {
            files::write(path, &gallery::sheet(&tiles)?)?;
            say!("{}: {summary}", path.display());
        }
        None => {
            gallery::terminal(&tiles, PICTURE_COLUMNS).iter().for_each(|line| say!("{line}"));
            say!("{summary}");
        }
    }
    Ok(())
}

fn predict(
    file: &ImageFile,
    examples: &Examples,
    limit: usize,
    only_mistakes: bool,
) -> Result<Vec<Chosen>> {
    let labels = only_mistakes.then(|| examples.codes()).transpose()?;
    let count = if only_mistakes { examples.len() } else { examples.len().min(limit) };
    let model = file.model()?;
    let mut host = Host::of(file)?;
    let mut scorer = super::scorer(&mut host, &file.image(), &model, examples)?;
    if !only_mistakes && !scorer.could_classify(count) {
        return Ok((0..count).map(|index| (index, None)).collect());
    }
    let is_wanted = |(index, class): &(usize, Result<i64>)| {
        labels.is_none_or(|labels| class.as_ref().ok() != Some(&labels[*index]))
    };
    let all = scorer.classes(count)?.enumerate();
    all.filter(is_wanted).take(limit).map(|(index, class)| Ok((index, Some(class?)))).collect()
}
