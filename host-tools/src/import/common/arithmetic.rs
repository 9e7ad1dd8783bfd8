//! numpy's arithmetic, and functions that are made of several operators.

use std::f32::consts::FRAC_2_PI;

use tazzina::op::{
    ArgMax, Binary, Clamp, Function, InnerProduct, MatMul, Op, Reduce, Reduction, Softmax, Tie,
    TopK,
};
use tazzina::tensor::{DType, Shape};

use super::Builder;
use crate::Result;
use crate::ir::{Bounds, ValueId, Weights};

/// A function of one element that has no operator of its own.
#[derive(Clone, Copy)]
pub enum Formula {
    /// `x^power`.
    Power(f32),
    /// `scale * x + shift`.
    Line(f32, f32),
    Exp,
    Log,
    Ceil,
    /// To the nearest integer, with ties to even.
    Round,
    Not,
    Sign,
    /// GELU, approximated with a hyperbolic tangent.
    TanhGelu,
}

/// A comparison that has no operator of its own.
#[derive(Clone, Copy)]
pub enum Comparison {
    Less,
    LessOrEqual,
    NotEqual,
}

const NEGATE: Formula = Formula::Line(-1.0, 0.0);

impl Builder {
    pub fn unary(&mut self, function: Function, x: ValueId) -> Result<ValueId> {
        self.apply(Op::Unary(function), &[x])
    }

    pub fn formula(&mut self, formula: Formula, x: ValueId) -> Result<ValueId> {
        match formula {
            Formula::Power(power) => {
                self.unary(Function::Power { power, scale: 1.0, shift: 0.0 }, x)
            }
            Formula::Line(scale, shift) if (scale, shift) == (1.0, 0.0) => Ok(x),
            Formula::Line(scale, shift) => {
                self.unary(Function::Power { power: 1.0, scale, shift }, x)
            }
            Formula::Exp => self.unary(Function::Exp { scale: 1.0, shift: 0.0 }, x),
            Formula::Log => self.unary(Function::Log { gain: 1.0, scale: 1.0, shift: 0.0 }, x),
            Formula::Ceil => {
                let negated = self.formula(NEGATE, x)?;
                let floor = self.unary(Function::Floor, negated)?;
                self.formula(NEGATE, floor)
            }
            Formula::Round if self.is_integer(x) => Ok(x),
            Formula::Round => self.round(x),
            Formula::Not => {
                let zero = self.scalar(0.0)?;
                self.binary(Binary::Equal, x, zero)
            }
            Formula::Sign if self.is_integer(x) => self.integer_sign(x),
            Formula::Sign => {
                let positive = Function::Threshold { threshold: 0.0 };
                self.odd(x, |builder, x| builder.unary(positive, x))
            }
            Formula::TanhGelu => {
                let root = FRAC_2_PI.sqrt();
                let square = self.formula(Formula::Power(2.0), x)?;
                let factor = self.formula(Formula::Line(0.044_715 * root, root), square)?;
                let inner = self.binary(Binary::Mul, x, factor)?;
                let tanh = self.unary(Function::Tanh, inner)?;
                let gate = self.formula(Formula::Line(0.5, 0.5), tanh)?;
                self.binary(Binary::Mul, x, gate)
            }
        }
    }

    fn round(&mut self, x: ValueId) -> Result<ValueId> {
        if self.is_constant(x) {
            let rounded = self.numbers(x)?.into_iter().map(f64::round_ties_even);
            return self.constant(self.dtype(x), self[x].shape, rounded);
        }
        let [half, two] = [self.scalar(0.5)?, self.scalar(2.0)?];
        let floor = self.unary(Function::Floor, x)?;
        let rest = self.binary(Binary::Sub, x, floor)?;
        let is_tie = self.binary(Binary::Equal, rest, half)?;
        let is_odd = self.modulo(floor, two)?;
        let is_nearer_above = self.binary(Binary::Greater, rest, half)?;
        let goes_up = self.broadcast(Op::Select, &[is_tie, is_odd, is_nearer_above])?;
        self.binary(Binary::Add, floor, goes_up)
    }

    /// `half(x) - half(-x)`: the odd function, if `half` is 0 up to 0.
    fn odd(
        &mut self,
        x: ValueId,
        half: impl Fn(&mut Self, ValueId) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let negated = self.formula(NEGATE, x)?;
        let (above, below) = (half(self, x)?, half(self, negated)?);
        self.binary(Binary::Sub, above, below)
    }

    /// `x` rounded towards zero.
    fn truncate(&mut self, x: ValueId) -> Result<ValueId> {
        self.odd(x, |builder, x| {
            let positive = builder.unary(Function::Clamp(Clamp::RELU), x)?;
            builder.unary(Function::Floor, positive)
        })
    }

