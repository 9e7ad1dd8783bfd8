//! The types of layer that are read, and how each spells its parameters.

use tazzina::net::{
    ArgMax, BatchNorm, Bias, Concat, Convolution, Crop, Dropout, Eltwise, Elu, Embed, Exp, Filler,
    Flatten, InnerProduct, Interp, Kind, Log, Lrn, Numbers, Operation, PRelu, Parameter, Permute,
    PoolMethod, Pooling, Power, Relu, Reshape, Scale, Slice, Softmax, Threshold, Tile, Upsample,
};
use tazzina::op::{LrnRegion, Op, Pair, Rounding};
use tazzina::tensor::Element;

use super::block::Block;
use super::literal::Literal;
use super::nodes::{Computation, Recipe};
use super::{detection, recipes};
use crate::Result;
use crate::import::common::Operator;
use crate::import::common::typical::*;

/// The name of a layer's block of parameters, if it has one, and what reads that block.
pub struct Parameters {
    pub block: &'static str,
    reader: Reader,
}

enum Reader {
    Kind(ReadKind),
    Recipe(ReadRecipe),
}

type ReadKind = for<'b> fn(&'b Block<'_>) -> Result<Kind<'b>>;
type ReadRecipe = fn(&Block<'_>) -> Result<Recipe>;

impl Parameters {
    /// Reads the whole block.
    pub fn computation<'b>(&self, block: &'b Block<'_>) -> Result<Computation<'b>> {
        let computation = match self.reader {
            Reader::Kind(read) => Computation::Kind(read(block)?),
            Reader::Recipe(read) => Computation::Recipe(read(block)?),
        };
        block.finish().map(|()| computation)
    }
}

pub type LayerType = Operator<Parameters>;

const fn row(
    name: &'static str,
    block: &'static str,
    becomes: &'static [Op],
    read: ReadKind,
) -> LayerType {
    Operator { name, becomes, read: Parameters { block, reader: Reader::Kind(read) } }
}

const fn rare(
    name: &'static str,
    block: &'static str,
    becomes: &'static [Op],
    read: ReadRecipe,
) -> LayerType {
    Operator { name, becomes, read: Parameters { block, reader: Reader::Recipe(read) } }
}

/// The parameters that `$start` has, with each of the named fields that the block gives.
macro_rules! read {
    ($block:ident, $start:expr; $($field:ident),* $(; ignoring $($ignored:ident),*)?) => {{
        let mut parameters = $start;
        $(if let Some(value) = FromField::read($block, stringify!($field))? {
            parameters.$field = value;
        })*
        $($block.allow(&[$(stringify!($ignored)),*]);)?
        Ok(parameters.into())
    }};
}

/// Every type of layer that computes something.
#[rustfmt::skip]
pub const LAYERS: &[LayerType] = &[
    row("AbsVal", "", &[ABS], |_| Ok(Kind::AbsVal)),
    row("ArgMax", "argmax_param", &[ARG_MAX], |b| read!(b, ArgMax::new(); out_max_val, top_k, axis)),
    rare("Axpy", "", &[MUL, ADD], recipes::axpy),
    row("BatchNorm", "batch_norm_param", &[SUB, MUL], batch_norm),
    row("Bias", "bias_param", &[ADD], |b| read!(b, Bias::new(); axis, num_axes, filler)),
    row("BNLL", "", &[SOFTPLUS], |_| Ok(Kind::Bnll)),
    rare("Clip", "clip_param", &[CLAMP], recipes::clip),
    row("Concat", "concat_param", &[CONCAT], |b| Ok(Concat::new().axis(axis(b, "concat_dim")?).into())),
    row("Convolution", "convolution_param", &[CONVOLUTION], |b| filters(b).map(Kind::Convolution)),
    row("ConvolutionDepthwise", "convolution_param", &[CONVOLUTION], |b| filters(b).map(Kind::ConvolutionDepthwise)),
    row("Crop", "crop_param", &[SLICE], |b| read!(b, Crop::new(); axis, offset)),
    row("Deconvolution", "convolution_param", &[DECONVOLUTION], |b| filters(b).map(Kind::Deconvolution)),
    row("DepthwiseConvolution", "convolution_param", &[CONVOLUTION], |b| filters(b).map(Kind::Convolution)),
    rare("DetectionOutput", "detection_output_param", &[SUPPRESSION, CONCAT], detection::detection_output),
    row("Dropout", "dropout_param", &[], |b| read!(b, Dropout::new(); dropout_ratio)),
    row("Eltwise", "eltwise_param", &[ADD, MUL, MAX], eltwise),
    row("ELU", "elu_param", &[ELU], |b| read!(b, Elu::new(); alpha)),
    row("Embed", "embed_param", &[GATHER], |b| read!(b, Embed::new(0, 0); input_dim, num_output, bias_term, weight_filler, bias_filler)),
    row("Exp", "exp_param", &[EXP], |b| read!(b, Exp::new(); base, scale, shift)),
    row("Flatten", "flatten_param", &[RESHAPE], |b| read!(b, Flatten::new(); axis, end_axis)),
    row("InnerProduct", "inner_product_param", &[INNER_PRODUCT], inner_product),
    row("Interp", "interp_param", &[RESIZE], interp),
    row("Log", "log_param", &[LOG], |b| read!(b, Log::new(); base, scale, shift)),
    row("LRN", "lrn_param", &[LRN], |b| read!(b, Lrn::new(); local_size, alpha, beta, norm_region, k; ignoring engine)),
    rare("MVN", "mvn_param", &[REDUCE, SUB, POWER, MUL], recipes::mean_variance),
    rare("Normalize", "norm_param", &[POWER, REDUCE, MUL], recipes::normalise),
    row("Parameter", "parameter_param", &[], |b| Ok(Parameter::new(shape(b)?).into())),
    row("Permute", "permute_param", &[PERMUTE], |b| read!(b, Permute::new(&[]); order)),
    row("Pooling", "pooling_param", &[POOLING], pooling),
    row("Power", "power_param", &[POWER], |b| read!(b, Power::new(); power, scale, shift)),
    row("PReLU", "prelu_param", &[PRELU], |b| read!(b, PRelu::new(); channel_shared, filler)),
    rare("PriorBox", "prior_box_param", &[], detection::prior_box),
    rare("Reduction", "reduction_param", &[REDUCE], recipes::reduction),
    row("ReLU", "relu_param", &[RELU, LEAKY_RELU], |b| read!(b, Relu::new(); negative_slope; ignoring engine)),
    row("ReLU6", "", &[CLAMP], |_| Ok(Kind::Relu6)),
    row("Reshape", "reshape_param", &[RESHAPE], |b| read!(b, Reshape::new(shape(b)?); axis, num_axes)),
    row("Scale", "scale_param", &[MUL, ADD], |b| read!(b, Scale::new(); axis, num_axes, bias_term, filler, bias_filler)),
    rare("ShuffleChannel", "shuffle_channel_param", &[PERMUTE], recipes::shuffle),
    row("Sigmoid", "sigmoid_param", &[SIGMOID], |b| engine_only(b, Kind::Sigmoid)),
    row("Silence", "", &[], |_| Ok(Kind::Silence)),
    row("Slice", "slice_param", &[SLICE], |b| read!(b, Slice::new().axis(axis(b, "slice_dim")?); slice_point)),
    row("Softmax", "softmax_param", &[SOFTMAX], |b| read!(b, Softmax::new(); axis; ignoring engine)),
    row("Split", "", &[], |_| Ok(Kind::Split)),
    rare("Swish", "swish_param", &[SIGMOID, MUL], recipes::swish),
    row("TanH", "tanh_param", &[TANH], |b| engine_only(b, Kind::TanH)),
    row("Threshold", "threshold_param", &[THRESHOLD], |b| read!(b, Threshold::new(); threshold)),
    row("Tile", "tile_param", &[SLICE], |b| read!(b, Tile::new(0); tiles, axis)),
    row("Upsample", "upsample_param", &[RESIZE, UNPOOLING], upsample),
];

/// The types of `layers`, in the order of their numbers. Each is written in capitals.
#[rustfmt::skip]
pub const V1_TYPES: [(&str, &str); 40] = [
    ("NONE", "None"), ("ACCURACY", "Accuracy"), ("BNLL", "BNLL"), ("CONCAT", "Concat"),
    ("CONVOLUTION", "Convolution"), ("DATA", "Data"), ("DROPOUT", "Dropout"),
    ("EUCLIDEAN_LOSS", "EuclideanLoss"), ("FLATTEN", "Flatten"), ("HDF5_DATA", "HDF5Data"),
    ("HDF5_OUTPUT", "HDF5Output"), ("IM2COL", "Im2col"), ("IMAGE_DATA", "ImageData"),
    ("INFOGAIN_LOSS", "InfogainLoss"), ("INNER_PRODUCT", "InnerProduct"), ("LRN", "LRN"),
    ("MULTINOMIAL_LOGISTIC_LOSS", "MultinomialLogisticLoss"), ("POOLING", "Pooling"),
    ("RELU", "ReLU"), ("SIGMOID", "Sigmoid"), ("SOFTMAX", "Softmax"),
    ("SOFTMAX_LOSS", "SoftmaxWithLoss"), ("SPLIT", "Split"), ("TANH", "TanH"),
    ("WINDOW_DATA", "WindowData"), ("ELTWISE", "Eltwise"), ("POWER", "Power"),
    ("SIGMOID_CROSS_ENTROPY_LOSS", "SigmoidCrossEntropyLoss"), ("HINGE_LOSS", "HingeLoss"),
    ("MEMORY_DATA", "MemoryData"), ("ARGMAX", "ArgMax"), ("THRESHOLD", "Threshold"),
    ("DUMMY_DATA", "DummyData"), ("SLICE", "Slice"), ("MVN", "MVN"), ("ABSVAL", "AbsVal"),
    ("SILENCE", "Silence"), ("CONTRASTIVE_LOSS", "ContrastiveLoss"), ("EXP", "Exp"),
    ("DECONVOLUTION", "Deconvolution"),
];

/// A parameter that one field of the same name gives.
trait FromField<'b>: Sized {
    fn read(block: &'b Block<'_>, name: &'static str) -> Result<Option<Self>>;
}

macro_rules! from_literals {
    ($($type:ty),*) => {
        $(impl FromField<'_> for $type {
            fn read(block: &Block<'_>, name: &'static str) -> Result<Option<Self>> {
                block.optional(name)
            }
        })*
    };
}

