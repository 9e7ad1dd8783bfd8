use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::device_args::DeviceArgs;
use super::output;
use crate::Result;
use crate::data::score::{Classifier, Confusion};
use crate::data::{Examples, classes, stored};
use crate::error::Context;
use crate::image_file::ImageFile;
use crate::progress::{count, printable};

/// With more classes than this, only the commonest mistakes are printed.
const MAX_PRINTED_CLASSES: usize = 20;
const MISTAKES_SHOWN: usize = 10;

/// Where the names would take more columns of text than this, numbers head the matrix.
const MAX_HEADING_WIDTH: usize = 56;

/// With more classes than this, the JSON has no matrix.
const MAX_JSON_CLASSES: usize = 1024;

/// Scores an image's model on labelled examples, on the host or on a device
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tazzina eval model.bin --data test.npz\n  \
    tazzina eval model.bin --split valid --qemu mps2-an386")]
pub struct Args {
    /// An image that holds a model
    image: PathBuf,

    /// An .amat, .npz or ndict file, another image, a Shapeset folder, or a folder of pictures by
    /// class [default: the image's own examples, which a device scores by itself]
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,

    /// The split to score, where there are several [default: test, or else the first]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,

    /// Scores only the first N examples
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,

    /// Prints JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let file = ImageFile::read(&args.image)?;
    let (image, model) = (file.image(), file.model().in_file(&args.image)?);
    let split = args.split.as_deref();
    let (own_split, examples) = match &args.data {
        Some(path) => (None, Examples::open(path, split)?),
        None => stored::open(&image, &args.image, split).map(|(at, found)| (Some(at), found))?,
    };
    let examples = examples.with_classes(&classes::of_image(&image).in_file(&args.image)?)?;
    let labels = examples.labels()?;
    let labels = &labels[..args.limit.map_or(labels.len(), |limit| limit.get().min(labels.len()))];

    let mut engine = args.device.engine(&file)?;
    let mut classifier =
        Classifier::new(&mut *engine, &model, &examples, own_split).in_file(&args.image)?;
    let class_count = classifier.class_count();
    class_count.map_or(Ok(()), |count| check_labels(labels, count, &examples))?;
    let classes = classifier.score(labels.len()).in_file(&args.image)?;

    let confusion = Confusion::new(labels, &classes);
    let seen = labels.iter().chain(&classes).max().map_or(0, |greatest| greatest + 1);
    let class_count = class_count.unwrap_or(seen);
    if args.json {
        print_json(&confusion, class_count, &classes, &examples);
        return Ok(());
    }
    say!("Accuracy: {}\n", accuracy(&confusion));
    match class_count {
        ..=MAX_PRINTED_CLASSES => print_matrix(&confusion, class_count, &examples),
        _ => print_mistakes(&confusion, &examples),
    }
    Ok(())
}

/// `98.40% (492 of 500)`
pub fn accuracy(confusion: &Confusion) -> String {
    let (correct, total) = (count(confusion.correct()), count(confusion.total()));
    format!("{:.2}% ({correct} of {total})", 100.0 * confusion.accuracy())
}

/// A label that the model cannot give means that the two number their classes differently.
fn check_labels(labels: &[usize], class_count: usize, examples: &Examples) -> Result<()> {
    if let Some((index, label)) = labels.iter().enumerate().find(|(_, l)| **l >= class_count) {
        let error = error!("its label is {label}, and the model has {class_count} classes");
        let help = "number the classes from 0, in the order of the model's scores";
        return Err(error.at(format!("example {index}")).in_file(examples.origin()).help(help));
    }
    if let named @ 1.. = examples.classes().len()
        && named < class_count
    {
        log::warn!(
            "the data's {named} classes are taken as the first of the model's {class_count}; \
             build the image with --labels to match them by name"
        );
    }
    Ok(())
}

fn print_json(confusion: &Confusion, class_count: usize, classes: &[usize], examples: &Examples) {
    let row = |label| (0..class_count).map(|class| confusion.get(label, class)).collect();
    let matrix: Option<Vec<Vec<_>>> =
        (class_count <= MAX_JSON_CLASSES).then(|| (0..class_count).map(row).collect());
    output::json(&serde_json::json!({
        "correct": confusion.correct(),
        "total": confusion.total(),
        "accuracy": confusion.accuracy(),
        "classes": examples.classes(),
        "confusion": matrix,
        "predictions": classes,
    }));
}

fn print_matrix(confusion: &Confusion, class_count: usize, examples: &Examples) {
    let names: Vec<_> = (0..class_count).map(|class| examples.class_name(class)).collect();
    let is_numbered = !examples.classes().is_empty() && names.join("  ").len() > MAX_HEADING_WIDTH;
    let heading = |(class, name): (usize, &String)| match is_numbered {
        true => format!(">{class}"),
        false => format!(">{}", printable(name)),
    };
    let columns: Vec<_> = names.iter().enumerate().map(heading).collect();
    let columns = columns.iter().map(String::as_str);
    let headings: Vec<_> =
        ["label \\ prediction"].into_iter().chain(columns).chain([">correct"]).collect();

    let row = |(label, name): (usize, &String)| {
        let counts: Vec<_> = (0..class_count).map(|class| confusion.get(label, class)).collect();
        let share = match counts.iter().sum::<usize>() {
            0 => "-".to_owned(),
            total => format!("{:.1}%", 100.0 * counts[label] as f64 / total as f64),
        };
        let name = if is_numbered { format!("{label:>2} {name}") } else { name.clone() };
        let cells = counts.into_iter().map(|cell| count(cell).to_string());
        [name].into_iter().chain(cells).chain([share]).collect()
    };
    output::table(&headings, names.iter().enumerate().map(row));
}

fn print_mistakes(confusion: &Confusion, examples: &Examples) {
    let mut mistakes: Vec<_> =
        confusion.cells().filter(|(label, class, _)| label != class).collect();
    mistakes.sort_by_key(|&(.., times)| std::cmp::Reverse(times));
    let row = |&(label, class, times): &_| {
        vec![examples.class_name(label), examples.class_name(class), count(times).to_string()]
    };
    if !mistakes.is_empty() {
        say!("The commonest mistakes:");
        let rows = mistakes.iter().take(MISTAKES_SHOWN).map(row);
        output::table(&["label", "prediction", ">examples"], rows);
    }
}
