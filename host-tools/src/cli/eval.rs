use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use super::device_args::DeviceArgs;
use super::{output, percent};
use crate::Result;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::data::score::{Classification, Detection, Evaluation, Figures, Regression, Task};
use crate::data::{Dataset, Purpose};

/// With more classes than this, only the commonest mistakes are printed.
const MAX_PRINTED_CLASSES: usize = 20;
const MISTAKES_SHOWN: usize = 10;

/// Where the names would take more columns of text than this, numbers head the matrix.
const MAX_HEADING_WIDTH: usize = 40;

/// Scores a classifier, a regression or an anomaly detector, on the host or on a device
#[derive(clap::Args)]
#[command(after_help = concat!("Examples:\n  tazzina eval model.bin --data test.npz --min-accuracy 95\n  \
    tazzina eval model.bin --split valid --qemu mps2-an386\n\n", formats_help!()))]
pub struct Args {
    /// A flash image that holds a model
    image: PathBuf,

    /// An .amat, .npz or ndict file, another flash image, a Shapeset folder, or a folder of
    /// pictures or recordings by class [default: the flash image's own examples]
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,

    /// The split to score, where there are several [default: test, or else validation]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,

    /// Scores only the first N examples
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,

    /// What the model does [default: told from its outputs and the targets]
    #[arg(long)]
    task: Option<Task>,

    /// Exits with 1 if a classifier's accuracy is lower
    #[arg(long, value_name = "PERCENT", value_parser = percent, conflicts_with = "max_error")]
    min_accuracy: Option<f64>,

    /// Exits with 1 if a regression's root mean square error is greater
    #[arg(long, value_name = "RMSE", value_parser = error_bound)]
    max_error: Option<f64>,

    /// Prints JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let evaluation = evaluate(&args).in_file(&args.image)?;
    if args.json {
        output::json(&evaluation);
    } else {
        print(&evaluation);
    }
    args.min_accuracy.iter().try_for_each(|&least| evaluation.expect_accuracy(least))?;
    args.max_error.iter().try_for_each(|&most| evaluation.expect_error(most))
}

fn evaluate(args: &Args) -> Result<Evaluation> {
    let file = Arc::new(ImageFile::read(&args.image)?);
    let (image, model) = (file.image(), file.model()?);
    let dataset = match &args.data {
        Some(path) => Dataset::open(path)?,
        None => Dataset::of_image(file.clone(), &args.image)?,
    };
    let examples =
        dataset.choose(args.split.as_deref(), Purpose::Scoring)?.for_image(&image, &model)?;
    let mut engine = args.device.engine(&file)?;
    let limit = args.limit.map_or(usize::MAX, NonZeroUsize::get);
    super::scorer(&mut *engine, &image, &model, &examples)?.evaluate(args.task, limit)
}

fn error_bound(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&bound| bound >= 0.0).ok_or("expected a number from 0")
}

/// `98.40% (492 of 500)`
pub fn accuracy(figures: &Classification) -> String {
    let (correct, total) = (count(figures.correct), count(figures.predictions.len()));
    format!("{:.2}% ({correct} of {total})", 100.0 * figures.accuracy)
}

fn print(Evaluation { split, total, figures }: &Evaluation) {
    say!("Split: {}", printable(split));
    match figures {
        Figures::Classify(figures) => {
            say!("Accuracy: {}\nMacro F1: {:.4}\n", accuracy(figures), figures.macro_f1);
            match &figures.confusion {
                Some(matrix) if matrix.len() <= MAX_PRINTED_CLASSES => {
                    print_matrix(figures, matrix)
                }
                _ => print_mistakes(figures),
            }
        }
        Figures::Regress(Regression { mae, rmse, r2 }) => {
            say!("Examples: {}\nMAE: {}\nRMSE: {}", count(*total), *mae as f32, *rmse as f32);
            r2.iter().for_each(|r2| say!("R2: {r2:.4}"));
        }
        Figures::Anomaly(Detection {
            anomalies, auc, threshold, precision, recall, f1, ..
        }) => {
            say!("Anomalies: {} of {}\nAUC: {auc:.4}", count(*anomalies), count(*total));
            let (threshold, precision, recall) =
                (*threshold as f32, share(*precision), share(*recall));
            say!("Threshold: {threshold} (precision {precision}, recall {recall}, F1 {f1:.3})");
        }
    }
}

fn share(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

fn print_matrix(figures: &Classification, matrix: &[Vec<usize>]) {
    let names: Vec<_> = figures.per_class.iter().map(|class| class.name.as_str()).collect();
    let is_numbered = !figures.classes.is_empty() && names.join("  ").len() > MAX_HEADING_WIDTH;
    let columns = figures.per_class.iter().map(|class| match is_numbered {
        true => format!(">{}", class.class),
        false => format!(">{}", printable(&class.name)),
    });
    let columns: Vec<_> = columns.collect();
    let headings = ["label \\ prediction"].into_iter().chain(columns.iter().map(String::as_str));
    let headings: Vec<_> = headings.chain([">precision", ">recall", ">F1"]).collect();

    let rows = figures.per_class.iter().zip(matrix).enumerate().map(|(at, (class, counts))| {
        let (is_given, is_label) = (matrix.iter().any(|row| row[at] > 0), class.support > 0);
        let known = |is_known: bool, text| if is_known { text } else { "-".to_owned() };
        let number = if is_numbered { format!("{:>2} ", class.class) } else { String::new() };
        let cells = counts.iter().map(|&cell| count(cell).to_string());
        let shares = [
            known(is_given, share(class.precision)),
            known(is_label, share(class.recall)),
            known(is_given || is_label, format!("{:.3}", class.f1)),
        ];
        [number + &class.name].into_iter().chain(cells).chain(shares).collect()
    });
    output::table(&headings, rows);
}

fn print_mistakes(figures: &Classification) {
    let mut mistakes: Vec<_> =
        figures.cells.iter().filter(|((label, class), _)| label != class).collect();
    mistakes.sort_by_key(|&(_, times)| std::cmp::Reverse(times));
    let row = |(&(label, class), &times): (&(i64, i64), &usize)| {
        vec![
            figures.name(label).to_owned(),
            figures.name(class).to_owned(),
            count(times).to_string(),
        ]
    };
    if !mistakes.is_empty() {
        say!("The commonest mistakes:");
        let rows = mistakes.into_iter().take(MISTAKES_SHOWN).map(row);
        output::table(&["label", "prediction", ">examples"], rows);
    }
}
