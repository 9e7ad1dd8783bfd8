//! Makes a float graph int8, from what its values do on calibration data.
//!
//! No remedy helps every model. So each is tried on a sample of the data, and stays only if the
//! outputs come closer to the float model's.

mod assign;
mod calibration;
mod equalise;
mod fidelity;
mod histogram;
mod probe;
mod weights;

use std::collections::HashSet;

use tazzina::layer::{Clamp, Op, Pool, Pooling, Reduce, Reduction};

pub use fidelity::Fidelity;
pub use histogram::Range;

use crate::Result;
use crate::data::Examples;
use crate::graph::{Encoding, Graph, Node, Port, Weights};
use calibration::{Calibration, Observations};
use fidelity::Remedy;

/// How many examples decide between two ways of quantising.
const TRIAL_EXAMPLES: usize = 64;

/// A remedy must cut the error to this share. Less of a gain is as likely to be chance.
const WORTHWHILE: f64 = 0.97;

/// The remedies that need no change to the float graph.
#[derive(Clone, Copy, Debug, Default)]
struct Recipe {
    /// Spend the 256 levels on the bulk of a value's range, and let the rest saturate.
    clip_ranges: bool,
    /// Take out of each bias what rounding the weights adds on average.
    correct_bias: bool,
}

/// What calibration found.
pub struct Calibrated {
    pub fidelity: Fidelity,
    /// What each input and each output spans in the float model.
    pub input_ranges: Vec<Range>,
    pub output_ranges: Vec<Range>,
}

/// Quantises a channel-last graph, apart from the layers in `keep_float`, unless it is int8 already.
pub fn quantise(
    graph: &mut Graph,
    examples: &Examples,
    keep_float: &[String],
) -> Result<Option<Calibrated>> {
    let is_quantised = |node: &Node| graph[node.output].encoding.quantisation.is_some();
    let has_float_weights = |node: &Node| matches!(node.weights, Some(Weights::Float { .. }));
    if graph.nodes.iter().any(is_quantised) && !graph.nodes.iter().any(has_float_weights) {
        log::warn!(
            "the model is int8 already and keeps its own quantisation, so it is not calibrated"
        );
        return Ok(None);
    }
    let (data, keep_float) =
        (&Calibration::new(examples, graph)?, &layers_named(graph, keep_float)?);
    average_by_reduction(graph)?;
    let trial = data.spread(TRIAL_EXAMPLES);
    let attempt = |float: &Graph, seen: &Observations, recipe| {
        let int8 = assign::int8(float, seen, keep_float, recipe)?;
        Ok::<_, crate::Error>((fidelity::output_error(&int8, data, seen, &trial)?, int8))
    };

    let (mut float, mut recipe, mut remedies) = (graph.clone(), Recipe::default(), Vec::new());
    let mut seen = data.observe(&float)?;
    let mut best = attempt(&float, &seen, recipe)?;
    let mut improves = |name, next: (f64, Graph)| {
        let is_better = next.0 < best.0 * WORTHWHILE;
        if is_better {
            remedies.push(Remedy { name, error_before: best.0, error_after: next.0 });
            best = next;
        }
        is_better
    };
    if let Some(equalised) = equalise::channels(&float, &seen) {
        let seen_again = data.observe(&equalised)?;
        if improves("channel equalisation", attempt(&equalised, &seen_again, recipe)?) {
            (float, seen) = (equalised, seen_again);
        }
    }
    let clipped = Recipe { clip_ranges: true, ..recipe };
    if improves("clipped ranges", attempt(&float, &seen, clipped)?) {
        recipe = clipped;
    }
    improves("bias correction", attempt(&float, &seen, Recipe { correct_bias: true, ..recipe })?);

    *graph = best.1;
    let fidelity = Fidelity {
        remedies,
        worst_layers: fidelity::worst_layers(&float, graph, data, &trial)?,
        ..Fidelity::measure(graph, data, &seen)?
    };
    let ranges = |ports: &[Port]| ports.iter().map(|port| seen.range(port.value)).collect();
    Ok(Some(Calibrated {
        fidelity,
        input_ranges: ranges(&float.inputs),
        output_ranges: ranges(&float.outputs),
    }))
}

/// An average over a whole map spans far less than the map does. Pooling would have to keep the
/// map's scale, and a mean can have its own.
fn average_by_reduction(graph: &mut Graph) -> Result<()> {
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        let (input, output) = (&graph[node.inputs[0]], &graph[node.output]);
        if let Op::Pooling(Pooling { pool: Pool::Average | Pool::PaddedAverage, window, .. }) =
            node.op
            && [window.rows.size, window.columns.size] == input.shape[1..3]
            && output.shape[1..3] == [1, 1]
            && !window.is_padded()
            && (output.encoding, node.clamp) == (Encoding::FLOAT, Clamp::NONE)
        {
            graph.nodes[index].op = Op::Reduce(Reduce::new(Reduction::Mean, [1, 2])?);
        }
    }
    Ok(())
}

fn layers_named(graph: &Graph, names: &[String]) -> Result<HashSet<String>> {
    let layers = || graph.nodes.iter().map(|node| node.name.as_str());
    let exists = |name: &str| layers().any(|layer| layer == name);
    let mut found = HashSet::new();
    for name in names {
        // An image calls a convolution that is fused with its pooling `conv1+pool1`.
        let parts = if exists(name) { vec![name.as_str()] } else { name.split('+').collect() };
        if !parts.iter().all(|part| exists(part)) {
            return Err(error!("there is no layer {name:?} to keep in float")
                .suggest(name, layers())
                .help("`tazzina inspect` lists the layers; one that is folded into a neighbour goes by that one's name"));
        }
        found.extend(parts.into_iter().map(str::to_owned));
    }
    Ok(found)
}
