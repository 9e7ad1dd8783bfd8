use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tazzina::Model;
use tazzina::model::{Classes, Port};
use tazzina::tensor::Scalar;

use super::answers::{listed, ranking};
use super::device_args::DeviceArgs;
use super::{listen, output};
use crate::Result;
use crate::base::engine::Engine;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::base::progress::{self, printable};
use crate::base::tensor::{NamedTensors, Tensor};
use crate::data::{
    InputSpec, Preparation, Sensor, is_recording, main_array, picture, units, values,
};
use crate::import::tensors::{self, LazyTensor};

/// Runs a flash image's model on an input, on the host or on a device
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tazzina run model.bin --input cat.npy --qemu mps2-an386\n  tazzina run kws.bin --input kitchen.wav"
)]
pub struct Args {
    /// A flash image that holds a model
    image: PathBuf,
    /// An .npy, an .npz with an array for each input, or a picture; arrays k times as long as
    /// declared on axis 0 are k runs. A stream also takes a .wav, .csv or .raw file
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Writes the outputs to a file instead of printing them
    #[arg(short, value_name = "OUT.npz")]
    out: Option<PathBuf>,
    /// Prints JSON: the events, and the outputs unless -o takes them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    args.out.as_deref().map(files::expect_writable).transpose()?;
    let file = ImageFile::read(&args.image)?;
    let model = file.model().in_file(&args.image)?;
    let classes = Vec::from_iter(Classes::open(&file.image()).in_file(&args.image)?.iter());
    let (ports, mut events) = (Vec::from_iter(model.outputs()), Vec::new());
    let is_printed = args.out.is_none() && !args.json;
    let runs = match Sensor::of(&file.image(), &model).in_file(&args.image)? {
        Some(sensor) => {
            let recording = sensor.read(&args.input)?;
            sensor.expect_answer(&recording).in_file(&args.input)?;
            let heard = args.device.engine(&file)?.listen(recording.bytes())?;
            events = listen::events(&heard, &sensor, &classes);
            if sensor.has_trigger() && !args.json {
                listen::print_events(&events, heard.len(), &sensor);
            } else if is_printed {
                listen::print_answers(&heard, &sensor, &ports, &classes);
            }
            heard.into_iter().map(|heard| heard.outputs).collect()
        }
        None => {
            let runs = run_model(&args, &file, &model)?;
            is_printed.then(|| print(&runs, &ports, &classes));
            runs
        }
    };
    let mut report = json!({ "answers": runs.len(), "events": events });
    match &args.out {
        Some(path) => tensors::write(path, &join(&runs, &ports)?)?,
        None if args.json => report["outputs"] = join(&runs, &ports)?.iter().map(as_json).collect(),
        None => {}
    }
    args.json.then(|| output::json(&report));
    Ok(())
}

/// The outputs of each run of a model that is no stream.
fn run_model(args: &Args, file: &ImageFile, model: &Model) -> Result<Vec<Vec<Tensor>>> {
    if is_recording(&args.input) {
        let error = error!("this is a recording, and the flash image has no stream to take it");
        return Err(error
            .in_file(&args.input)
            .help("build it with --prep FILE.toml or --window N"));
    }
    let inputs = Vec::from_iter(model.inputs());
    let preparation = Preparation::of_image(&file.image()).in_file(&args.image)?;
    let arrays = read_inputs(&args.input, &inputs, &preparation).in_file(&args.input)?;
    let count = count_runs(&arrays, &inputs).in_file(&args.input)?;
    infer(&mut *args.device.engine(file)?, &inputs, &arrays, count, &args.input)
}

fn as_json((name, tensor): &(String, Tensor)) -> Value {
    let number =
        |value: Scalar| value.display(tensor.dtype()).to_string().parse().unwrap_or(Value::Null);
    let values = Value::from_iter(tensor.view().scalars().map(number));
    json!({ "name": name, "dtype": tensor.dtype().name(), "shape": tensor.shape(), "values": values })
}

/// An array for each input.
fn read_inputs(path: &Path, ports: &[Port], preparation: &Preparation) -> Result<Vec<LazyTensor>> {
    if picture::is_named(path) {
        let [port] = ports else {
            refuse!(
                "a picture is one input, and the model has {}", ports.len();
                "save an .npz with an array for each"
            );
        };
        preparation.expect_pixels(port.dtype)?;
        return Ok(vec![picture::read(path, &InputSpec::from(*port), preparation)?.into()]);
    }
    let arrays = tensors::open(path)?;
    let names: Vec<_> = arrays.iter().map(|(name, _)| name.as_str()).collect();
    let main = main_array(&arrays).filter(|_| ports.len() == 1);
    let array_for = |port: &Port| {
        let name = port.name;
        let Some(found) = names.iter().position(|found| *found == name).or(main) else {
            let wanted: Vec<_> = ports.iter().map(|port| port.name).collect();
            refuse!(
                "there is no array for the input {name:?} among {names:?}";
                "save an .npz with an array for each of {wanted:?}"
            );
        };
        Ok(arrays[found].1.clone())
    };
    ports.iter().map(array_for).collect()
}

/// How many times as long as declared the arrays are on axis 0.
fn count_runs(arrays: &[LazyTensor], ports: &[Port]) -> Result<usize> {
    let mut agreed = None;
    for (array, Port { name, shape, .. }) in arrays.iter().zip(ports) {
        let count = match (&*array.shape, &**shape) {
            (found, declared) if found == declared => 1,
            ([found @ (1..), rest @ ..], [declared, declared_rest @ ..])
                if rest == declared_rest && found.is_multiple_of(*declared) =>
            {
                found / declared
            }
            _ => refuse!(
                "input {name:?} takes the shape {shape}, and the array has {}", array.shape;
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
    arrays: &[LazyTensor],
    count: usize,
    origin: &Path,
) -> Result<Vec<Vec<Tensor>>> {
    let part = |array: &LazyTensor, port: &Port, run: usize| match port.shape.first() {
        Some(length) => array.slice(0, run * length..(run + 1) * length),
        None => array.clone().load(),
    };
    for (array, port) in arrays.iter().zip(ports).filter(|(array, _)| array.dtype.is_float()) {
        let reals = |run| Ok(values::reals(&part(array, port, run)?, None));
        units::expect(&InputSpec::from(*port), count, reals).in_file(origin)?;
    }
    let one_run = |run: usize| {
        let piece = |(array, port): (&LazyTensor, &Port)| {
            let piece = part(array, port, run)?;
            let place = || format!("run {run}, input {:?}", port.name);
            values::numbers(piece, &InputSpec::from(*port)).at(place)
        };
        engine.infer(
            &arrays.iter().zip(ports).map(piece).collect::<Result<Vec<_>>>().in_file(origin)?,
        )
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
            say!("{name}: {} {} {}", port.dtype, port.shape, listed(output));
            ranking(output, port, classes).iter().for_each(|row| say!("  {row}"));
        }
    }
}
