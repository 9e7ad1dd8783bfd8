//! Every format's operators, with what they become and how that runs.

use super::import::Operator;
use super::{caffe, onnx, tflite};

/// The layers for which [`Int8Rule`](crate::graph::Int8Rule) has no int8.
const FLOAT_ONLY: &[&str] = &[
    "ArgMax",
    "Div",
    "Equal",
    "Greater",
    "GreaterOrEqual",
    "LRN",
    "MatMul",
    "PoolingMask",
    "Pow",
    "Recurrent",
    "Select",
    "Unpooling",
];

/// The layers that have code of their own for some instructions.
const TUNED: &[(&str, &str)] = &[
    ("Convolution", "DSP, Helium, FPU"),
    ("Deconvolution", "DSP, Helium, FPU"),
    ("InnerProduct", "DSP, Helium, FPU"),
    ("Pooling", "DSP"),
];

/// One operator of one format.
pub struct Entry {
    pub format: &'static str,
    pub name: &'static str,
    /// What it usually becomes. There are none if it ends on the host.
    pub layers: &'static [&'static str],
    pub has_int8: bool,
}

impl Entry {
    fn new<Read>(format: &'static str, operator: &Operator<Read>) -> Self {
        let Operator { name, becomes: layers, .. } = *operator;
        let is_log_softmax = name.replace('_', "").eq_ignore_ascii_case("LogSoftmax");
        let has_int8 = !is_log_softmax && !layers.iter().any(|layer| FLOAT_ONLY.contains(layer));
        Self { format, name, layers, has_int8 }
    }

    /// The instructions that its first layer is tuned for.
    pub fn tuned_for(&self) -> Option<&'static str> {
        let tuned = TUNED.iter().find(|(layer, _)| self.layers.first() == Some(layer));
        tuned.map(|&(_, instructions)| instructions)
    }
}

pub fn entries() -> impl Iterator<Item = Entry> {
    let caffe = caffe::LAYERS.iter().map(|operator| Entry::new("Caffe", operator));
    let onnx = onnx::OPERATORS.iter().map(|operator| Entry::new("ONNX", operator));
    let quantised = onnx::QUANTISED_OPERATORS.iter().map(|operator| Entry::new("ONNX", operator));
    let tflite = tflite::OPERATORS.iter().map(|operator| Entry {
        has_int8: !matches!(operator.read, tflite::Read::Float(_)),
        ..Entry::new("TFLite", operator)
    });
    caffe.chain(onnx).chain(quantised).chain(tflite)
}
