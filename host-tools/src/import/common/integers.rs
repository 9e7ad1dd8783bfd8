//! Exact arithmetic on integers.
//!
//! Where bounds prove that floats give the same result, an operator runs in floats, whose kernels
//! most firmware has anyway. Otherwise it runs on 64-bit integers, and its result wraps to its type.

use tazzina::op::{Binary, Clamp, Function, Op, Reduce, Reduction};
use tazzina::tensor::DType;

use super::{Builder, Comparison, Formula};
use crate::Result;
use crate::ir::{Bounds, Encoding, Facts, ValueId};

const WIDE: Encoding = Encoding::plain(DType::I64);

impl Builder {
    /// Whether the model gives a value an integer type, and no quantisation.
    pub fn is_integer(&self, value: ValueId) -> bool {
        Encoding { dtype: self.dtype(value), ..self[value].encoding }.is_integer()
    }

    /// Whether floats hold a value without loss.
    pub(super) fn suits_floats(&self, value: ValueId) -> bool {
        !self[value].encoding.is_integer() || self.bounds(value).is_within(Bounds::EXACT_IN_F32)
    }

    pub(super) fn apply_to_integers(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        match (op, inputs) {
            (Op::Reshape(_) | Op::Permute(_) | Op::Slice(_) | Op::Concat(_) | Op::Gather(_), _) => {
                self.move_integers(op, inputs)
            }
            (Op::Unary(function), &[x]) => self.integer_function(function, x),
            (Op::Binary(binary), &[a, b]) => match self.as_integer(b)? {
                Some(b) => {
                    let bounds = self.bounds(a).combined(binary, self.bounds(b));
                    self.compute_exactly(op, &[a, b], bounds)
                }
                None => self.through_reals(op, inputs),
            },
            (Op::Select, &[condition, a, b]) => match self.as_integer(b)? {
                Some(b) => self.select_integers(condition, a, b),
                None => self.through_reals(op, inputs),
            },
            (Op::Reduce(reduce), &[x]) => self.reduce_integers(reduce, x),
            (Op::ArgMax(top), &[x]) => {
                let positions = Bounds::of([0, self[x].shape[top.axis] as i128 - 1]);
                self.compute_exactly(
                    op,
                    inputs,
                    if top.values { self.bounds(x) } else { positions },
                )
            }
            (Op::MatMul(_), &[a, b]) => {
                let (rows, columns) = (self.unsqueeze(a, &[3])?, self.unsqueeze(b, &[1])?);
                let products = self.binary(Binary::Mul, rows, columns)?;
                let sums = self.reduce(Reduction::Sum, products, &[2])?;
                self.squeeze(sums, &[2])
            }
            _ => self.apply_in_floats(op, inputs),
        }
    }

    /// A quantised value's stored integers plus `excess`, as plain ones of `dtype`.
    pub fn stored_integers(
        &mut self,
        value: ValueId,
        dtype: DType,
        excess: i32,
    ) -> Result<ValueId> {
        let Some(own) = self[value].encoding.quantisation else { return Ok(value) };
        let real = self.convert(value, Encoding::FLOAT)?;
        let half_above = (own.zero_point + excess) as f32 + 0.5;
        let steps = self.formula(Formula::Line(1.0 / own.scale, half_above), real)?;
        let integers = self.unary(Function::Floor, steps)?;
        self.retyped(integers, dtype)
    }

    /// C's conversion from one integer type to another.
    pub(super) fn cast_integer(&mut self, x: ValueId, to: DType) -> Result<ValueId> {
        if self.is_constant(x) || self.bounds(x).is_within(Bounds::of_type(to)) {
            return self.retyped(x, to);
        }
        let wide = self.widened(x)?;
        self.convert(wide, Encoding::plain(to))
    }

    /// Python's `a // b`: C's quotient, less 1 where the remainder's sign is not the divisor's.
    pub(super) fn floor_divide_integers(&mut self, a: ValueId, b: ValueId) -> Result<ValueId> {
        let quotient = self.binary(Binary::Div, a, b)?;
        if self.bounds(a).least >= 0 && self.bounds(b).least >= 0 {
            return Ok(quotient);
        }
        let whole = self.binary(Binary::Mul, quotient, b)?;
        let remainder = self.binary(Binary::Sub, a, whole)?;
        let signs = [self.integer_sign(remainder)?, self.integer_sign(b)?];
        let (agreement, zero) = (self.combine(Binary::Mul, &signs)?, self.integer(0)?);
        let is_rounded_up = self.compare(Comparison::Less, agreement, zero)?;
        let excess = self.retyped(is_rounded_up, self.dtype(a))?;
        self.binary(Binary::Sub, quotient, excess)
    }

