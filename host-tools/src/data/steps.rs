//! Examples that hold several consecutive steps of a model with state.

use tazzina::tensor::Shape;

use super::fit::squeezed;
use super::{Array, Examples, InputSpec};
use crate::Result;
use crate::base::tensor::Tensor;

/// How a model takes examples: each as so many inferences in a row.
#[derive(Clone, Debug)]
pub struct Steps {
    pub count: usize,
    inputs: Vec<InputSpec>,
    /// The inputs of all steps together.
    pub whole: Vec<InputSpec>,
}

impl Steps {
    /// An example is one step, unless the model has state and each of its arrays is the same
    /// number of inputs one after another.
    pub fn of(examples: &Examples, inputs: &[InputSpec], has_state: bool) -> Result<Self> {
        let (mut counts, mut whole) = (Vec::new(), Vec::new());
        for input in inputs.iter().filter(|_| has_state) {
            let array = examples.array(input, inputs.len())?;
            if !matches!(array, Array::Pictures(_)) {
                let shape = array.natural()?.1;
                counts.push(count(&shape, &input.shape));
                whole.push(InputSpec { shape, ..input.clone() });
            }
        }
        let inputs = inputs.to_vec();
        Ok(match counts.first() {
            Some(&count @ 2..) if counts == vec![count; inputs.len()] => {
                Self { count, inputs, whole }
            }
            _ => Self { count: 1, whole: inputs.clone(), inputs },
        })
    }

    /// The inputs of each step of an example.
    pub fn read(&self, examples: &Examples, index: usize) -> Result<Vec<Vec<Tensor>>> {
        let whole = examples.inputs(index, &self.whole)?;
        if self.count == 1 {
            return Ok(vec![whole]);
        }
        let step = |step: usize| {
            let part = |(input, all): (&InputSpec, &Tensor)| {
                let size = all.bytes().len() / self.count;
                Tensor::from_bytes(input.dtype, input.shape, &all.bytes()[step * size..][..size])
            };
            self.inputs.iter().zip(&whole).map(part).collect()
        };
        (0..self.count).map(step).collect()
    }
}

/// How many inputs an example holds, stacked on a new axis or joined on their first long one.
fn count(example: &Shape, input: &Shape) -> usize {
    let (found, wanted) = (squeezed(example), squeezed(input));
    let is_joined = found.len() == wanted.len() && found.get(1..) == wanted.get(1..);
    let is_whole = example.elements().is_multiple_of(input.elements());
    if found.ends_with(&wanted) || (is_joined && is_whole) {
        example.elements() / input.elements()
    } else {
        1
    }
}
