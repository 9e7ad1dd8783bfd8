use std::path::{Path, PathBuf};

use tazzina::model::{Classes, Port};
use tazzina::tensor::{DType, Scalar};

use super::device_args::DeviceArgs;
use crate::Result;
use crate::data::picture;
use crate::engine::Engine;
use crate::error::Context;
use crate::formats::tensors;
use crate::image_file::ImageFile;
use crate::progress::{self, printable};
use crate::tensor::{NamedTensors, Tensor};

/// How many of a run's values are printed, and how many of its classes.
const VALUES_SHOWN: usize = 32;
const CLASSES_SHOWN: usize = 3;

/// Runs an image's model on an input, on the host or on a device
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina run model.bin --input cat.npy --qemu mps2-an386")]
pub struct Args {
    /// An image that holds a model
    image: PathBuf,
    /// An .npy, an .npz with an array for each input, or a picture; arrays k times as long as
    /// declared on axis 0 are k runs
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Writes the outputs to a file instead of printing them
    #[arg(short, value_name = "OUT.npz")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let file = ImageFile::read(&args.image)?;
    let model = file.model().in_file(&args.image)?;
    let (inputs, outputs): (Vec<_>, Vec<_>) = (model.inputs().collect(), model.outputs().collect());
    let arrays = read_inputs(&args.input, &inputs).in_file(&args.input)?;
    let count = count_runs(&arrays, &inputs).in_file(&args.input)?;
    let runs = infer(&mut *args.device.engine(&file)?, &inputs, &arrays, count)?;
    match &args.out {
        Some(path) => tensors::write(path, &join(&runs, &outputs)?),
        None => {
            let classes = Classes::open(&file.image()).in_file(&args.image)?;
            print(&runs, &outputs, &classes.iter().collect::<Vec<_>>());
            Ok(())
        }
    }
}

/// An array for each input, in its type.
fn read_inputs(path: &Path, ports: &[Port]) -> Result<Vec<Tensor>> {
    if picture::is_named(path) {
        let [port] = ports else {
            refuse!(
                "a picture is one input, and the model has {}", ports.len();
                "save an .npz with an array for each"
            );
        };
        return Ok(vec![picture::read(path, port.dtype, port.shape)?]);
    }
    let arrays = tensors::read(path)?;
    let names: Vec<_> = arrays.iter().map(|(name, _)| name.as_str()).collect();
    let is_lone = arrays.len() == 1 && ports.len() == 1;
    let array_for = |port: &Port| {
        let name = port.name;
        let Some((_, array)) = arrays.iter().find(|(found, _)| is_lone || found == name) else {
            let wanted: Vec<_> = ports.iter().map(|port| port.name).collect();
            refuse!(
                "there is no array for the input {name:?} among {names:?}";
                "save an .npz with an array for each of {wanted:?}"
            );
        };
        array
            .cast_exactly(port.dtype)
            .map_err(|error| error.help(how_to_cast(port)))
            .at(|| format!("input {name:?} takes {}", port.dtype))
    };
    ports.iter().map(array_for).collect()
}

fn how_to_cast(port: &Port) -> String {
    let numpy = match port.dtype.name().split_at(1) {
        ("f", bits) => format!("float{bits}"),
        ("i", bits) => format!("int{bits}"),
        ("u", bits) => format!("uint{bits}"),
        _ => DType::Bool.to_string(),
    };
    match port.quantisation {
        Some(q) => format!(
            "save round(x / {}) + {}, clipped, as {numpy}; \
             or build the image with --input-type f32",
            q.scale, q.zero_point
        ),
        None => format!("nothing is rounded unasked: save the array as x.astype(\"{numpy}\")"),
    }
}

