//! The kernel calls that a model makes, each with the quantities that its time depends on.

use std::collections::HashMap;

use tazzina::format::stream::Head;
use tazzina::image::SectionTag;
use tazzina::kernel::{CONTROL, KernelId};
use tazzina::model::{Finished, Progress};
use tazzina::{Image, Model, Runner};

use crate::base::tensor::AlignedBytes;
use crate::compile::schedule::stored::{self, Source, StoredCall};

/// The multiply-accumulates beyond which a model is not run for an estimate.
const MOST_WORK: f64 = 4e9;

pub struct Call {
    /// `CONTROL` for a step that finishes no call, such as the end of a loop.
    pub kernel: KernelId,
    pub finished: Option<Finished>,
    /// Whether its inference does, and not only updates a stream's state.
    pub gives_outputs: bool,
    pub quantities: Vec<(&'static str, f64)>,
}

pub fn inferences_per_answer(image: &Image<'_>) -> usize {
    let section = image.section(SectionTag::STREAM).ok();
    let head = section.and_then(|bytes| postcard::from_bytes::<Head>(bytes).ok());
    head.map_or(1, |head| head.cadence.between.saturating_add(1))
}

/// The calls that `bench` times: those of so many inferences in the steady state, of which only the
/// last gives outputs. `None` if running them would take too long or too much memory.
pub fn steady(image: &Image<'_>, model: &Model<'_>, inferences: usize) -> Option<Vec<Call>> {
    let work = model.footprints().map(|it| it.units as f64 * it.work_per_unit as f64);
    if work.sum::<f64>() * (model.period() as f64 + inferences as f64) > MOST_WORK {
        return None;
    }
    let mut arena = AlignedBytes::arena(model).ok()?;
    let runner = &mut model.runner(&mut arena).ok()?;
    (0..model.period()).try_for_each(|_| runner.run()).ok()?;

    let describer = Describer {
        layers: stored::calls(image),
        inputs: model.inputs().map(|port| port.shape).collect(),
        is_steered: model.kernels().any(|kernel| kernel == CONTROL.id()),
    };
    let mut calls = Vec::new();
    for left in (0..inferences).rev() {
        runner.want_outputs(left == 0);
        calls.extend(describer.calls(&steps(runner)?, left == 0));
    }
    Some(calls)
}

fn steps(runner: &mut Runner<'_>) -> Option<Vec<Option<Finished>>> {
    let (mut steps, mut progress) = (Vec::new(), Progress::WithinLayer);
    while progress != Progress::Done {
        let mut finished = None;
        progress = runner.advance(usize::MAX, Some(&mut finished)).ok()?;
        steps.push(finished);
    }
    Some(steps)
}

struct Describer {
    layers: Vec<StoredCall>,
    inputs: Vec<tazzina::tensor::Shape>,
    is_steered: bool,
}

impl Describer {
    /// Of one inference.
    fn calls(&self, steps: &[Option<Finished>], gives_outputs: bool) -> Vec<Call> {
        let mut written = HashMap::<_, usize>::new();
        for call in steps.iter().flatten() {
            *written.entry((call.layer, call.kernel.0)).or_default() += call.output.len();
        }
        let quantities = |call: &Finished| {
            let whole = written[&(call.layer, call.kernel.0)].max(1);
            self.quantities(call, call.output.len() as f64 / whole as f64)
        };
        let call = |step: &Option<Finished>| Call {
            kernel: step.as_ref().map_or(CONTROL.id(), |call| call.kernel),
            finished: step.clone(),
            gives_outputs,
            quantities: step.as_ref().map_or_else(|| vec![("call", 1.0)], quantities),
        };
        steps.iter().map(call).collect()
    }

    /// `share` is how much of its layer the call computes.
    fn quantities(&self, call: &Finished, share: f64) -> Vec<(&'static str, f64)> {
        let outputs = call.output.len() as f64;
        let mut quantities = vec![
            ("call", 1.0),
            ("steered", f64::from(self.is_steered)),
            ("units", call.units as f64),
            ("work", call.units as f64 * call.work_per_unit as f64),
            ("outputs", outputs),
        ];
        // The notes say nothing of the calls that help a layer, such as one that carries rows.
        let Some(StoredCall { note, footprint }) =
            self.layers.get(call.layer).filter(|it| it.footprint.kernel == call.kernel)
        else {
            return quantities;
        };
        let sources = note.sources.iter().filter_map(|source| match *source {
            Source::Input(index) => self.inputs.get(index),
            Source::Call(index) => self.layers.get(index).map(|it| &it.note.shape),
        });
        let last_length = |shape: &[usize]| shape.last().copied().unwrap_or(1).max(1);
        let channels = last_length(&note.shape);
        let depth = sources.clone().next().map_or(1, |shape| last_length(shape));
        // The source's last axis may not be its channels, if a reshape lies between.
        let filter = note.macs / note.shape.elements().max(1) as u64;
        let depth =
            if depth == channels || filter.is_multiple_of(depth as u64) { depth } else { 1 };
        let macs = note.macs as f64 * share;
        // The elements that im2col gathers.
        let patches = macs / channels as f64;
        let if_ragged = |length: usize, it: f64| if length.is_multiple_of(4) { 0.0 } else { it };
        quantities.extend([
            ("macs", macs),
            ("inputs", sources.map(|it| it.elements() as f64).sum::<f64>() * share),
            ("weights", footprint.data_bytes as f64),
            ("channels", channels as f64),
            ("pixels", outputs / channels as f64),
            ("patches", patches),
            ("taps", patches / depth as f64),
            ("spare_macs", patches * (channels.next_multiple_of(4) - channels) as f64),
            ("ragged_patches", if_ragged(depth, patches)),
            ("ragged_outputs", if_ragged(channels, outputs)),
        ]);
        quantities
    }
}
