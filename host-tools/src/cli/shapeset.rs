use std::fs;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;

use crate::data::generator::{Generator, ORIGINALS, Original, Set};
use crate::data::{TRAIN, split_in_name};
use crate::error::Context;
use crate::formats::tensors::amat;
use crate::progress::{self, count};
use crate::{Result, files};

/// Draw the Shapeset dataset: rectangles, ellipses and triangles in 32x32 pixels
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tazzina shapeset -o shapes\n  \
    tazzina shapeset shapeset2 --rows 500 --seed 7 -o few.amat.gz")]
pub struct Args {
    #[arg(default_value = "shapeset1")]
    set: Set,

    /// Write only this split [default: all to a folder; to a file, the one in its name, or train]
    #[arg(long, value_parser = PossibleValuesParser::new(ORIGINALS.map(|original| original.split)))]
    split: Option<String>,

    /// Examples in each split [default: 10000 to train, 5000 to validate and 5000 to test]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=250_000))]
    rows: Option<u32>,

    /// The first split's seed; each further split takes the next [default: the original seeds]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,

    /// An .amat or .amat.gz file, or a folder for files with the original names
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let is_file = amat::is_named(&args.output);
    let implied = is_file.then(|| split_in_name(&args.output).unwrap_or(TRAIN));
    let only = args.split.as_deref().or(implied);
    let originals = ORIGINALS.iter().filter(|original| only.is_none_or(|s| s == original.split));

    let (spinner, mut drawn) = (progress::spinner("Drawing"), Vec::new());
    for (&Original { split, rows, seed }, offset) in originals.zip(0..) {
        let rows = args.rows.map_or(rows, |rows| rows as usize);
        let seed = args.seed.map_or(seed, |seed| seed.wrapping_add(offset));
        let name = format!("{:?}_1cspo_2_3.{rows}.{split}.amat", args.set).to_lowercase();
        let path = if is_file { args.output.clone() } else { args.output.join(name) };
        let bytes = amat::pack(&path, Generator::new(args.set, seed).amat(rows)?)?;
        drawn.push((path, bytes, rows));
    }
    drop(spinner);

    if !is_file {
        fs::create_dir_all(&args.output).in_file(&args.output)?;
    }
    let contents: Vec<(&Path, &[u8])> = drawn.iter().map(|(p, b, _)| (&**p, &**b)).collect();
    files::write_all(&contents)?;
    for (path, _, rows) in drawn {
        say!("{}: {} examples", path.display(), count(rows));
    }
    Ok(())
}
