use std::path::{Path, PathBuf};

use super::build::stream::WindowArgs;
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::progress::{self, count, printable};
use crate::base::tensor::{NamedTensors, Tensor};
use crate::build::Build;
use crate::data::{self, Dataset, Examples, Extractor, picture, stack};
use crate::import::tensors;

/// Computes the features that a device would, for a training script
///
/// One recording gives the array `features`. A folder of recordings by class gives `x` and `y`, or
/// `x_train` and so on if it has splits.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina features prep.toml words/ -o features.npz")]
pub struct Args {
    /// A prep file
    #[arg(value_name = "PREP.toml")]
    prep: PathBuf,
    /// A .wav, .csv, .raw or .npy file, a picture, or a folder of them by class
    data: PathBuf,
    /// Where the arrays go
    #[arg(short, value_name = "OUT.npz")]
    out: PathBuf,
    #[command(flatten)]
    window: WindowArgs,
}

pub fn run(args: Args) -> Result<()> {
    files::expect_writable(&args.out)?;
    let streaming = args.window.with_prep(Some(args.prep));
    let built = Build { streaming, ..Build::new() }.run()?;
    let extractor = &mut Extractor::new(&built.image)?;
    let (arrays, classes) = if is_one_recording(&args.data)? {
        (of_recording(extractor, &args.data)?, Vec::new())
    } else {
        of_dataset(extractor, &Dataset::open(&args.data)?)?
    };
    tensors::write(&args.out, &arrays)?;
    for (name, array) in &arrays {
        say!("{name}: {} {}", array.dtype(), array.shape());
    }
    if !classes.is_empty() {
        say!("classes, from 0: {}", printable(&classes.join(", ")));
    }
    Ok(())
}

/// An array with more axes has an example at each index of the first.
fn is_one_recording(path: &Path) -> Result<bool> {
    if files::has_suffix(path, ".npy") {
        return Ok(tensors::open(path)?.iter().all(|(_, array)| array.shape.len() == 1));
    }
    Ok(data::is_recording(path) || picture::is_named(path))
}

fn of_recording(extractor: &mut Extractor, path: &Path) -> Result<NamedTensors> {
    let recording = extractor.sensor.read(path)?;
    extractor.sensor.expect_answer(&recording).in_file(path)?;
    Ok(vec![("features".to_owned(), join(&extractor.answers(&recording, 0)?)?)])
}

/// The arrays of every split, and the names of their classes.
fn of_dataset(extractor: &mut Extractor, dataset: &Dataset) -> Result<(NamedTensors, Vec<String>)> {
    let named = (0..dataset.names().len()).filter_map(|at| Some((dataset.usual_name(at)?, at)));
    let splits = named.map(|(name, at)| Ok((name, dataset.examples(at)?)));
    let splits = splits.collect::<Result<Vec<_>>>()?;
    let has_windows = extractor.has_windows;
    let length = if has_windows { 0 } else { longest(extractor, splits.iter().map(|it| &it.1))? };
    let mut arrays = Vec::new();
    for (split, examples) in &splits {
        let (mut x, mut y) = (Vec::new(), Vec::new());
        for index in progress::bar("Preparing", examples.len()).wrap_iter(0..examples.len()) {
            let answers =
                extractor.answers(&examples.recording(index, &extractor.sensor)?, length)?;
            x.extend(if has_windows { answers } else { vec![join(&answers)?] });
            examples.code(index).iter().for_each(|&class| y.resize(x.len(), class));
        }
        let suffix = if dataset.is_lone { String::new() } else { format!("_{split}") };
        let x = if has_windows { join(&x)? } else { stack(&x, x[0].shape())? };
        arrays.push((format!("x{suffix}"), x));
        if !y.is_empty() {
            arrays.push((format!("y{suffix}"), Tensor::new(&[y.len()], &y)?));
        }
    }
    Ok((arrays, splits.first().map(|it| it.1.classes().to_vec()).unwrap_or_default()))
}

/// The frames of the longest recording, to which the others are padded.
fn longest<'a>(extractor: &Extractor, splits: impl Iterator<Item = &'a Examples>) -> Result<usize> {
    let all = splits.flat_map(|examples| (0..examples.len()).map(move |index| (examples, index)));
    let lengths =
        all.map(|(examples, index)| Ok(examples.recording(index, &extractor.sensor)?.shape()[0]));
    let lengths = lengths.collect::<Result<Vec<_>>>()?;
    let longest = lengths.iter().copied().max().unwrap_or(0);
    if let shorter @ 1.. = lengths.iter().filter(|&&length| length < longest).count() {
        log::info!(
            "Padding {} of {} recordings with zeros to {} samples; --window N cuts them instead",
            count(shorter),
            count(lengths.len()),
            count(longest)
        );
    }
    Ok(longest)
}

/// Answers, whose first axis has length 1, joined on it.
fn join(answers: &[Tensor]) -> Result<Tensor> {
    stack(answers, &answers[0].shape()[1..])
}