    pub(super) fn integer_sign(&mut self, x: ValueId) -> Result<ValueId> {
        self.unary(Function::Clamp(Clamp { min: -1.0, max: 1.0 }), x)
    }

    /// The bitwise complement. It reverses the order of a type's values, where negation would wrap.
    pub(super) fn complement(&mut self, x: ValueId) -> Result<ValueId> {
        let all_ones = self.integer(-1)?;
        let all_ones = self.retyped(all_ones, self.dtype(x))?;
        self.binary(Binary::Sub, all_ones, x)
    }

    fn move_integers(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        let (data, indices) = inputs.split_at(Facts::of(&op).operands(inputs.len()));
        let dtype = self.dtype(data[0]);
        if let Some(constant) = self.folded(&op, inputs, dtype)? {
            return Ok(constant);
        }
        let bounds = data.iter().map(|&x| self.bounds(x)).fold(self.bounds(data[0]), Bounds::union);
        let is_held_as_floats = |&x: &ValueId| {
            self[x].encoding == Encoding::FLOAT || (self.is_constant(x) && self.suits_floats(x))
        };
        let held = match data.iter().all(is_held_as_floats) {
            true => Encoding::FLOAT,
            false => Encoding::plain(dtype),
        };
        let mut operands =
            data.iter().map(|&x| self.convert(x, held)).collect::<Result<Vec<_>>>()?;
        for &index in indices {
            operands.push(self.operand(index)?);
        }
        let result = self.compute(op, &operands, held.dtype)?;
        Ok(self.declare(result, dtype, bounds))
    }

    /// A Binary, Reduce or ArgMax whose result would be within `bounds` if it did not wrap.
    fn compute_exactly(&mut self, op: Op, inputs: &[ValueId], bounds: Bounds) -> Result<ValueId> {
        use Binary::{Div, Equal, Greater, GreaterOrEqual, Max, Min, Pow};
        let own = self.dtype(inputs[0]);
        let dtype = match op {
            Op::Binary(Greater | GreaterOrEqual | Equal) => DType::Bool,
            Op::ArgMax(top) if !top.values => DType::I64,
            _ => own,
        };
        let only_compares = match op {
            Op::Binary(binary) => matches!(binary, Greater | GreaterOrEqual | Equal | Max | Min),
            Op::Reduce(reduce) => reduce.reduction != Reduction::Sum,
            _ => true,
        };
        let stays_exact = bounds.is_within(Bounds::EXACT_IN_F32)
            && bounds.is_within(Bounds::of_type(dtype))
            && !matches!(op, Op::Binary(Div | Pow));
        if (only_compares || stays_exact)
            && inputs.iter().all(|&x| self.suits_floats(x))
            && inputs.iter().any(|&x| !self.is_constant(x))
        {
            let result = self.apply_in_floats(op, inputs)?;
            return Ok(self.declare(result, dtype, bounds));
        }

        // The kernels are signed. Adding 2^63 puts unsigned numbers in the same order.
        let is_huge =
            inputs.iter().any(|&x| !self.bounds(x).is_within(Bounds::of_type(WIDE.dtype)));
        if is_huge && op == Op::Binary(Div) {
            refuse!("dividing {own} is not supported"; "cast it to int64 first");
        }
        let offset = |builder: &mut Self, x: ValueId, applies: bool| match applies {
            true => {
                let half = builder.integer(i64::MIN)?;
                let half = builder.raise_rank(half, builder[x].shape.rank())?;
                builder.compute(Op::Binary(Binary::Add), &[x, half], WIDE.dtype)
            }
            false => Ok(x),
        };
        let mut operands = Vec::new();
        for &x in inputs {
            let wide = self.widened(x)?;
            operands.push(offset(self, wide, is_huge && only_compares)?);
        }
        let result = self.compute(op, &operands, WIDE.dtype)?;
        let result = offset(self, result, is_huge && only_compares && dtype == DType::U64)?;
        let is_truth = dtype == DType::Bool && !self.is_constant(result);
        let held = if is_truth { Encoding::FLOAT } else { Encoding::plain(dtype) };
        let result = self.convert(result, held)?;
        Ok(self.declare(result, dtype, bounds))
    }