    /// An operator whose inputs are broadcast against each other.
    pub fn broadcast(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        let rank = inputs.iter().map(|&input| self[input].shape.rank()).max().unwrap_or(0);
        let inputs =
            inputs.iter().map(|&input| self.raise_rank(input, rank)).collect::<Result<Vec<_>>>()?;
        self.apply(op, &inputs)
    }

    /// Integers are divided as in C.
    pub fn binary(&mut self, op: Binary, a: ValueId, b: ValueId) -> Result<ValueId> {
        self.broadcast(Op::Binary(op), &[a, b])
    }

    /// A binary operator over one value or more.
    pub fn combine(&mut self, op: Binary, values: &[ValueId]) -> Result<ValueId> {
        let Some((&first, rest)) = values.split_first() else { refuse!("it has no inputs") };
        rest.iter().try_fold(first, |so_far, &next| self.binary(op, so_far, next))
    }

    pub fn compare(&mut self, comparison: Comparison, a: ValueId, b: ValueId) -> Result<ValueId> {
        match comparison {
            Comparison::Less => self.binary(Binary::Greater, b, a),
            Comparison::LessOrEqual => self.binary(Binary::GreaterOrEqual, b, a),
            Comparison::NotEqual => {
                let equal = self.binary(Binary::Equal, a, b)?;
                self.formula(Formula::Not, equal)
            }
        }
    }

    /// Python's `a // b`.
    pub fn floor_divide(&mut self, a: ValueId, b: ValueId) -> Result<ValueId> {
        if self.is_integer(a) {
            return self.floor_divide_integers(a, b);
        }
        let real = self.retyped(a, DType::F64)?;
        let quotient = self.binary(Binary::Div, real, b)?;
        let floor = self.unary(Function::Floor, quotient)?;
        self.retyped(floor, self.dtype(a))
    }

    /// Python's `a % b`.
    pub fn modulo(&mut self, a: ValueId, b: ValueId) -> Result<ValueId> {
        let quotient = self.floor_divide(a, b)?;
        let whole = self.binary(Binary::Mul, quotient, b)?;
        self.binary(Binary::Sub, a, whole)
    }

    /// C's conversion. Computed floats keep single precision, whatever their type.
    pub fn cast(&mut self, x: ValueId, to: DType) -> Result<ValueId> {
        let from = self.dtype(x);
        let x = match to {
            _ if from == to || from == DType::Bool || self.is_constant(x) || to.is_float() => x,
            DType::Bool => {
                let zero = self.scalar(0.0)?;
                self.compare(Comparison::NotEqual, x, zero)?
            }
            _ if from.is_float() => self.truncate(x)?,
            _ => return self.cast_integer(x, to),
        };
        self.retyped(x, to)
    }

    pub fn softmax(&mut self, x: ValueId, axis: i64, beta: f32, log: bool) -> Result<ValueId> {
        self.apply(Op::Softmax(Softmax { axis: self.axis(x, axis)?, beta, log }), &[x])
    }

    /// Reduces `axes`, and leaves them with length 1.
    pub fn reduce(&mut self, reduction: Reduction, x: ValueId, axes: &[usize]) -> Result<ValueId> {
        if axes.is_empty() {
            return Ok(x);
        }
        if self[x].shape.elements() == 0 {
            refuse!("a reduction's input cannot be empty");
        }
        self.apply(Op::Reduce(Reduce::new(reduction, axes.iter().copied())?), &[x])
    }

    /// As [`reduce`](Self::reduce), for the product. It takes a multiplication for each position.
    pub fn product(&mut self, x: ValueId, axes: &[usize]) -> Result<ValueId> {
        const LONGEST: usize = 64;
        axes.iter().try_fold(x, |x, &axis| {
            let length = self[x].shape.length(axis)?;
            if !(1..=LONGEST).contains(&length) {
                refuse!("a product must be over 1 to {LONGEST} positions of an axis");
            }
            let factors = self.split(x, axis, &vec![1; length])?;
            self.combine(Binary::Mul, &factors)
        })
    }

    /// The Euclidean length along `axes`.
    pub fn norm(&mut self, x: ValueId, axes: &[usize]) -> Result<ValueId> {
        let squares = self.formula(Formula::Power(2.0), x)?;
        let sum = self.reduce(Reduction::Sum, squares, axes)?;
        self.formula(Formula::Power(0.5), sum)
    }

    /// `x / max(divisor, least)`.
    pub fn divide_safely(&mut self, x: ValueId, divisor: ValueId, least: f32) -> Result<ValueId> {
        let divisor = self.unary(Function::Clamp(Clamp { min: least, ..Clamp::NONE }), divisor)?;
        self.binary(Binary::Div, x, divisor)
    }

