//! Hugging Face's file of tensors: a JSON table, then their bytes.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tazzina::tensor::{DType, Shape};

use crate::error::Context;
use crate::tensor::{NamedTensors, Tensor};
use crate::{Error, Result};

const TYPES: [(DType, Dtype); 12] = [
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::I8, Dtype::I8),
    (DType::U16, Dtype::U16),
    (DType::I16, Dtype::I16),
    (DType::U32, Dtype::U32),
    (DType::I32, Dtype::I32),
    (DType::U64, Dtype::U64),
    (DType::I64, Dtype::I64),
    (DType::F16, Dtype::F16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
];

/// The format keeps no order, so the tensors come in bytewise order of their names.
pub fn read(bytes: &[u8]) -> Result<NamedTensors> {
    let file = SafeTensors::deserialize(bytes)
        .map_err(|cause| error!("this safetensors file is truncated or damaged ({cause})"))
        .help("copy or save the file again")?;
    let mut views = file.tensors();
    views.sort_by(|(a, _), (b, _)| a.cmp(b));
    let named = |(name, view): (String, TensorView)| {
        let tensor = tensor(&name, &view).at(|| format!("tensor {name:?}"))?;
        Ok((name, tensor))
    };
    views.into_iter().map(named).collect()
}

fn tensor(name: &str, view: &TensorView) -> Result<Tensor> {
    let shape = Shape::new(view.shape())?;
    match TYPES.iter().find(|&&(_, theirs)| theirs == view.dtype()) {
        Some(&(dtype, _)) => Tensor::from_bytes(dtype, shape, view.data()),
        None if view.dtype() == Dtype::BF16 => {
            log::warn!("{name:?} is bfloat16, and becomes the same numbers in f32");
            let halves = view.data().as_chunks().0.iter();
            let widened: Vec<_> = halves.flat_map(|&[low, high]| [0, 0, low, high]).collect();
            Tensor::from_bytes(DType::F32, shape, &widened)
        }
        None => refuse!("the type {} is not supported", view.dtype(); "save it as float32"),
    }
}

pub fn encode(tensors: &NamedTensors) -> Result<Vec<u8>> {
    let mut views = Vec::new();
    for (name, tensor) in tensors {
        if name == "__metadata__" {
            refuse!("safetensors keeps the name {name:?} for itself"; "write an .npz instead");
        }
        let found = TYPES.iter().find(|&&(ours, _)| ours == tensor.dtype());
        let &(_, dtype) = found.expect("the table has every type");
        let view = TensorView::new(dtype, tensor.shape().to_vec(), tensor.bytes());
        views.push((name, view.map_err(Error::new)?));
    }
    safetensors::serialize(views, None).map_err(Error::new)
}
