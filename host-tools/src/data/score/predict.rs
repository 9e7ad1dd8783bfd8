//! Running a model over examples, here or on a device.

use std::ops::Range;

use tazzina::model::Port;
use tazzina::tensor::{DType, Shape};
use tazzina::{Image, Model};

use crate::Result;
use crate::base::engine::Engine;
use crate::base::progress;
use crate::base::tensor::Tensor;
use crate::data::{Array, Examples, InputSpec, Steps, values};
use crate::ir::generated_name;

/// Examples that a device scores between one report and the next.
const DEVICE_RUN: usize = 50;

/// A model, running somewhere, and the examples to put to it.
pub struct Scorer<'a> {
    engine: &'a mut dyn Engine,
    pub(super) examples: &'a Examples,
    /// For all steps of an example together.
    pub(super) inputs: Vec<InputSpec>,
    steps: Steps,
    pub(super) outputs: Vec<Port<'a>>,
    pub(super) batch: usize,
    /// Where the examples are among the image's split sections, if a device can score them there.
    own_split: Option<usize>,
    /// Whether the model has a mean or scale that its image is too old to record.
    pub(super) hides_normalisation: bool,
    /// The outputs that choosing the task has needed, from the first example on.
    kept: Option<(usize, Vec<Tensor>)>,
}

impl<'a> Scorer<'a> {
    /// `examples` are those of [`Examples::for_image`].
    pub fn new(
        engine: &'a mut dyn Engine,
        image: &Image<'a>,
        model: &Model<'a>,
        examples: &'a Examples,
        layer_names: &[String],
    ) -> Result<Self> {
        let inputs = examples.inputs_of(model)?;
        let steps = Steps::of(examples, &inputs, model.state_bytes() > 0)?;
        let inputs = steps.whole.clone();
        let (outputs, batch) = (Vec::from_iter(model.outputs()), examples.batch(&inputs)?);
        let has_rows = |port: &Port| {
            port.shape.elements() >= batch && port.shape.elements().is_multiple_of(batch)
        };
        let (Some(first), true) = (inputs.first(), outputs.first().is_some_and(has_rows)) else {
            refuse!(
                "the model's first output has nothing for each example";
                "build the flash image with an --output that has"
            );
        };
        // A wrong mean is named before anything that follows from it.
        examples.expect_suited(&inputs)?;
        let is_plain = inputs.len() == 1
            && batch == 1
            && steps.count == 1
            && matches!(outputs[0].dtype, DType::U8 | DType::I8 | DType::I16 | DType::F32);
        let own_split = match examples.array(first, inputs.len())? {
            Array::Stored(records) if is_plain => records.place_in(image, first),
            _ => None,
        };
        let layer = generated_name(&first.name, "preprocess");
        let hides_normalisation =
            examples.preparation.normalisation.is_none() && layer_names.contains(&layer);
        Ok(Self {
            engine,
            examples,
            inputs,
            steps,
            outputs,
            batch,
            own_split,
            hides_normalisation,
            kept: None,
        })
    }

    /// How many numbers an output has for each example; 0 if it is not made of such rows.
    pub(super) fn width(&self, output: usize) -> usize {
        let elements = self.outputs[output].shape.elements();
        if elements.is_multiple_of(self.batch) { elements / self.batch } else { 0 }
    }

    /// The real values of an output for each of the first `count` examples, which are kept so that
    /// scoring need not run them again.
    pub(super) fn preview(&mut self, output: usize, count: usize) -> Result<Vec<f64>> {
        let rows = self.rows(output, count).collect::<Result<Vec<_>>>()?;
        let quantisation = self.outputs[output].quantisation;
        let reals = rows.iter().flat_map(|row| values::reals(row, quantisation)).collect();
        self.kept = Some((output, rows));
        Ok(reals)
    }

    /// An output's row for each of the first `count` examples. The model runs as they are asked for.
    pub(super) fn rows(
        &mut self,
        output: usize,
        count: usize,
    ) -> impl Iterator<Item = Result<Tensor>> {
        let kept = self.kept.take().filter(|(own, rows)| *own == output && rows.len() == count);
        let mut kept = kept.map(|(_, rows)| rows);
        in_runs(count, move |range| kept.take().map_or_else(|| self.some_rows(output, range), Ok))
    }

    /// The position of the first greatest score for each of the first `count` examples.
    pub(super) fn best_classes(
        &mut self,
        output: usize,
        count: usize,
    ) -> impl Iterator<Item = Result<i64>> {
        in_runs(count, move |range| {
            if let Some(split) = self.own_split.filter(|_| output == 0) {
                let run = range.start..range.end.min(range.start + DEVICE_RUN);
                // Scores with a NaN have no class. Reading them back refuses that example.
                let classes = self.engine.classify(split, run)?.into_iter().flatten();
                let classes = Vec::from_iter(classes.map_while(|class| Some(class? as i64)));
                if !classes.is_empty() {
                    return Ok(classes);
                }
            }
            let best = |row: Tensor| values::first_greatest(&values::reals(&row, None)) as i64;
            Ok(self.some_rows(output, range)?.into_iter().map(best).collect())
        })
    }

    /// The rows of one or more examples from the start of `range`.
    fn some_rows(&mut self, output: usize, range: Range<usize>) -> Result<Vec<Tensor>> {
        let runs = self.runs_from(range.start)?;
        let (Port { name, dtype, .. }, shape) =
            (self.outputs[output], Shape::new(&[self.width(output)])?);
        let row = |(bytes, index)| {
            let row = Tensor::from_bytes(dtype, shape, bytes)?;
            if row.view().has_nan() {
                refuse!(
                    "example {index} makes the output {name:?} NaN, which cannot be scored";
                    "look for a NaN or an infinity in that example, and mend it or leave it out"
                );
            }
            Ok(row)
        };
        let size = shape.elements() * dtype.size();
        runs.iter()
            .flat_map(|outputs| outputs[output].bytes().chunks(size))
            .zip(range)
            .map(row)
            .collect()
    }

    /// The outputs for an example or its batch, and for any that follow it in one recording.
    fn runs_from(&mut self, example: usize) -> Result<Vec<Vec<Tensor>>> {
        if let Array::Clips(clips) = self.examples.main() {
            return clips.outputs_from(example, self.engine);
        }
        self.engine.reset();
        let mut outputs = Vec::new();
        for inputs in self.steps.read(self.examples, example)? {
            outputs = self.engine.infer(&inputs)?;
        }
        Ok(vec![outputs])
    }
}

/// `count` items, of which `next` makes one or more from the start of a range.
fn in_runs<T>(
    count: usize,
    mut next: impl FnMut(Range<usize>) -> Result<Vec<T>>,
) -> impl Iterator<Item = Result<T>> {
    let (mut done, mut ready) = (0, Vec::new().into_iter());
    progress::bar("Scoring", count).wrap_iter(std::iter::from_fn(move || {
        if ready.len() == 0 && done < count {
            match next(done..count) {
                Ok(items) => (done, ready) = (done + items.len(), items.into_iter()),
                Err(error) => return Some(Err(error)),
            }
        }
        ready.next().map(Ok)
    }))
}
