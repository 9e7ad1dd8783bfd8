//! `--constant`: inputs that are given their values at build time.

use std::path::Path;

use tazzina::tensor::DType;

use crate::Result;
use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::import::{Source, tensors};

/// The values that `--constant` gives an input of this type, if it gives any. `lengths` are those
/// of its axes, as far as the model fixes them.
pub fn given_constant(
    source: &Source,
    input: &str,
    dtype: DType,
    lengths: Option<&[Option<usize>]>,
) -> Result<Option<Tensor>> {
    let Some((_, path)) = source.constants.iter().rfind(|(name, _)| name == input) else {
        return Ok(None);
    };
    let tensor = choose(path, input).and_then(|tensor| {
        let shape = tensor.shape();
        let fits = |lengths: &[Option<usize>]| {
            let mut pairs = lengths.iter().zip(shape.iter());
            lengths.len() == shape.rank()
                && pairs.all(|(own, given)| own.is_none_or(|it| it == *given))
        };
        if let Some(lengths) = lengths.filter(|lengths| !fits(lengths)) {
            let shown = |length: &Option<usize>| length.map_or("N".into(), |it| it.to_string());
            let wanted = lengths.iter().map(shown).collect::<Vec<_>>().join("x");
            refuse!("it has the shape {shape}, and the input {input:?} has {wanted}";
                "save the values in the input's shape");
        }
        if dtype.is_float() { tensor.cast(dtype) } else { tensor.cast_exactly(dtype) }
    });
    tensor.map(Some).in_file(path)
}

/// The tensor that has the input's name, or else the file's only one.
fn choose(path: &Path, input: &str) -> Result<Tensor> {
    let mut all = tensors::open(path)?;
    match all.iter().position(|(name, _)| name == input).or((all.len() == 1).then_some(0)) {
        Some(index) => all.swap_remove(index).1.load(),
        None => Err(error!("none of its {} tensors is called {input:?}", all.len())
            .suggest(input, all.iter().map(|(name, _)| name.as_str()))
            .help("give the tensor that name, or a file of its own")),
    }
}
