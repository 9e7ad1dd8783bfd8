use std::path::PathBuf;

use tazzina::image::SectionTag;

use crate::data::score::Classifier;
use crate::data::{Examples, classes, gallery, stored};
use crate::engine::Host;
use crate::error::Context;
use crate::image_file::ImageFile;
use crate::progress::count;
use crate::{Result, files};

const TILES_IN_TERMINAL: usize = 8;
const TILES_ON_SHEET: usize = 48;
const PICTURE_COLUMNS: usize = 32;

/// Draws a dataset's pictures with their labels, and what a model makes of them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tazzina show shapes --split train\n  \
    tazzina show test.npz --model model.bin --mistakes -o mistakes.png")]
pub struct Args {
    /// An .amat, .npy, .npz or ndict file, an image, a Shapeset folder, or a folder of pictures
    data: PathBuf,

    /// The split to draw, where there are several [default: test, or else the first]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,

    /// Draws the first N [default: 8 in the terminal, 48 on a sheet]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2000))]
    limit: Option<u16>,

    /// An image whose model predicts each class [default: DATA's own model, if it has one]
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
type Chosen = (usize, Option<usize>);

pub fn run(args: Args) -> Result<()> {
    if let Some(path) = args.output.as_ref().filter(|path| !files::has_suffix(path, ".png")) {
        return Err(error!("a sheet is a PNG").in_file(path).help("end its name in .png"));
    }
    let usual = if args.output.is_some() { TILES_ON_SHEET } else { TILES_IN_TERMINAL };
    let limit = args.limit.map_or(usual, usize::from);

    let mut examples = Examples::open(&args.data, args.split.as_deref())?;
    let chosen = match model_file(&args)? {
        Some(file) => {
            examples = examples.with_classes(&classes::of_image(&file.image())?)?;
            let path = args.model.as_ref().unwrap_or(&args.data);
            predict(&file, &examples, limit, args.mistakes).in_file(path)?
        }
        None if args.mistakes => refuse!("--mistakes needs a model"; "name its image with --model"),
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

fn model_file(args: &Args) -> Result<Option<ImageFile>> {
    let own = Some(&args.data).filter(|path| stored::is_image(path));
    let file = args.model.as_ref().or(own).map(|path| ImageFile::read(path)).transpose()?;
    Ok(file.filter(|file| args.model.is_some() || file.image().section(SectionTag::MODEL).is_ok()))
}

fn predict(
    file: &ImageFile,
    examples: &Examples,
    limit: usize,
    only_mistakes: bool,
) -> Result<Vec<Chosen>> {
    let labels = only_mistakes.then(|| examples.labels()).transpose()?;
    let model = file.model()?;
    let mut host = Host::new(model);
    let mut classifier = Classifier::new(&mut host, &model, examples, None)?;
    let is_wanted = |(index, class): &(usize, Result<usize>)| {
        labels.is_none_or(|labels| class.as_ref().ok() != Some(&labels[*index]))
    };
    let all = classifier.classes(examples.len()).enumerate();
    all.filter(is_wanted).take(limit).map(|(index, class)| Ok((index, Some(class?)))).collect()
}
