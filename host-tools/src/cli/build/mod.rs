mod destination;
mod preprocessing;
mod release;
pub(super) mod stream;

use std::path::PathBuf;

use clap::ArgGroup;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use tazzina::tensor::DType;

use super::source_args::SourceArgs;
use super::{inspect, megahertz, output, percent};
use crate::base::{files, size};
use crate::build::{Build, Built, Model};
use crate::import::tensors::Prefixed;
use crate::target::Core;
use crate::{Result, compile, data};
use destination::DestinationArgs;
use preprocessing::PreprocessingArgs;
use release::ReleaseArgs;
use stream::{STREAMS, WindowArgs};

const PORT_TYPES: &[DType] = &[DType::F32, DType::U8, DType::I8, DType::I16];

/// Makes a flash image of a model, tensors and datasets, and checks that it fits a board
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("content").args(["model", "prep", "tensors", "data"]).required(true).multiple(true),
    after_help = concat!("Examples:\n  \
        tazzina build kws.tflite --board nrf52840-dk -o kws.bin\n  \
        tazzina build net.onnx --scale 0.00392 --input-type u8 --calibrate pictures/ -o net.bin\n  \
        tazzina build kws.tflite --prep prep.toml --labels words.txt -o kws.bin\n  \
        tazzina build --tensors tables.npz --data test=test.amat -o data.bin\n\n", formats_help!())
)]
pub struct Args {
    /// A .prototxt, .onnx or .tflite file, or a microWakeWord manifest
    model: Option<PathBuf>,
    /// Where the flash image goes: as it is, or in a .hex, .uf2 or .elf file
    #[arg(short, value_name = "IMAGE")]
    out: PathBuf,
    /// The board to tune for and fit: one of `tazzina boards`, or a .toml file
    #[arg(long, conflicts_with = "core")]
    board: Option<PathBuf>,
    /// The core to tune for, with no board to fit
    #[arg(long)]
    core: Option<Core>,
    /// The RAM to fit, such as 20000 or 48K, by running layers row by row; or `min` for the least
    #[arg(long, value_name = "BYTES|min")]
    ram: Option<compile::Ram>,
    /// The flash that the image must fit, such as 256K
    #[arg(long, value_name = "BYTES", value_parser = size::parse_bytes)]
    flash: Option<usize>,
    /// The core's clock, for the estimate of the time
    #[arg(long, value_name = "MHZ", value_parser = megahertz)]
    clock: Option<f64>,
    /// Prints JSON: what `inspect --json` would, and the estimates of code, stack and time
    #[arg(long)]
    json: bool,
    /// Computes even the channels that provably change no output
    #[arg(long, requires = "model")]
    keep_dead_channels: bool,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    preprocessing: PreprocessingArgs,
    /// The type of the inputs, if not the model's own
    #[arg(long, value_name = "TYPE", value_parser = one_of(PORT_TYPES), requires = "model", help_heading = PORTS)]
    input_type: Option<DType>,
    /// The type of the outputs, if not the model's own
    #[arg(long, value_name = "TYPE", value_parser = one_of(PORT_TYPES), requires = "model", help_heading = PORTS)]
    output_type: Option<DType>,
    /// A text file with the name of a class on each line
    #[arg(long, value_name = "FILE", help_heading = PORTS)]
    labels: Option<PathBuf>,

    /// How sound, a series or a camera's frames reach the model, and how answers become events
    #[arg(long, value_name = "FILE.toml", help_heading = STREAMS)]
    prep: Option<PathBuf>,
    #[command(flatten)]
    window: WindowArgs,

    /// Makes a float model int8, from what it does on these examples
    #[arg(long, value_name = "DATA", requires = "model", help_heading = INT8)]
    calibrate: Option<PathBuf>,
    /// The type of the calibrated model's activations; weights are int8
    #[arg(long, value_name = "TYPE", default_value_t, requires = "calibrate", help_heading = INT8)]
    precision: compile::Activations,
    /// Leaves a layer in float
    #[arg(long, value_name = "LAYER", requires = "calibrate", help_heading = INT8)]
    keep_float: Vec<String>,
    /// The percentage points that quantising may lose before layers are widened [default: 2 of accuracy, or 5 without labels]
    #[arg(long, value_name = "POINTS", value_parser = percent, requires = "calibrate", help_heading = INT8)]
    max_loss: Option<f64>,