    /// Numbers in the opposite order to `x`'s. Doing this twice gives `x`.
    pub fn reversed(&mut self, x: ValueId) -> Result<ValueId> {
        if self.is_integer(x) { self.complement(x) } else { self.formula(NEGATE, x) }
    }

    /// Where the greatest or the `least` element of an axis is. The axis stays, with length 1.
    pub fn position(&mut self, x: ValueId, axis: usize, least: bool, tie: Tie) -> Result<ValueId> {
        let x = if least { self.reversed(x)? } else { x };
        self.apply(Op::ArgMax(ArgMax { axis, count: 1, tie, values: false }), &[x])
    }

    /// The `count` greatest elements of an axis, and their positions.
    pub fn top(&mut self, x: ValueId, axis: usize, count: usize) -> Result<[ValueId; 2]> {
        let top = TopK { axis, count };
        if self.is_integer(x) {
            return Ok([
                self.apply(Op::ArgMax(top.part(true)), &[x])?,
                self.apply(Op::ArgMax(top.part(false)), &[x])?,
            ]);
        }
        let values = self.apply(Op::TopK(top), &[x])?;
        let positions = self.graph.last_node().outputs[1];
        let bounds = Bounds::of([0, self[x].shape[axis] as i128 - 1]);
        Ok([values, self.declare(positions, DType::I64, bounds)])
    }

    /// numpy's `matmul`. A constant matrix on the right becomes a layer's weights.
    pub fn matmul(&mut self, a: ValueId, b: ValueId) -> Result<ValueId> {
        match (self[a].shape.rank(), self[b].shape.rank()) {
            (0, _) | (_, 0) => refuse!("a scalar is not a matrix"),
            (_, 1) => {
                let column = self.unsqueeze(b, &[1])?;
                let product = self.matmul(a, column)?;
                self.squeeze_or_all(product, &[-1])
            }
            _ if self.are_weights(a, b) => {
                let rows = self.transpose_matrices(b)?;
                self.matmul_transposed(a, rows)
            }
            (1, _) => {
                let row = self.unsqueeze(a, &[0])?;
                let product = self.matmul(row, b)?;
                self.squeeze_or_all(product, &[-2])
            }
            (left, right) => self.batched_matmul(a, b, left.max(right)),
        }
    }

    /// `a` times the transpose of `rows`. Weights are stored that way, so they need no copy.
    pub fn matmul_transposed(&mut self, a: ValueId, rows: ValueId) -> Result<ValueId> {
        if !self.are_weights(a, rows) {
            let columns = self.transpose_matrices(rows)?;
            return self.matmul(a, columns);
        }
        let outputs = self[rows].shape[0];
        let weights =
            Weights::Float { values: self.filters(rows)?, bias: self.bias(None, outputs)? };
        self.apply_weighted(Op::InnerProduct(InnerProduct { outputs }), a, weights)
    }

    fn are_weights(&self, input: ValueId, matrix: ValueId) -> bool {
        self[matrix].shape.rank() == 2
            && self.is_constant(matrix)
            && self[input].encoding.quantisation.is_none()
            && !self.is_constant(input)
            && !self.is_integer(input)
    }

    fn batched_matmul(&mut self, a: ValueId, b: ValueId, rank: usize) -> Result<ValueId> {
        let operands = [self.raise_rank(a, rank)?, self.raise_rank(b, rank)?];
        let [left, right] = operands.map(|operand| self[operand].shape);
        let batch = Shape::new(&left[..rank - 2])?.broadcast(&Shape::new(&right[..rank - 2])?)?;
        let mut stacked = |operand: ValueId, shape: Shape| {
            let (own, matrix) = shape.split_at(rank - 2);
            if own.iter().all(|&length| length == 1) {
                return self.reshape(operand, &[&[1], matrix].concat());
            }
            let whole = self.expand(operand, &[&batch, matrix].concat())?;
            self.reshape(whole, &[&[batch.elements()], matrix].concat())
        };
        let inputs = [stacked(operands[0], left)?, stacked(operands[1], right)?];
        let product = self.apply(Op::MatMul(MatMul), &inputs)?;
        self.reshape(product, &[&batch[..], &[left[rank - 2], right[rank - 1]]].concat())
    }

    /// A layer's biases, which are 0 if it has none.
    pub fn bias(&mut self, bias: Option<ValueId>, outputs: usize) -> Result<Vec<f32>> {
        self.reserve(outputs)?;
        bias.map_or_else(|| Ok(vec![0.0; outputs]), |bias| self.floats(bias))
    }
}
