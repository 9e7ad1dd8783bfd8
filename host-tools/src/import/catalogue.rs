//! Every format's operators, with what they become and how that runs.

use tazzina::op::Op;
use tazzina::tensor::DType;

use super::common::Operator;
use super::{caffe, onnx, tflite};
use crate::ir::Int8Rule;

/// Of the layers Add and Reduce, only a sum of equal shapes and a mean are tuned.
const SUMS: &[&str] = &["ADD", "Add", "Eltwise", "Sum", "com.microsoft.QLinearAdd"];
const MEANS: &[&str] =
    &["GlobalAveragePool", "MEAN", "ReduceMean", "com.microsoft.QLinearGlobalAveragePool"];

const QUANTISED: &str = "f32, int8, int16";

/// One operator of one format.
pub struct Entry {
    pub format: &'static str,
    pub name: &'static str,
    /// What it usually becomes. There are none if it ends on the host.
    pub layers: &'static [Op],
    /// The types that it runs in.
    pub precision: &'static str,
    /// Those of TFLite Micro's kernel, if it has one.
    pub in_micro: Option<&'static str>,
}

impl Entry {
    fn new<Read>(format: &'static str, operator: &Operator<Read>) -> Self {
        let Operator { name, becomes: layers, .. } = *operator;
        let has_int8 =
            layers.iter().all(|op| *op == Op::Convert || Int8Rule::of(op) != Int8Rule::Never);
        let precision = match (layers, has_int8) {
            ([], _) => "any",
            (_, true) => QUANTISED,
            (_, false) => "f32",
        };
        Self { format, name, layers, precision, in_micro: None }
    }

    /// The instructions that it is tuned for in int8.
    pub fn tuned_for(&self) -> Option<&'static str> {
        match *self.layers.first().filter(|_| self.precision.contains("int8"))? {
            Op::Convolution(_) | Op::Deconvolution(_) | Op::InnerProduct(_) => {
                Some("Thumb-2, DSP, Helium")
            }
            op if matches!(op, Op::Pooling(_) | Op::MatMul(_)) || MEANS.contains(&self.name) => {
                Some("DSP, Helium")
            }
            _ => SUMS.contains(&self.name).then_some("Helium"),
        }
    }
}

pub fn entries() -> impl Iterator<Item = Entry> {
    let caffe = caffe::LAYERS.iter().map(|operator| Entry::new("Caffe", operator));
    let onnx = onnx::OPERATORS
        .iter()
        .chain(onnx::CONTRIB_OPERATORS)
        .map(|operator| Entry::new("ONNX", operator));
    let quantised = onnx::QUANTISED_OPERATORS.iter().map(|operator| Entry::new("ONNX", operator));
    let dynamic = onnx::DYNAMIC_OPERATORS.iter().map(|operator| Entry::new("ONNX", operator));
    let tflite = tflite::OPERATORS.iter().map(|operator| {
        let entry = Entry::new("TFLite", operator);
        let in_micro =
            micro_operators().find(|&(name, _)| is_named(operator.name, name)).map(|it| it.1);
        let precision = match operator.read {
            _ if entry.layers.is_empty() => entry.precision,
            tflite::Read::Float(_) => "f32",
            tflite::Read::Either([DType::I8], ..) => "f32, int8",
            tflite::Read::Typed(_) => in_micro.unwrap_or(entry.precision),
            _ => QUANTISED,
        };
        Entry { precision, in_micro, ..entry }
    });
    caffe.chain(onnx).chain(dynamic).chain(quantised).chain(tflite)
}

fn micro_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    tflite::MICRO_OPERATORS.lines().filter_map(|line| line.split_once(' '))
}

fn is_named(row: &str, name: &str) -> bool {
    row.trim_end_matches(" (custom)") == name
}

/// The operators of TFLite Micro that are not read, each with its types there.
pub fn only_in_micro() -> impl Iterator<Item = (&'static str, &'static str)> {
    micro_operators()
        .filter(|(name, _)| !tflite::OPERATORS.iter().any(|row| is_named(row.name, name)))
}
