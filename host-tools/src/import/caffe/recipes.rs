//! Rarer layers, which are read from files but have no [`Kind`](tazzina::net::Kind) of their own.

use tazzina::net::backend::{Backend, Role};
use tazzina::op::{Binary, Clamp, Function, Op, Reduce, Reduction};
use tazzina::tensor::Shape;

use super::block::Block;
use super::literal::Choice;
use super::nodes::{Nodes, Recipe};
use crate::Result;
use crate::import::common::axis_among;
use crate::ir::ValueId;

/// The recipe of a layer with `N` bottoms.
pub fn recipe<const N: usize>(
    top: impl Fn(&mut Nodes<'_>, [ValueId; N]) -> Result<ValueId> + 'static,
) -> Result<Recipe> {
    Ok(Box::new(move |nodes, bottoms| match bottoms.try_into() {
        Ok(bottoms) => top(nodes, bottoms),
        Err(_) => refuse!("expected {N} bottoms, found {}", bottoms.len()),
    }))
}

const fn power(power: f32, scale: f32, shift: f32) -> Function {
    Function::Power { power, scale, shift }
}

const SQUARE: Function = power(2.0, 1.0, 0.0);

/// Reduces the axes from `first` on, and leaves them with length 1.
fn reduce_from(nodes: &mut Nodes<'_>, how: Reduction, x: ValueId, first: usize) -> Result<ValueId> {
    let axes = first..nodes.shape(x).rank();
    if axes.is_empty() { Ok(x) } else { nodes.apply(Op::Reduce(Reduce::new(how, axes)?), &[x]) }
}

/// SENet's `gate * x + y`, with a gate for each channel.
pub fn axpy(_: &Block<'_>) -> Result<Recipe> {
    recipe(|nodes, [gate, x, y]| {
        let shape = nodes.shape(x);
        nodes.shape(y).expect_equal(&shape)?;
        let gate = nodes.reshape(gate, [shape.length(0)?, shape.length(1)?])?;
        let gate = nodes.align(gate, 0, shape.rank())?;
        let gated = nodes.binary(Binary::Mul, x, gate)?;
        nodes.binary(Binary::Add, gated, y)
    })
}

pub fn clip(b: &Block<'_>) -> Result<Recipe> {
    let (Some(min), Some(max)) = (b.optional("min")?, b.optional("max")?) else {
        return Err(b.blame("min", error!("it needs both a min and a max")));
    };
    recipe(move |nodes, [x]| nodes.unary(Function::Clamp(Clamp { min, max }), x))
}

/// `(x - mean) / (deviation + eps)`, over each plane or each item.
pub fn mean_variance(b: &Block<'_>) -> Result<Recipe> {
    let divides = b.optional("normalize_variance")?.unwrap_or(true);
    let first = if b.optional("across_channels")?.unwrap_or(false) { 1 } else { 2 };
    let eps = b.optional("eps")?.unwrap_or(1e-9);
    recipe(move |nodes, [x]| {
        nodes.shape(x).expect_rank(4)?;
        let mean = reduce_from(nodes, Reduction::Mean, x, first)?;
        let centred = nodes.binary(Binary::Sub, x, mean)?;
        if !divides {
            return Ok(centred);
        }
        let squares = nodes.unary(SQUARE, centred)?;
        let variance = reduce_from(nodes, Reduction::Mean, squares, first)?;
        let deviation = nodes.unary(power(0.5, 1.0, 0.0), variance)?;
        let gain = nodes.unary(power(-1.0, 1.0, eps), deviation)?;
        nodes.binary(Binary::Mul, centred, gain)
    })
}

/// SSD's `blob * x / sqrt(sum of squares + eps)`. Other forks' layers of this name have no blob.
pub fn normalise(b: &Block<'_>) -> Result<Recipe> {
    let is_whole = b.optional("across_spatial")?.unwrap_or(true);
    let is_shared = b.optional("channel_shared")?.unwrap_or(true);
    let eps = b.optional("eps")?.unwrap_or(1e-10);
    b.allow(&["scale_filler"]);
    recipe(move |nodes, [x]| {
        let shape = nodes.shape(x);
        let (channels, end) = (shape.length(1)?, if is_whole { shape.rank() } else { 2 });
        let squares = nodes.unary(SQUARE, x)?;
        let sum = nodes.apply(Op::Reduce(Reduce::new(Reduction::Sum, 1..end)?), &[squares])?;
        let inverse = nodes.unary(power(-0.5, 1.0, eps), sum)?;
        let unit = nodes.binary(Binary::Mul, x, inverse)?;
        let stored = if is_shared { Shape::SCALAR } else { Shape::new(&[channels])? };
        let gains = nodes.blob(0, Role::Weights, stored)?;
        let gains = nodes.align(gains, 1, shape.rank())?;
        nodes.binary(Binary::Mul, unit, gains)
    })
}

/// What a Reduction makes of each element first, and how it combines the results.
#[derive(Clone, Copy, PartialEq)]
struct Total(Option<Function>, Reduction);

impl Choice for Total {
    const ALL: &[(&str, i64, Self)] = &[
        ("SUM", 1, Self(None, Reduction::Sum)),
        ("ASUM", 2, Self(Some(Function::Abs), Reduction::Sum)),
        ("SUMSQ", 3, Self(Some(SQUARE), Reduction::Sum)),
        ("MEAN", 4, Self(None, Reduction::Mean)),
    ];
}

/// One number in place of the axes from `axis` on.
pub fn reduction(b: &Block<'_>) -> Result<Recipe> {
    let Total(each, how) = b.optional("operation")?.unwrap_or(Total(None, Reduction::Sum));
    let (axis, coeff) = (b.optional("axis")?.unwrap_or(0), b.optional("coeff")?.unwrap_or(1.0));
    recipe(move |nodes, [x]| {
        let shape = nodes.shape(x);
        let first = axis_among(shape.rank(), axis)?;
        let terms = each.map_or(Ok(x), |function| nodes.unary(function, x))?;
        let mut total = reduce_from(nodes, how, terms, first)?;
        if coeff != 1.0 {
            total = nodes.unary(power(1.0, coeff, 0.0), total)?;
        }
        nodes.reshape(total, shape[..first].iter().copied())
    })
}

/// ShuffleNet's channels, taken from each group in turn.
pub fn shuffle(b: &Block<'_>) -> Result<Recipe> {
    let groups: usize = b.optional("group")?.unwrap_or(1);
    recipe(move |nodes, [x]| {
        let shape = nodes.shape(x);
        let [batch, channels, plane] = shape.around(1)?;
        if channels.checked_rem(groups) != Some(0) {
            refuse!("{channels} channels do not divide into {groups} groups");
        }
        let grouped = nodes.reshape(x, [batch, groups, channels / groups, plane])?;
        let shuffled = nodes.permute(grouped, &[0, 2, 1, 3])?;
        nodes.reshape(shuffled, shape.iter().copied())
    })
}

/// `x * sigmoid(beta * x)`.
pub fn swish(b: &Block<'_>) -> Result<Recipe> {
    let beta = b.optional("beta")?.unwrap_or(1.0);
    recipe(move |nodes, [x]| {
        let scaled = if beta == 1.0 { x } else { nodes.unary(power(1.0, beta, 0.0), x)? };
        let gate = nodes.unary(Function::Sigmoid, scaled)?;
        nodes.binary(Binary::Mul, x, gate)
    })
}
