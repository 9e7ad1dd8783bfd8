//! Makes a float graph int8 or int16, from what its values do on calibration data.
//!
//! No remedy helps every model. So each is tried on a sample of the data, and stays only if the
//! outputs come closer to the float model's. If too much is lost even so, layers are widened.

mod activations;
mod assign;
mod blame;
mod calibration;
mod equalise;
mod fidelity;
mod histogram;
mod loss;
mod meaning;
mod observations;
mod precision;
mod probe;
mod recurrent;
mod trace;
mod weights;
mod widen;
mod widening;
mod width;

use std::collections::HashSet;

use tazzina::op::{Clamp, Op, Pool, Pooling, Reduce, Reduction};

pub use activations::Activations;
pub use fidelity::Fidelity;
pub use histogram::Range;
pub use widening::{Widened, Widening};

use crate::Result;
use crate::base::progress;
use crate::data::Examples;
use crate::ir::{Encoding, Graph, Node, Port, Weights};
use calibration::Calibration;
use fidelity::{Remedy, relative_error};
use meaning::Meaning;
use observations::Observations;
use precision::Constraints;
use probe::Probe;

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

/// What a user asks of quantisation.
pub struct Request<'a> {
    pub examples: &'a Examples,
    pub activations: Activations,
    pub keep_float: &'a [String],
    pub max_loss: Option<f64>,
    pub has_float_outputs: bool,
}

/// What calibration found.
pub struct Calibrated {
    pub fidelity: Fidelity,
    /// With the graph as it was before, to tell what they cost.
    pub widened: Option<(Widened, Graph)>,
    /// What each input and each output spans in the float model.
    pub input_ranges: Vec<Range>,
    pub output_ranges: Vec<Range>,
}

/// Quantises a channel-last graph, unless it is quantised already.
pub fn quantise(graph: &mut Graph, request: &Request<'_>) -> Result<Option<Calibrated>> {
    let is_quantised = |node: &Node| graph[node.output()].encoding.quantisation.is_some();
    let has_float_weights = |node: &Node| match node.op {
        Op::Recurrent(_) => !is_quantised(node),
        _ => matches!(node.weights, Some(Weights::Float { .. })),
    };
    if graph.nodes.iter().any(is_quantised) && !graph.nodes.iter().any(has_float_weights) {
        log::warn!(
            "the model is quantised already and keeps its own scales, so it is not calibrated"
        );
        return Ok(None);
    }
    let data = Calibration::new(request.examples, graph)?;
    let constraints = Constraints {
        kept: layers_named(graph, request.keep_float)?,
        widened: HashSet::new(),
        activations: request.activations,
        int16: HashSet::new(),
        has_float_outputs: request.has_float_outputs,
    };
    average_by_reduction(graph)?;
    let mut quantiser =
        Quantiser::new(std::mem::replace(graph, Graph::new("")), &data, constraints)?;
    let (mut int8, remedies) = quantiser.try_remedies()?;

    let (mut fidelity, mut widened) = (quantiser.fidelity(&int8)?, None);
    if let Some((layers, found)) = widen::search(&quantiser, &fidelity, request.max_loss)? {
        fidelity = found.fidelity;
        widened = Some((layers, std::mem::replace(&mut int8, found.graph)));
    }
    let Quantiser { float, seen, meanings, .. } = &quantiser;
    let trial: Vec<_> =
        seen.sample(TRIAL_EXAMPLES.div_ceil(data.batch)).map(|(run, _)| *run).collect();
    let worst_layers = blame::worst_layers(float, &int8, &data, &trial)?;
    for graph in widened.iter_mut().map(|(_, unwidened)| unwidened).chain([&mut int8]) {
        graph.outputs.truncate(meanings.len());
    }
    *graph = int8;
    let ranges = |ports: &[Port]| ports.iter().map(|port| seen.range(port.value)).collect();
    Ok(Some(Calibrated {
        fidelity: Fidelity { activations: request.activations, remedies, worst_layers, ..fidelity },
        widened,
        input_ranges: ranges(&float.inputs),
        output_ranges: ranges(&float.outputs),
    }))
}

/// A float graph with what it does on the data, from which int8 graphs are made and judged.
struct Quantiser<'a> {
    /// After the model's own outputs come the scores that its labels are chosen by. Labels change
    /// too seldom to tell two int8 graphs apart.
    float: Graph,
    /// Of the model's own outputs.
    meanings: Vec<Meaning>,
    data: &'a Calibration<'a>,
    seen: Observations,
    constraints: Constraints,
    recipe: Recipe,
}