    fn widened(&mut self, x: ValueId) -> Result<ValueId> {
        // Floats would saturate on their way to a signed type.
        let is_huge = self.dtype(x) == DType::U64;
        let x = if is_huge { self.convert(x, Encoding::plain(DType::U64))? } else { x };
        self.convert(x, WIDE)
    }

    /// A second operand as integers, unless it may have a fraction.
    fn as_integer(&mut self, x: ValueId) -> Result<Option<ValueId>> {
        if self.is_integer(x) {
            return Ok(Some(x));
        }
        let is_whole = self.numbers(x).is_ok_and(|all| all.iter().all(|x| x.fract() == 0.0));
        is_whole.then(|| self.retyped(x, WIDE.dtype)).transpose()
    }

    /// An operator of real numbers, whose result loses its fraction.
    fn through_reals(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        let dtype = self.dtype(inputs[usize::from(op == Op::Select)]);
        let reals =
            inputs.iter().map(|&x| self.retyped(x, DType::F64)).collect::<Result<Vec<_>>>()?;
        let result = self.apply_in_floats(op, &reals)?;
        if self.dtype(result) == DType::Bool { Ok(result) } else { self.cast(result, dtype) }
    }

    fn integer_function(&mut self, function: Function, x: ValueId) -> Result<ValueId> {
        let is_whole = |number: f32| number.fract() == 0.0;
        let Bounds { least, greatest } = self.bounds(x);
        // Each step is left out where it would change nothing.
        let steps = match function {
            Function::Floor => vec![],
            Function::Abs if least >= 0 => vec![],
            Function::Abs => {
                let negated = self.with_number(Binary::Mul, x, -1.0)?;
                return self.binary(Binary::Max, x, negated);
            }
            Function::Clamp(Clamp { min, max }) => vec![
                (Binary::Max, min, f64::from(min) > least as f64),
                (Binary::Min, max, f64::from(max) < greatest as f64),
            ],
            Function::Power { power: 2.0, scale: 1.0, shift: 0.0 } => {
                return self.binary(Binary::Mul, x, x);
            }
            Function::Power { power, scale, shift }
                if [power, scale, shift].map(is_whole) == [true; 3] =>
            {
                vec![
                    (Binary::Mul, scale, scale != 1.0),
                    (Binary::Add, shift, shift != 0.0),
                    (Binary::Pow, power, power != 1.0),
                ]
            }
            _ => return self.through_reals(Op::Unary(function), &[x]),
        };
        let mut needed = steps.into_iter().filter(|&(.., is_needed)| is_needed);
        needed.try_fold(x, |x, (op, number, _)| self.with_number(op, x, number))
    }

    fn with_number(&mut self, op: Binary, x: ValueId, number: f32) -> Result<ValueId> {
        let number = self.scalar(number)?;
        self.binary(op, x, number)
    }

    fn select_integers(&mut self, condition: ValueId, a: ValueId, b: ValueId) -> Result<ValueId> {
        let (dtype, bounds) = (self.dtype(a), self.bounds(a).union(self.bounds(b)));
        let result = if self.suits_floats(a) && self.suits_floats(b) {
            self.apply_in_floats(Op::Select, &[condition, a, b])?
        } else {
            // `(a - b) * condition + b` is exact even where the difference wraps.
            let factor = self.retyped(condition, dtype)?;
            let difference = self.binary(Binary::Sub, a, b)?;
            let chosen = self.binary(Binary::Mul, difference, factor)?;
            self.binary(Binary::Add, chosen, b)?
        };
        Ok(self.declare(result, dtype, bounds))
    }

    fn reduce_integers(&mut self, reduce: Reduce, x: ValueId) -> Result<ValueId> {
        let (shape, own) = (self[x].shape, self.bounds(x));
        let terms = shape.elements() / reduce.output_shape(&shape)?.elements().max(1);
        match reduce.reduction {
            Reduction::Max | Reduction::Min => self.compute_exactly(Op::Reduce(reduce), &[x], own),
            Reduction::Sum => {
                let bounds = own.combined(Binary::Mul, Bounds::exactly(terms as i128));
                self.compute_exactly(Op::Reduce(reduce), &[x], bounds)
            }
            Reduction::Mean => {
                let (wide, terms) =
                    (self.cast_integer(x, WIDE.dtype)?, self.integer(terms as i64)?);
                let sum =
                    self.reduce_integers(Reduce { reduction: Reduction::Sum, ..reduce }, wide)?;
                let mean = self.binary(Binary::Div, sum, terms)?;
                self.cast_integer(mean, self.dtype(x))
            }
        }
    }
}
