//! The equations of the cells in float, four cells at a time.

use core::array::from_fn;

use crate::format::recurrent::QUAD;
use crate::kernel::elementwise::unary::{sigmoid, tanh};
use crate::op::{Activation, Cell, Recurrent};

pub(super) type Quad = [f32; QUAD];

/// A matrix and its bias.
pub(super) struct Affine<'m> {
    pub(super) weights: Weights<'m>,
    pub(super) bias: &'m [f32],
}

pub(super) enum Weights<'m> {
    Float(&'m [f32]),
    /// With a scale for each row.
    Int8(&'m [i8], &'m [f32]),
}

impl Affine<'_> {
    /// Four rows times a vector.
    #[inline(never)]
    fn times(&self, rows: [usize; QUAD], vector: &[f32]) -> Option<Quad> {
        let at = |values: &[f32]| rows.map(|row| values.get(row).copied().unwrap_or(0.0));
        match self.weights {
            Weights::Float(weights) => accumulate(at(self.bias), weights, rows, vector),
            Weights::Int8(weights, scales) => {
                let sums = accumulate([0.0; QUAD], weights, rows, vector)?;
                Some(add(mul(sums, at(scales)), at(self.bias)))
            }
        }
    }
}

/// Each row adds its products in order, so all cores give the same bits.
#[inline(always)]
fn accumulate<W: Copy + Into<f32>>(
    mut sums: Quad,
    weights: &[W],
    rows: [usize; QUAD],
    vector: &[f32],
) -> Option<Quad> {
    let [a, b, c, d] = rows.map(|row| weights.get(row * vector.len()..));
    let columns = a?.iter().zip(b?).zip(c?.iter().zip(d?)).zip(vector);
    for (((&a, &b), (&c, &d)), &x) in columns {
        let [p, q, r, s] = sums;
        sums = [p + a.into() * x, q + b.into() * x, r + c.into() * x, s + d.into() * x];
    }
    Some(sums)
}

/// All that one step of one sequence reads.
pub(super) struct Gates<'m> {
    pub(super) op: &'m Recurrent,
    pub(super) input: &'m [f32],
    pub(super) hidden: &'m [f32],
    pub(super) of_input: Affine<'m>,
    pub(super) of_hidden: Affine<'m>,
}

impl Gates<'_> {
    /// A gate's rows for a quad of cells. The last cell stands in for any that are missing.
    fn rows(&self, gate: usize, quad: usize) -> [usize; QUAD] {
        let size = self.hidden.len();
        from_fn(|lane| gate * size + (quad * QUAD + lane).min(size.saturating_sub(1)))
    }

    #[inline(never)]
    fn gate(&self, gate: usize, quad: usize, activation: Activation) -> Option<Quad> {
        let rows = self.rows(gate, quad);
        let sums = self.of_input.times(rows, self.input)?;
        Some(activate(activation, add(sums, self.of_hidden.times(rows, self.hidden)?)))
    }

    /// The hidden vector times its reset gate.
    pub(super) fn reset(&self, quad: usize) -> Option<Quad> {
        Some(mul(self.gate(1, quad, Activation::Sigmoid)?, quad_of(self.hidden, quad)))
    }

    /// Updates the cell state, and gives the next hidden vector. `reset` has all that
    /// [`reset`](Self::reset) gave, in a GRU that resets first.
    pub(super) fn advance(&self, quad: usize, cell: &mut Quad, reset: &[f32]) -> Option<Quad> {
        let (op, gate) = (self.op, |gate| self.gate(gate, quad, Activation::Sigmoid));
        match op.cell {
            Cell::Plain => self.gate(0, quad, op.activation),
            Cell::Lstm => {
                let added = mul(gate(0)?, self.gate(3, quad, op.activation)?);
                *cell = add(mul(gate(2)?, *cell), added).map(|x| op.cell_clip.apply(x));
                Some(mul(gate(1)?, activate(op.cell_activation, *cell)))
            }
            Cell::Gru { linear_before_reset } => {
                let rows = self.rows(2, quad);
                let remembered = match linear_before_reset {
                    true => mul(gate(1)?, self.of_hidden.times(rows, self.hidden)?),
                    false => self.of_hidden.times(rows, reset.get(..self.hidden.len())?)?,
                };
                let sums = add(self.of_input.times(rows, self.input)?, remembered);
                let (update, candidate) = (gate(0)?, activate(op.activation, sums));
                *cell = add(mul(update.map(|x| 1.0 - x), candidate), mul(update, *cell));
                Some(*cell)
            }
        }
    }
}

/// A quad of a vector, with zeros past its end.
pub(super) fn quad_of(vector: &[f32], quad: usize) -> Quad {
    from_fn(|lane| vector.get(quad * QUAD + lane).copied().unwrap_or(0.0))
}

#[inline(never)]
fn activate(activation: Activation, sums: Quad) -> Quad {
    sums.map(|x| match activation {
        Activation::Tanh => tanh(x),
        Activation::Sigmoid => sigmoid(x),
        Activation::Clamp(clamp) => clamp.apply(x),
    })
}

fn add([a, b, c, d]: Quad, [w, x, y, z]: Quad) -> Quad {
    [a + w, b + x, c + y, d + z]
}

fn mul([a, b, c, d]: Quad, [w, x, y, z]: Quad) -> Quad {
    [a * w, b * x, c * y, d * z]
}