from_literals!(bool, i32, usize, f32, LrnRegion, Operation, PoolMethod);

impl<T: Element + for<'a> Literal<'a>> FromField<'_> for Option<T> {
    fn read(block: &Block<'_>, name: &'static str) -> Result<Option<Self>> {
        block.optional(name).map(Some)
    }
}

impl<'b, T: Element + for<'a> Literal<'a>> FromField<'b> for Numbers<'b, T> {
    fn read(block: &'b Block<'_>, name: &'static str) -> Result<Option<Self>> {
        Ok(Some(block.keep(&block.all(name)?)))
    }
}

/// Only training reads a filler.
impl FromField<'_> for Option<Filler> {
    fn read(block: &Block<'_>, name: &'static str) -> Result<Option<Self>> {
        block.block(name).map(|_| None)
    }
}

fn engine_only<'b>(b: &Block<'_>, kind: Kind<'b>) -> Result<Kind<'b>> {
    b.allow(&["engine"]);
    Ok(kind)
}

fn shape<'b, T: Element + for<'a> Literal<'a>>(b: &'b Block<'_>) -> Result<Numbers<'b, T>> {
    Ok(b.keep(&b.block("shape")?.dims()?))
}

fn axis(b: &Block<'_>, old_name: &'static str) -> Result<i32> {
    b.deprecate(old_name, "`axis`");
    match (b.optional("axis")?, b.optional(old_name)?) {
        (Some(_), Some(_)) => Err(b.blame(old_name, error!("give axis or {old_name}, not both"))),
        (new, old) => Ok(new.or(old).unwrap_or(1)),
    }
}

