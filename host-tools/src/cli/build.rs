use std::path::PathBuf;

use clap::ArgGroup;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tazzina::tensor::DType;

use super::source_args::SourceArgs;
use crate::board::Board;
use crate::build::{Build, Mean, Model};
use crate::deploy::contents::Contents;
use crate::deploy::format::Format;
use crate::formats::tensors::Prefixed;
use crate::target::Core;
use crate::{Result, compile, data, files};

const PORT_TYPES: &[DType] = &[DType::F32, DType::U8, DType::I8, DType::I16];

/// Makes a flash image of a model, tensors and datasets, and checks that it fits a board
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("content").args(["model", "tensors", "data"]).required(true).multiple(true),
    after_help = "Examples:\n  \
        tazzina build kws.tflite --board nrf52840-dk -o kws.bin\n  \
        tazzina build net.onnx --scale 0.00392 --input-type u8 --calibrate pictures/ -o net.bin\n  \
        tazzina build --tensors tables.npz --data test=test.amat -o data.bin"
)]
pub struct Args {
    /// A .prototxt, .onnx or .tflite file
    model: Option<PathBuf>,
    /// Where the image goes: as it is, or in a .hex, .uf2 or .elf file
    #[arg(short, value_name = "IMAGE")]
    out: PathBuf,
    /// The board to tune for and fit: one of `tazzina boards`, or a .toml file
    #[arg(long, conflicts_with = "core")]
    board: Option<PathBuf>,
    /// The core to tune for, with no board to fit
    #[arg(long)]
    core: Option<Core>,
    /// Computes even the channels that provably change no output
    #[arg(long, requires = "model")]
    keep_dead_channels: bool,

    #[command(flatten)]
    source: SourceArgs,

    /// What the image subtracts from the first input: numbers, or a .binaryproto or .npy file
    #[arg(long, value_name = "FILE|N[,N,N]", value_parser = mean, allow_hyphen_values = true, requires = "model", help_heading = PORTS)]
    mean: Option<Mean>,
    /// What it then multiplies by
    #[arg(long, value_name = "N[,N,N]", value_delimiter = ',', allow_hyphen_values = true, requires = "model", help_heading = PORTS)]
    scale: Option<Vec<f32>>,
    /// The type of the inputs, if not the model's own
    #[arg(long, value_name = "TYPE", value_parser = one_of(PORT_TYPES), requires = "model", help_heading = PORTS)]
    input_type: Option<DType>,
    /// The type of the outputs, if not the model's own
    #[arg(long, value_name = "TYPE", value_parser = one_of(PORT_TYPES), requires = "model", help_heading = PORTS)]
    output_type: Option<DType>,
    /// A text file with the name of a class on each line
    #[arg(long, value_name = "FILE", help_heading = PORTS)]
    labels: Option<PathBuf>,

    /// Makes a float model int8, from what it does on these examples
    #[arg(long, value_name = "DATA", requires = "model", help_heading = INT8)]
    calibrate: Option<PathBuf>,
    /// Leaves a layer in float
    #[arg(long, value_name = "LAYER", requires = "calibrate", help_heading = INT8)]
    keep_float: Vec<String>,
    /// Fails if int8 loses more percentage points of accuracy, or of agreement without labels
    #[arg(long, value_name = "POINTS", value_parser = points, requires = "calibrate", help_heading = INT8)]
    max_loss: Option<f64>,

    /// A file of tensors for the image's dictionary
    #[arg(long, value_name = "[PREFIX=]FILE", help_heading = DATA)]
    tensors: Vec<Prefixed>,
    /// Narrows those tensors to this type
    #[arg(long, value_name = "TYPE", value_parser = one_of(DType::ALL), requires = "tensors", help_heading = DATA)]
    cast: Option<DType>,
    /// Examples to store: an amat file, a Shapeset folder, pictures by class, or arrays
    #[arg(long, value_name = "[SPLIT=]DATA", help_heading = DATA)]
    data: Vec<data::Source>,
    /// Stores only the splits that are named
    #[arg(long, value_name = "NAME", requires = "data", help_heading = DATA)]
    split: Vec<String>,
    /// Stores N examples of each split, or what the board holds, evenly over the classes
    #[arg(long, value_name = "N|fit", requires = "data", help_heading = DATA)]
    limit: Option<data::Limit>,

    /// Where a .hex, .uf2 or .elf file puts the image [default: the board's image area]
    #[arg(long, value_parser = address, help_heading = DEPLOYING)]
    address: Option<u32>,
    /// Signs the image with a secret key from `tazzina keygen`
    #[arg(long, value_name = "KEY", help_heading = DEPLOYING)]
    sign: Option<PathBuf>,
    /// The signed image's number. A board takes none lower than that of the one it runs
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sign", help_heading = DEPLOYING)]
    sequence: u64,
}

const PORTS: &str = "Inputs and outputs";
const INT8: &str = "Quantising";
const DATA: &str = "Tensors and datasets";
const DEPLOYING: &str = "Flashing and signing";

pub fn run(args: Args) -> Result<()> {
    let format = Format::of(&args.out);
    if format != Format::Raw && args.address.is_none() && args.board.is_none() {
        refuse!("{} needs the image's address", args.out.display(); "give --board or --address");
    }
    let build = Build {
        model: args.model.map(Model::File),
        source: args.source.into(),
        mean: args.mean,
        scale: args.scale,
        calibrate: args.calibrate,
        max_loss: args.max_loss,
        options: compile::Options {
            core: args.core,
            input_type: args.input_type,
            output_type: args.output_type,
            calibration: None,
            keep_float: args.keep_float,
            keep_dead_channels: args.keep_dead_channels,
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
        signing: args.sign.map(|key| (key, args.sequence)),
    };
    let (built, inputs) = files::watching(|| build.run());
    let (built, out) = (built?, args.out.canonicalize().ok());
    let is_input = out.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == out);
    if is_input && !data::stored::is_image(&args.out) {
        refuse!("{} is one of the inputs", args.out.display(); "give -o another name");
    }
    let (board, mut contents) = (built.board.as_ref(), Contents::default());
    contents.add(args.address.or(board.map(Board::image_address)).unwrap_or(0), built.bytes())?;
    files::write(&args.out, &format.encode(&contents, board)?)?;
    say!("{built}");
    Ok(())
}

fn address(text: &str) -> Result<u32, &'static str> {
    let text = text.replace('_', "").to_lowercase();
    let number =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
    number.map_err(|_| "expected a 32-bit address, such as 0x08040000")
}

fn mean(text: &str) -> Result<Mean, String> {
    let numbers: Result<_, _> = text.split(',').map(|number| number.trim().parse()).collect();
    Ok(numbers.map_or_else(|_| Mean::File(text.into()), Mean::Numbers))
}

fn points(text: &str) -> Result<f64, &'static str> {
    let points = text.trim_end_matches('%').parse().ok();
    points.filter(|points| (0.0..=100.0).contains(points)).ok_or("expected a number from 0 to 100")
}

fn one_of(types: &'static [DType]) -> impl TypedValueParser<Value = DType> {
    PossibleValuesParser::new(types.iter().map(|dtype| dtype.name())).try_map(|name| {
        types.iter().copied().find(|dtype| dtype.name() == name).ok_or("no such type")
    })
}