    /// A file of tensors for the flash image's dictionary
    #[arg(long, value_name = "[PREFIX=]FILE", help_heading = DATA)]
    tensors: Vec<Prefixed>,
    /// Narrows those tensors to this type
    #[arg(long, value_name = "TYPE", value_parser = one_of(DType::ALL), requires = "tensors", help_heading = DATA)]
    cast: Option<DType>,
    /// Examples to store: an amat file, a Shapeset folder, pictures or recordings by class, or arrays
    #[arg(long, value_name = "[SPLIT=]DATA", help_heading = DATA)]
    data: Vec<data::Source>,
    /// Stores only the splits that are named
    #[arg(long, value_name = "NAME", requires = "data", help_heading = DATA)]
    split: Vec<String>,
    /// Stores N examples of each split, or what the board holds, evenly over the classes
    #[arg(long, value_name = "N|fit", requires = "data", help_heading = DATA)]
    limit: Option<data::Limit>,

    #[command(flatten)]
    destination: DestinationArgs,
    #[command(flatten)]
    release: ReleaseArgs,
}

const PORTS: &str = "Inputs and outputs";
const INT8: &str = "Quantising";
const DATA: &str = "Tensors and datasets";
const DEPLOYING: &str = "Flashing and signing";

pub fn run(args: Args) -> Result<()> {
    files::expect_writable(&args.out)?;
    args.destination.check(&args.out, args.board.as_deref())?;
    let build = Build {
        model: args.model.map(Model::File),
        source: args.source.into(),
        preprocessing: args.preprocessing.into(),
        streaming: args.window.with_prep(args.prep),
        calibrate: args.calibrate,
        options: compile::Options {
            core: args.core,
            input_type: args.input_type,
            output_type: args.output_type,
            calibration: None,
            precision: args.precision,
            stream: None,
            keep_float: args.keep_float,
            max_loss: args.max_loss,
            keep_dead_channels: args.keep_dead_channels,
            budget: compile::Budget { ram: args.ram, ..Default::default() },
        },
        tensors: args.tensors,
        cast: args.cast,
        data: data::Request {
            sources: args.data,
            splits: args.split,
            limit: args.limit,
            labels: args.labels,
        },
        board: args.board,
        flash: args.flash,
        clock: args.clock,
        release: args.release.into(),
    };
    let (built, inputs) = build.run_watched();
    let (built, out) = (built?, args.out.canonicalize().ok());
    let is_input = out.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == out);
    if is_input && !data::stored::is_image(&args.out) {
        refuse!("{} is one of the inputs", args.out.display(); "give -o another name");
    }
    let report = args.json.then(|| as_json(&built)).transpose()?;
    args.destination.write(&args.out, &built, &inputs)?;
    match report {
        Some(report) => {
            built.fidelity.iter().for_each(|fidelity| log::info!("{fidelity}"));
            output::json(&report);
        }
        None => say!("{built}"),
    }
    Ok(())
}

fn as_json(built: &Built) -> Result<Value> {
    // By way of text, where a float of 32 bits has its shortest digits.
    let inspected = serde_json::to_string(&inspect::image::Report::of(&built.image)?);
    let mut report: Value = inspected.and_then(|it| it.parse()).map_err(crate::Error::new)?;
    let estimate = built.estimate();
    let time = estimate.and_then(|it| it.time);
    report["core"] = json!(estimate.map(|it| it.core));
    report["code_bytes"] = json!(estimate.map(|it| it.code_bytes));
    report["stack_bytes"] = json!(estimate.map(|it| it.stack_bytes));
    report["estimated_instructions"] = json!(time.map(|it| it.instructions));
    report["estimated_cycles"] = json!(time.map(|it| it.cycles));
    report["estimated_ms"] = json!(estimate.and_then(|it| it.milliseconds(built.clock)));
    Ok(report)
}

fn one_of(types: &'static [DType]) -> impl TypedValueParser<Value = DType> {
    PossibleValuesParser::new(types.iter().map(|dtype| dtype.name())).try_map(|name| {
        types.iter().copied().find(|dtype| dtype.name() == name).ok_or("no such type")
    })
}