/// How many times as long as declared the arrays are on axis 0.
fn count_runs(arrays: &[Tensor], ports: &[Port]) -> Result<usize> {
    let mut agreed = None;
    for (array, Port { name, shape, .. }) in arrays.iter().zip(ports) {
        let count = match (&**array.shape(), &**shape) {
            (found, declared) if found == declared => 1,
            ([found @ (1..), rest @ ..], [declared, declared_rest @ ..])
                if rest == declared_rest && found.is_multiple_of(*declared) =>
            {
                found / declared
            }
            _ => refuse!(
                "input {name:?} takes the shape {shape}, and the array has {}", array.shape();
                "give it that shape, or one that is k times as long on axis 0 for k runs"
            ),
        };
        let (first, expected) = *agreed.get_or_insert((name, count));
        if count != expected {
            refuse!(
                "there are {expected} runs for input {first:?}, but {count} for {name:?}";
                "give every input the same number of runs"
            );
        }
    }
    Ok(agreed.map_or(1, |(_, count)| count))
}

/// The outputs of each run.
fn infer(
    engine: &mut dyn Engine,
    ports: &[Port],
    arrays: &[Tensor],
    count: usize,
) -> Result<Vec<Vec<Tensor>>> {
    let one_run = |run: usize| {
        let piece = |(array, port): (&Tensor, &Port)| {
            let length = port.range().len();
            Tensor::from_bytes(port.dtype, port.shape, &array.bytes()[run * length..][..length])
        };
        engine.infer(&arrays.iter().zip(ports).map(piece).collect::<Result<Vec<_>>>()?)
    };
    progress::bar("Running", count).wrap_iter(0..count).map(one_run).collect()
}

/// Each output of all runs, joined on axis 0. Scalars gain that axis.
fn join(runs: &[Vec<Tensor>], ports: &[Port]) -> Result<NamedTensors> {
    let joined = |(index, port): (usize, &Port)| {
        let shape = match port.shape.first() {
            _ if runs.len() == 1 => port.shape,
            Some(length) => port.shape.with_length(0, length.saturating_mul(runs.len()))?,
            None => tazzina::tensor::Shape::new(&[runs.len()])?,
        };
        let pieces: Vec<_> = runs.iter().map(|outputs| outputs[index].bytes()).collect();
        Ok((port.name.to_owned(), Tensor::from_bytes(port.dtype, shape, &pieces.concat())?))
    };
    ports.iter().enumerate().map(joined).collect()
}

fn print(runs: &[Vec<Tensor>], ports: &[Port], classes: &[&str]) {
    for (run, outputs) in runs.iter().enumerate() {
        if runs.len() > 1 {
            say!("run {run}");
        }
        for (output, port) in outputs.iter().zip(ports) {
            let name = printable(port.name);
            say!("{name}: {} {} {}", port.dtype, port.shape, values(output));
            // A batch has a row of scores for each example.
            let is_scores = port.shape.iter().rfind(|&&length| length != 1) == Some(&classes.len());
            if is_scores && !classes.is_empty() {
                let scores: Vec<_> = output.view().scalars().map(|x| real(x, port)).collect();
                scores.chunks(classes.len()).for_each(|row| say!("  {}", best(row, classes)));
            }
        }
    }
}

fn values(tensor: &Tensor) -> String {
    let text = |value: Scalar| value.display(tensor.dtype()).to_string();
    let mut shown: Vec<_> = tensor.view().scalars().take(VALUES_SHOWN).map(text).collect();
    if let rest @ 1.. = tensor.shape().elements() - shown.len() {
        shown.push(format!("... {rest} more, which -o saves"));
    }
    format!("[{}]", shown.join(", "))
}

fn real(value: Scalar, port: &Port) -> f64 {
    match port.quantisation {
        Some(quantisation) => quantisation.dequantise(value.to_f64() as i32).into(),
        None => value.to_f64(),
    }
}

fn best(scores: &[f64], classes: &[&str]) -> String {
    let mut ranked: Vec<_> = scores.iter().zip(classes).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let best = ranked.iter().take(CLASSES_SHOWN);
    let best: Vec<_> =
        best.map(|(score, name)| format!("{} {score:.3}", printable(name))).collect();
    best.join(", ")
}