impl<'a> Quantiser<'a> {
    fn new(
        mut float: Graph,
        data: &'a Calibration<'a>,
        mut constraints: Constraints,
    ) -> Result<Self> {
        let outputs = float.outputs.len();
        let rankings =
            float.nodes.iter().filter(|node| matches!(node.op, Op::ArgMax(_) | Op::TopK(_)));
        for scores in rankings.map(|node| node.inputs[0]).collect::<Vec<_>>() {
            float.output("scores", scores);
        }
        let seen = Observations::of(data, &float)?;
        let is_unreached = |node: &&Node| {
            float
                .variable_inputs(node)
                .chain([node.output()])
                .any(|it| !seen.values.contains_key(&it))
        };
        for node in float.nodes.iter().filter(is_unreached) {
            if node.weights.is_some() {
                log::warn!(
                    "no calibration example reaches layer {:?}, so it stays float",
                    node.name
                );
            }
            constraints.kept.insert(node.name.clone());
        }
        let meanings = (0..outputs).map(|index| Meaning::of(&float, index, data, &seen)).collect();
        Ok(Self { float, meanings, data, seen, constraints, recipe: Recipe::default() })
    }

    /// Keeps the remedies that help, and gives them with the int8 graph.
    fn try_remedies(&mut self) -> Result<(Graph, Vec<Remedy>)> {
        let mut best = self.graph(&self.constraints)?;
        let (mut error, mut remedies) = (self.error(&best, TRIAL_EXAMPLES)?, Vec::new());
        let mut helps = |this: &Self, name| {
            let graph = this.graph(&this.constraints)?;
            let error_after = this.error(&graph, TRIAL_EXAMPLES)?;
            let is_better = error_after < error * WORTHWHILE;
            if is_better {
                remedies.push(Remedy { name, error_before: error, error_after });
                (best, error) = (graph, error_after);
            }
            Ok::<_, crate::Error>(is_better)
        };
        if let Some(equalised) = equalise::channels(&self.float, &self.seen) {
            equalised.verify_after("equalise")?;
            let seen = std::mem::replace(&mut self.seen, Observations::of(self.data, &equalised)?);
            let float = std::mem::replace(&mut self.float, equalised);
            if !helps(self, "channel equalisation")? {
                (self.float, self.seen) = (float, seen);
            }
        }
        self.recipe.clip_ranges = true;
        self.recipe.clip_ranges = helps(self, "clipped ranges")?;
        self.recipe.correct_bias = true;
        self.recipe.correct_bias = helps(self, "bias correction")?;
        Ok((best, remedies))
    }

    fn graph(&self, constraints: &Constraints) -> Result<Graph> {
        assign::quantised(&self.float, &self.seen, constraints, self.recipe)
    }

    fn fidelity(&self, int8: &Graph) -> Result<Fidelity> {
        Fidelity::measure(int8, &self.meanings, self.data, &self.seen)
    }

    /// The relative error of the outputs that are not labels, on about so many examples.
    fn error(&self, int8: &Graph, examples: usize) -> Result<f64> {
        let is_real = |index: &usize| self.meanings.get(*index) != Some(&Meaning::Labels);
        let mut outputs: Vec<_> = (0..int8.outputs.len()).filter(is_real).collect();
        if outputs.is_empty() {
            outputs.extend(0..int8.outputs.len());
        }
        let probe = Probe::new(int8)?;
        let (mut session, mut sum) = (probe.start()?, 0.0);
        let runs: Vec<_> = self.seen.sample(examples.div_ceil(self.data.batch)).collect();
        for (run, expected) in progress::bar("Quantising", runs.len()).wrap_iter(runs.iter()) {
            let found = session.run(self.data, *run, |_, _| ())?;
            sum += outputs
                .iter()
                .map(|&index| relative_error(&expected[index], &found[index]))
                .sum::<f64>();
        }
        Ok(sum / (runs.len() * outputs.len()) as f64)
    }
}

/// An average over a whole map spans far less than the map does. Pooling would have to keep the
/// map's scale, and a mean can have its own.
fn average_by_reduction(graph: &mut Graph) -> Result<()> {
    for index in 0..graph.nodes.len() {
        let node = &graph.nodes[index];
        let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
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