const KERNEL: [&str; 3] = ["kernel_size", "kernel_h", "kernel_w"];
const STRIDE: [&str; 3] = ["stride", "stride_h", "stride_w"];
const PAD: [&str; 3] = ["pad", "pad_h", "pad_w"];

/// A size from a repeated field: one value for both axes, or one for each.
fn repeated(b: &Block<'_>, name: &'static str) -> Result<Option<Pair>> {
    match b.all::<usize>(name)?[..] {
        [] => Ok(None),
        [both] => Ok(Some(both.into())),
        [height, width] => Ok(Some(Pair { height, width })),
        ref more => {
            let error = error!("expected one or two values of {name}, found {}", more.len());
            Err(b.blame(name, error.help("convolutions over three axes are not supported")))
        }
    }
}

fn single(b: &Block<'_>, name: &'static str) -> Result<Option<Pair>> {
    Ok(b.optional::<usize>(name)?.map(Pair::from))
}

/// A size from the first of `names`, as `whole` reads it, or from the other two.
fn pair(
    b: &Block<'_>,
    names: [&'static str; 3],
    whole: fn(&Block<'_>, &'static str) -> Result<Option<Pair>>,
    for_missing_half: Option<usize>,
) -> Result<Option<Pair>> {
    let [name, height_name, width_name] = names;
    let (height, width) = (b.optional(height_name)?, b.optional(width_name)?);
    let given = if height.is_some() { height_name } else { width_name };
    match (whole(b, name)?, height.or(for_missing_half), width.or(for_missing_half)) {
        (both, ..) if height.or(width).is_none() => Ok(both),
        (None, Some(height), Some(width)) => Ok(Some(Pair { height, width })),
        _ => {
            Err(b.blame(given, error!("give {name} alone, or both {height_name} and {width_name}")))
        }
    }
}

/// A height and a width that count only together.
fn size(b: &Block<'_>, height: &'static str, width: &'static str) -> Result<Option<Pair>> {
    let size = b.optional::<usize>(height)?.zip(b.optional::<usize>(width)?);
    for (name, other) in [(height, width), (width, height)].into_iter().filter(|_| size.is_none()) {
        b.warn(name, format!("`{name}` has no effect without `{other}`"));
    }
    Ok(size.map(Pair::from))
}

fn filters(b: &Block<'_>) -> Result<Convolution> {
    let sizes = Convolution::new(0, pair(b, KERNEL, repeated, None)?.unwrap_or(0.into()))
        .stride(pair(b, STRIDE, repeated, None)?.unwrap_or(1.into()))
        .pad(pair(b, PAD, repeated, Some(0))?.unwrap_or(0.into()))
        .dilation(repeated(b, "dilation")?.unwrap_or(1.into()));
    read!(b, sizes; num_output, group, bias_term, axis, weight_filler, bias_filler;
        ignoring engine, force_nd_im2col)
}

fn pooling<'b>(b: &'b Block<'_>) -> Result<Kind<'b>> {
    let sizes = Pooling::new(PoolMethod::Max, pair(b, KERNEL, single, None)?.unwrap_or(0.into()))
        .stride(pair(b, STRIDE, single, None)?.unwrap_or(1.into()))
        .pad(pair(b, PAD, single, None)?.unwrap_or(0.into()))
        .ceil_mode(b.optional("round_mode")? != Some(Rounding::Down));
    read!(b, sizes; pool, ceil_mode, global_pooling; ignoring engine)
}

fn inner_product<'b>(b: &'b Block<'_>) -> Result<Kind<'b>> {
    read!(b, InnerProduct::new(0); num_output, bias_term, axis, transpose, weight_filler, bias_filler)
}

fn batch_norm<'b>(b: &'b Block<'_>) -> Result<Kind<'b>> {
    read!(b, BatchNorm::new(); use_global_stats, eps; ignoring moving_average_fraction, engine)
}

fn eltwise<'b>(b: &'b Block<'_>) -> Result<Kind<'b>> {
    read!(b, Eltwise::new(Operation::Sum); operation, coeff; ignoring stable_prod_grad)
}

fn upsample<'b>(b: &'b Block<'_>) -> Result<Kind<'b>> {
    let sizes = Upsample::new()
        .scale(pair(b, ["scale", "scale_h", "scale_w"], single, None)?)
        .size(size(b, "upsample_h", "upsample_w")?);
    read!(b, sizes; pad_out_h, pad_out_w)
}

fn interp<'b>(b: &'b Block<'_>) -> Result<Kind<'b>> {
    let sizes = Interp::new()
        .size(size(b, "height", "width")?)
        .zoom_factor(b.optional::<usize>("zoom_factor")?)
        .shrink_factor(b.optional::<usize>("shrink_factor")?);
    read!(b, sizes; pad_beg, pad_end)
}
