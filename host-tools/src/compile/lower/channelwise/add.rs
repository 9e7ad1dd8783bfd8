//! Finds one weighted sum that gives TensorFlow Lite Micro's Add for every pair of bytes.

use tazzina::kernel::ADD_I8;
use tazzina::kernel::channelwise::add::WeightedSum;
use tazzina::kernel::general::Term;
use tazzina::kernel::requantise::{Multiplier, Narrowing};
use tazzina::tensor::Quantisation;

use super::super::{Lowered, Overlap};
use crate::Result;
use crate::graph::{Graph, Node};

/// How far from their nearest integers the weights are tried.
const REACH: i64 = 6;

/// The lowered node, unless it broadcasts or its roundings follow no straight line.
pub fn lower(graph: &Graph, node: &Node) -> Result<Option<Lowered>> {
    let [a, b, y] = [node.inputs[0], node.inputs[1], node.output].map(|id| &graph[id]);
    if a.shape != b.shape {
        return Ok(None);
    }
    let narrowing = Narrowing::new(y.encoding.affine(), node.clamp);
    let Some(sum) =
        fit([a, b].map(|input| input.encoding.affine()), y.encoding.affine(), narrowing)
    else {
        return Ok(None);
    };
    Ok(Some(Lowered { overlap: Overlap::InPlace, ..Lowered::new(ADD_I8, &sum)? }))
}

/// What a pair of inputs asks of the offset, given the weights that were first thought of.
struct Limit {
    inputs: [i64; 2],
    offset: i64,
}

fn fit(
    inputs: [Quantisation; 2],
    output: Quantisation,
    narrowing: Narrowing,
) -> Option<WeightedSum> {
    let ratios = inputs.map(|input| f64::from(input.scale) / f64::from(output.scale));
    let spread = |i: usize| ratios[i] * (128.0 + f64::from(inputs[i].zero_point).abs());
    let largest = spread(0) + spread(1) + f64::from(output.zero_point).abs() + 2.0;
    let shift = u8::try_from(31 - largest.log2().ceil() as i64).ok()?;
    let nearest = ratios.map(|ratio| (ratio * 2_f64.powi(shift.into())).round() as i64);

    // The offset must be at least each floor, and below each ceiling.
    let (mut floors, mut ceilings) = (Vec::new(), Vec::new());
    for (inputs @ [a, b], y) in reference(inputs, output, narrowing) {
        let offset = (i64::from(y) << shift) - a * nearest[0] - b * nearest[1];
        if y > narrowing.min {
            floors.push(Limit { inputs, offset });
        }
        if y < narrowing.max {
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
        let fits = largest <= i32::MAX.into() && ceilings.iter().all(|limit| offset < moved(limit));
        let (weights, Narrowing { min, max, .. }) =
            (weights.map(|weight| weight as i32), narrowing);
        fits.then_some(WeightedSum { weights, offset: offset as i32, shift, min, max })
    })
}

/// Every pair of inputs, and the byte that TensorFlow Lite Micro makes of it.
fn reference(
    inputs: [Quantisation; 2],
    output: Quantisation,
    narrowing: Narrowing,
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
        right.map(|(b, right)| ([a, b], narrowing.apply(sum.apply(left + right))))
    })
}
