//! Finds one weighted sum that gives an Add's result for every pair of bytes.

use tazzina::format::elementwise::{AddEvenParams, BroadcastAddParams, Term, WeightedSum};
use tazzina::format::requantise::{Multiplier, OutputStage};
use tazzina::kernel::{ADD_BROADCAST_I8, ADD_I8, ADD_I8_EVEN};
use tazzina::tensor::Quantisation;

use crate::Result;
use crate::compile::lower::{Lowered, Overlap};
use crate::ir::{Graph, Node, Rounding};

/// How far from their nearest integers the weights are tried.
const REACH: i64 = 6;

/// With this many bits of fraction, the nearest weights leave a sum within 0.001 of a step.
const LEAST_SHIFT: u8 = 18;

/// `None` if no affine form matches the reference exactly.
pub fn lower(graph: &Graph, node: &Node) -> Result<Option<Lowered>> {
    let [a, b, y] = [node.inputs[0], node.inputs[1], node.output()].map(|id| &graph[id]);
    let (inputs, output) = ([a, b].map(|input| input.encoding.affine()), y.encoding.affine());
    let output_stage = graph.output_stage(node);
    let Some(line) = Line::nearest(inputs, output, output_stage) else { return Ok(None) };
    let (sum, even_from) = match node.rounding {
        Rounding::Double | Rounding::Wide => {
            match line.fit(rounded_twice(inputs, output, output_stage)) {
                Some(sum) => (sum, None),
                None => return Ok(None),
            }
        }
        Rounding::NearestEven => {
            let sums = || exact_sums(inputs, output);
            let byte = |sum: f64| output_stage.apply(sum.round_ties_even() as i16 as i32);
            let has_ties = || sums().any(|(_, sum)| sum.fract().abs() == 0.5);
            match line.fit(sums().map(|(pair, sum)| (pair, byte(sum)))) {
                Some(sum) => (sum, None),
                None if line.shift < LEAST_SHIFT => return Ok(None),
                None => (line.rounded(inputs), has_ties().then_some(output_stage.zero_point)),
            }
        }
    };
    let lowered = match even_from {
        _ if a.shape != b.shape => {
            Lowered::new(ADD_BROADCAST_I8, &BroadcastAddParams { sum, even_from })
        }
        Some(zero_point) => Lowered::new(ADD_I8_EVEN, &AddEvenParams { sum, zero_point }),
        None => Lowered::new(ADD_I8, &sum),
    }?;
    Ok(Some(Lowered { overlap: Overlap::InPlace, ..lowered }))
}

/// The bound that one pair of inputs puts on the offset, at the nearest weights.
struct Limit {
    inputs: [i64; 2],
    offset: i64,
}

/// The ratios of the scales, with as many bits of fraction as 32 leave room for.
struct Line {
    nearest: [i64; 2],
    shift: u8,
    output_stage: OutputStage,
}

impl Line {
    fn nearest(
        inputs: [Quantisation; 2],
        output: Quantisation,
        output_stage: OutputStage,
    ) -> Option<Self> {
        let ratios = inputs.map(|input| f64::from(input.scale) / f64::from(output.scale));
        let spread = |i: usize| ratios[i] * (128.0 + f64::from(inputs[i].zero_point).abs());
        let largest = spread(0) + spread(1) + f64::from(output.zero_point).abs() + 2.0;
        let shift = u8::try_from(31 - largest.log2().ceil() as i64).ok()?;
        let nearest = ratios.map(|ratio| (ratio * 2_f64.powi(shift.into())).round() as i64);
        Some(Self { nearest, shift, output_stage })
    }

