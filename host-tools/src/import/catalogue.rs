//! Every format's operators, with what they become and how that runs.

use tazzina::op::Op;

use super::common::Operator;
use super::{caffe, onnx, tflite};
use crate::ir::Int8Rule;

/// Of the layers Add and Reduce, only a sum of equal shapes and a mean are tuned.
const SUMS: &[&str] = &["ADD", "Add", "Eltwise", "Sum", "com.microsoft.QLinearAdd"];
const MEANS: &[&str] =
    &["GlobalAveragePool", "MEAN", "ReduceMean", "com.microsoft.QLinearGlobalAveragePool"];

/// One operator of one format.
pub struct Entry {
    pub format: &'static str,
    pub name: &'static str,
    /// What it usually becomes. There are none if it ends on the host.
    pub layers: &'static [Op],
    pub has_int8: bool,
}

impl Entry {
    fn new<Read>(format: &'static str, operator: &Operator<Read>) -> Self {
        let Operator { name, becomes: layers, .. } = *operator;
        let has_int8 =
            layers.iter().all(|op| *op == Op::Convert || Int8Rule::of(op) != Int8Rule::Never);
        Self { format, name, layers, has_int8 }
    }

    /// The instructions that it is tuned for in int8.
    pub fn tuned_for(&self) -> Option<&'static str> {
        match *self.layers.first().filter(|_| self.has_int8)? {
            Op::Convolution(_) | Op::Deconvolution(_) | Op::InnerProduct(_) => {
                Some("Thumb-2, DSP, Helium")
            }
            op if matches!(op, Op::Pooling(_)) || MEANS.contains(&self.name) => Some("DSP, Helium"),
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
    let tflite = tflite::OPERATORS.iter().map(|operator| Entry {
        has_int8: !matches!(operator.read, tflite::Read::Float(_)),
        ..Entry::new("TFLite", operator)
    });
    caffe.chain(onnx).chain(dynamic).chain(quantised).chain(tflite)
}
