//! What the TFLite and ONNX readers share: a graph builder with numpy's operations, which works
//! out on the host whatever depends on constants and shapes alone.

mod arithmetic;
mod arrays;
mod builder;
mod constants;
mod detection;
mod fold;
mod indexing;
mod integers;
pub mod loops;
mod maps;
mod open_loops;
mod recurrent;
mod state;
pub mod typical;

pub use arithmetic::{Comparison, Formula};
pub use arrays::{Border, axis_among};
pub use builder::Builder;
pub use constants::given_constant;
pub use recurrent::{Operands, States};

use std::collections::{BTreeMap, HashSet};
use std::hash::Hash;

use tazzina::op::Op;
use tazzina::tensor::Shape;

use super::Source;
use crate::base::error::near_miss;
use crate::{Error, Result};

/// A row of a format's table of operators.
pub struct Operator<Read> {
    /// Its name in that format.
    pub name: &'static str,
    /// What it usually becomes, leaving out the reshapes and permutes around that. There is nothing
    /// if it ends on the host.
    pub becomes: &'static [Op],
    pub read: Read,
}

pub const fn row<Read>(name: &'static str, becomes: &'static [Op], read: Read) -> Operator<Read> {
    Operator { name, becomes, read }
}

/// The steps that the `wanted` tensors depend on, in order. `ends` gives a step's inputs and outputs.
pub fn needed<'a, Step, Key: Eq + Hash + 'a>(
    steps: &'a [Step],
    wanted: impl IntoIterator<Item = &'a Key>,
    ends: impl Fn(&'a Step) -> (&'a [Key], &'a [Key]),
) -> Vec<&'a Step> {
    let mut wanted: HashSet<_> = wanted.into_iter().collect();
    let mut kept = Vec::new();
    for step in steps.iter().rev() {
        let (inputs, outputs) = ends(step);
        if outputs.iter().any(|output| wanted.contains(output)) {
            wanted.extend(inputs);
            kept.push(step);
        }
    }
    kept.reverse();
    kept
}

/// Refuses all these operators at once, if there are any. Each comes with its node's name.
pub fn refuse_unsupported(nodes: impl IntoIterator<Item = (String, String)>) -> Result<()> {
    match list_unsupported(nodes) {
        Some(list) => refuse!("{list}";
            "use those that `tazzina operators` lists, or end the model sooner with --output TENSOR"),
        None => Ok(()),
    }
}

/// The sentence that names them.
pub fn list_unsupported(nodes: impl IntoIterator<Item = (String, String)>) -> Option<String> {
    const SHOWN: usize = 12;
    let mut operators = BTreeMap::<_, Vec<_>>::new();
    for (operator, node) in nodes {
        operators.entry(operator).or_default().push(node);
    }
    let mut message = match operators.len() {
        0 => return None,
        1 => "this operator is not supported:".to_owned(),
        count => format!("these {count} operators are not supported:"),
    };
    for (operator, nodes) in operators {
        let shown: Vec<_> = nodes.iter().take(SHOWN).map(|node| format!("{node:?}")).collect();
        message += &format!("\n  {}, in {}", operator.escape_debug(), shown.join(", "));
        if nodes.len() > SHOWN {
            message += &format!(" and {} more", nodes.len() - SHOWN);
        }
    }
    Some(message)
}

/// Fails if a flag cannot apply to a model with these inputs.
pub fn check_flags(source: &Source, inputs: &[&str]) -> Result<()> {
    if source.weights.is_some() || !source.bindings.is_empty() {
        refuse!("this model holds its own weights"; "leave out --weights and --bind");
    }
    check_input_names(source, inputs)
}

/// Fails if `--input-shape` or `--constant` names none of these inputs.
pub fn check_input_names(source: &Source, inputs: &[&str]) -> Result<()> {
    let shaped = source.input_shapes.iter().map(|(name, _)| ("--input-shape", name));
    let mut named = shaped.chain(source.constants.iter().map(|(name, _)| ("--constant", name)));
    match named.find(|(_, name)| !inputs.contains(&name.as_str())) {
        Some((flag, name)) => Err(error!("{flag} names {name:?}, which is not an input")
            .help(format!("the inputs are {inputs:?}"))),
        None => Ok(()),
    }
}

/// The shape that `--input-shape` gives an input.
pub fn given_shape(source: &Source, input: &str) -> Option<Shape> {
    source.input_shapes.iter().rfind(|(name, _)| name == input).map(|&(_, shape)| shape)
}

/// The error for an `--output` that is none of the model's tensors, which are in running order.
pub fn unknown_output<'a>(name: &str, tensors: impl IntoIterator<Item = &'a str>) -> Error {
    const SHOWN: usize = 12;
    let tensors = Vec::from_iter(tensors.into_iter().filter(|it| !it.is_empty()));
    let nearest = near_miss(name, tensors.iter().copied());
    let nearest = nearest.map(|it| format!("did you mean {it:?}? ")).unwrap_or_default();
    let list = match tensors.len().checked_sub(SHOWN) {
        Some(earlier @ 1..) => {
            format!("the last {SHOWN} of its {} are {:?}", tensors.len(), &tensors[earlier..])
        }
        _ => format!("it has {tensors:?}"),
    };
    error!("--output names {name:?}, which is not a tensor of the model")
        .help(format!("{nearest}{list}"))
}

/// A number from a file that counts something.
pub fn count(number: impl Into<i64>) -> Result<usize> {
    let number = number.into();
    usize::try_from(number).map_err(|_| error!("expected a size or a count, found {number}"))
}

/// The shape with these lengths from a file.
pub fn shape_of(lengths: &[i64]) -> Result<Shape> {
    Ok(Shape::new(&lengths.iter().map(|&length| count(length)).collect::<Result<Vec<_>>>()?)?)
}
