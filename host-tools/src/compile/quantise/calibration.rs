//! The calibration data, as runs of a model.

use std::cell::RefCell;

use crate::Result;
use crate::base::tensor::Tensor;
use crate::data::{Examples, InputSpec, Steps};
use crate::ir::Graph;

/// More examples than this hardly move a range, and only slow the build.
const MOST_EXAMPLES: usize = 1000;

/// The steps of a model with state are small and alike, so it gets more.
const MOST_STEPS: usize = 4000;

/// Examples of one step each are taken as a recording, in stretches of this many. A reset before
/// every step would show only the state that a model starts with.
const STRETCH: usize = 500;

/// Examples as a model's inputs. A run is one inference, which takes a batch of them.
pub struct Calibration<'e> {
    examples: &'e Examples,
    steps: Steps,
    pub batch: usize,
    runs: Vec<Run>,
    /// The example that was read last, with the inputs of each of its steps.
    last_read: RefCell<Option<(usize, Vec<Vec<Tensor>>)>>,
}

#[derive(Clone, Copy)]
struct Run {
    /// The first of its batch.
    example: usize,
    step: usize,
    /// How many runs have come since the model was reset.
    age: usize,
}

impl<'e> Calibration<'e> {
    pub fn new(examples: &'e Examples, graph: &Graph) -> Result<Self> {
        let wanted = graph.inputs.iter().map(|port| InputSpec {
            name: port.name.clone(),
            dtype: graph[port.value].encoding.dtype,
            shape: graph[port.value].shape,
            quantisation: graph[port.value].encoding.quantisation,
        });
        let wanted: Vec<_> = wanted.collect();
        let has_state = !graph.state.is_empty();
        let steps = Steps::of(examples, &wanted, has_state)?;
        let batch = examples.batch(&steps.whole)?;
        let batches = examples.len().div_ceil(batch);
        let (stretch, most_stretches) = match steps.count {
            _ if !has_state => (1, MOST_EXAMPLES.div_ceil(batch)),
            1 => (STRETCH, MOST_STEPS / STRETCH),
            count => (1, MOST_STEPS.div_ceil(count)),
        };
        let mut runs = Vec::new();
        for first in spread(batches.div_ceil(stretch), most_stretches).map(|it| it * stretch) {
            let examples = (first..batches.min(first + stretch)).map(|index| index * batch);
            let pairs = examples.flat_map(|it| (0..steps.count).map(move |step| (it, step)));
            runs.extend(pairs.zip(0..).map(|((example, step), age)| Run { example, step, age }));
        }
        Ok(Self { examples, steps, batch, runs, last_read: RefCell::default() })
    }

    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// The last run, up to this one, that starts from a reset.
    pub fn reset_before(&self, run: usize) -> usize {
        run - self.runs[run].age
    }

    pub fn inputs(&self, run: usize) -> Result<Vec<Tensor>> {
        let Run { example, step, .. } = self.runs[run];
        let steps = match self.last_read.take() {
            Some((index, steps)) if index == example => steps,
            _ => self.steps.read(self.examples, example)?,
        };
        let inputs = steps[step].clone();
        self.last_read.replace(Some((example, steps)));
        Ok(inputs)
    }

    /// The label of each example that a run ends, without those that only fill the last batch.
    pub fn codes(&self, run: usize) -> impl Iterator<Item = Option<i64>> {
        let Run { example, step, .. } = self.runs[run];
        let ended = if step + 1 == self.steps.count { self.batch } else { 0 };
        (example..self.examples.len().min(example + ended)).map(|index| self.examples.code(index))
    }

    /// Whether the examples say what the model should give.
    pub fn has_targets(&self) -> bool {
        self.examples.has_targets()
    }

    pub fn expect_finite(&self, run: usize, inputs: &[Tensor]) -> Result<()> {
        let is_finite = |input: &Tensor| {
            input.values::<f32>().unwrap_or_default().iter().all(|x| x.is_finite())
        };
        if !inputs.iter().all(is_finite) {
            refuse!(
                "calibration example {} has a NaN or an infinity", self.runs[run].example;
                "mend that example, or leave it out"
            );
        }
        Ok(())
    }
}

/// At most `count` numbers below `end`, from all over.
pub fn spread(end: usize, count: usize) -> impl Iterator<Item = usize> {
    let count = count.min(end);
    // Shifting each pick within its stretch keeps it from falling in step with cycling classes.
    (0..count).map(move |index| index * end / count + index % (end / count))
}
