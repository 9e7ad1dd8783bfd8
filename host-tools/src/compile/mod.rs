//! The compiler. Data flows one way: layout, passes, quantisation, schedule, plan, pack.

mod chains;
pub mod channels_last;
mod emit;
mod fit;
mod grid;
pub mod layout;
mod lower;
mod pack;
pub mod passes;
mod plan;
pub mod ports;
mod quantise;
mod regions;
pub mod schedule;
pub mod stream;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use tazzina::tensor::{DType, Layout};

pub use fit::{Budget, Ram};
pub use quantise::{Activations, Fidelity};

use crate::Result;
use crate::base::image_file::{ImageFile, Section};
use crate::data::Examples;
use crate::ir::Graph;
use crate::target::Core;
use emit::{Emitted, emit_with};
use plan::Plan;
use quantise::{Calibrated, Request, Widening};
use schedule::Schedule;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The core to pack weights for.
    pub core: Option<Core>,
    pub input_type: Option<DType>,
    pub output_type: Option<DType>,
    /// What quantises a float model.
    pub calibration: Option<Examples>,
    pub precision: Activations,
    /// The layers that calibration leaves in float.
    pub keep_float: Vec<String>,
    /// The percentage points that calibration may lose, in place of the usual bounds.
    pub max_loss: Option<f64>,
    /// Compute even the channels that provably change no output.
    pub keep_dead_channels: bool,
    pub budget: Budget,
    /// What comes before and after the model.
    pub stream: Option<stream::Plan>,
}

/// A model as it goes into an image.
pub struct Compiled {
    /// Without the weights and constants that `sections` now hold.
    pub schedule: Schedule,
    pub plan: Plan,
    pub sections: Vec<Section>,
    /// What calibration cost, if there was any.
    pub fidelity: Option<Fidelity>,
    /// The names that the model gives its classes.
    pub classes: Vec<String>,
}

impl Compiled {
    /// An image of this model alone.
    pub fn image(&self) -> Result<ImageFile> {
        ImageFile::assemble(&self.sections)
    }

    fn flash_bytes(&self) -> usize {
        self.sections.iter().map(|(_, bytes)| bytes.len()).sum()
    }
}

pub fn compile(mut graph: Graph, options: &Options) -> Result<Compiled> {
    graph.verify_after("import")?;
    ports::preprocess(&mut graph, options.input_type)?;
    graph.verify_after("preprocess")?;
    passes::arrange_state(&mut graph)?;
    let mut graph = layout::assign(graph, Layout::ChannelLast)?;
    passes::simplify(&mut graph)?;

    let mut calibrated = match &options.calibration {
        Some(examples) => {
            let Options { keep_float, max_loss, output_type, .. } = options;
            let has_float_outputs = output_type.is_none_or(DType::is_float);
            let request = Request {
                examples,
                activations: options.precision,
                keep_float,
                max_loss: *max_loss,
                has_float_outputs,
            };
            quantise::quantise(&mut graph, &request)?
        }
        None => None,
    };
    let widened = calibrated.as_mut().and_then(|found| found.widened.take());
    let compiled = finish(graph, calibrated.as_ref(), options)?;
    let widening = widened.map(|(layers, unwidened)| -> Result<_> {
        let before = finish(unwidened, calibrated.as_ref(), options)?;
        let (flash_bytes, ram_bytes) = (
            [&before, &compiled].map(Compiled::flash_bytes),
            [&before, &compiled].map(|it| it.plan.arena_bytes),
        );
        Ok(Widening { layers, flash_bytes, ram_bytes })
    });
    let widening = widening.transpose()?;
    let fidelity = calibrated.map(|found| Fidelity { widening, ..found.fidelity });
    Ok(Compiled { fidelity, ..compiled })
}

/// The steps that follow quantisation.
fn finish(
    mut graph: Graph,
    calibrated: Option<&Calibrated>,
    options: &Options,
) -> Result<Compiled> {
    if let Some(dtype) = options.input_type {
        for index in 0..graph.inputs.len() {
            let range = calibrated.map(|found| found.input_ranges[index]);
            ports::retype_input(&mut graph, index, dtype, range)?;
        }
    }
    if let Some(dtype) = options.output_type {
        for index in 0..graph.outputs.len() {
            let range = calibrated.map(|found| found.output_ranges[index]);
            ports::retype_output(&mut graph, index, dtype, range)?;
        }
    }
    if let Some(stream) = &options.stream {
        graph = stream.arrange(graph)?;
    }
    graph.verify_after("retype")?;
    passes::specialise(&mut graph, options.calibration.is_some(), options.keep_dead_channels)?;
    let classes = std::mem::take(&mut graph.classes);
    let tuning = options.core.map(Core::tuning).unwrap_or_default();
    let is_fed = options.stream.as_ref().is_some_and(|stream| stream.prep.camera.is_some());
    let budget = Budget { is_fed, ..options.budget.clone() };
    let backend =
        |graph, amend: &dyn Fn(&mut Schedule)| emit_with(graph, tuning, Some(&budget), amend);
    let Emitted { schedule, plan, sections, .. } = match &options.stream {
        Some(stream) => stream.emit(graph, options.budget.bytes(), &backend),
        None => backend(graph, &|_| ()),
    }?;
    Ok(Compiled { schedule, plan, sections, fidelity: None, classes })
}