    /// The sum with these very weights, whose ties go up.
    fn rounded(&self, inputs: [Quantisation; 2]) -> WeightedSum {
        let Self { nearest, shift, output_stage: OutputStage { zero_point, min, max } } = *self;
        let zeros: i64 = (0..2).map(|i| nearest[i] * i64::from(inputs[i].zero_point)).sum();
        let offset = ((2 * i64::from(zero_point) + 1) << (shift - 1)) - zeros;
        WeightedSum { weights: nearest.map(|w| w as i32), offset: offset as i32, shift, min, max }
    }

    /// A sum with weights near these that gives each pair of inputs its byte, if there is one.
    fn fit(&self, reference: impl Iterator<Item = ([i64; 2], i8)>) -> Option<WeightedSum> {
        let Self { nearest, shift, output_stage } = *self;
        // The offset must be at least each floor, and below each ceiling.
        let (mut floors, mut ceilings) = (Vec::new(), Vec::new());
        for (inputs @ [a, b], y) in reference {
            let offset = (i64::from(y) << shift) - a * nearest[0] - b * nearest[1];
            if y > output_stage.min {
                floors.push(Limit { inputs, offset });
            }
            if y < output_stage.max {
                ceilings.push(Limit { inputs, offset: offset + (1 << shift) });
            }
        }
        // Other weights move a limit only so far, which leaves few that can matter.
        let margin = 4 * 128 * REACH;
        let highest = floors.iter().map(|floor| floor.offset).max()?;
        let lowest = ceilings.iter().map(|ceiling| ceiling.offset).min()?;
        floors.retain(|floor| floor.offset >= highest - margin);
        ceilings.retain(|ceiling| ceiling.offset <= lowest + margin);

        let steps = || (0..=REACH).flat_map(|step| [step, -step]).skip(1);
        steps().flat_map(|a| steps().map(move |b| [a, b])).find_map(|[a, b]| {
            let moved = |limit: &Limit| limit.offset - a * limit.inputs[0] - b * limit.inputs[1];
            let offset = floors.iter().map(moved).max()?;
            let weights = [nearest[0] + a, nearest[1] + b];
            let largest = offset.abs() + 128 * (weights[0].abs() + weights[1].abs());
            let fits =
                largest <= i32::MAX.into() && ceilings.iter().all(|limit| offset < moved(limit));
            let (weights, OutputStage { min, max, .. }) =
                (weights.map(|weight| weight as i32), output_stage);
            fits.then_some(WeightedSum { weights, offset: offset as i32, shift, min, max })
        })
    }
}

/// Every pair of inputs, and their sum in steps of the output.
fn exact_sums(
    inputs: [Quantisation; 2],
    output: Quantisation,
) -> impl Iterator<Item = ([i64; 2], f64)> {
    let [left, right] = inputs.map(|Quantisation { scale, zero_point }| {
        (-128..128).map(move |x| (i64::from(x), f64::from(scale) * f64::from(x - zero_point)))
    });
    left.flat_map(move |(a, left)| {
        right.clone().map(move |(b, right)| ([a, b], (left + right) / f64::from(output.scale)))
    })
}

/// Every pair of inputs, and the byte that TensorFlow Lite Micro makes of it.
fn rounded_twice(
    inputs: [Quantisation; 2],
    output: Quantisation,
    output_stage: OutputStage,
) -> impl Iterator<Item = ([i64; 2], i8)> {
    let common = 2.0 * f64::from(inputs[0].scale.max(inputs[1].scale));
    let [left, right] = inputs.map(|input| {
        let multiplier = Multiplier::new(f64::from(input.scale) / common);
        let term =
            |byte: i8| multiplier.apply((i32::from(byte) - input.zero_point) << Term::HEADROOM);
        std::array::from_fn::<_, 256, _>(|byte| (i64::from(byte as i8), term(byte as i8)))
    });
    let sum = Multiplier::new(common / (f64::from(1 << Term::HEADROOM) * f64::from(output.scale)));
    left.into_iter().flat_map(move |(a, left)| {
        right.map(|(b, right)| ([a, b], output_stage.apply(sum.apply(left + right))))
    })
}
