//! The compiler. Data flows one way: graph, layout, passes, quantisation, lowering, plan, pack.

pub mod layout;
mod lower;
pub mod notes;
mod pack;
mod passes;
mod plan;
pub mod ports;
mod quantise;
mod regions;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use tazzina::image::SectionTag;
use tazzina::tensor::{DType, Layout};

pub use quantise::Fidelity;

use crate::Result;
use crate::data::Examples;
use crate::error::Context;
use crate::graph::Graph;
use crate::image_file::{ImageFile, Section};
use crate::target::{Core, Tuning};
use plan::Plan;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The core to pack weights for.
    pub core: Option<Core>,
    pub input_type: Option<DType>,
    pub output_type: Option<DType>,
    /// What makes a float model int8.
    pub calibration: Option<Examples>,
    /// The layers that calibration leaves in float.
    pub keep_float: Vec<String>,
    /// Compute even the channels that provably change no output.
    pub keep_dead_channels: bool,
}

/// A model as it goes into an image.
pub struct Compiled {
    /// The graph after all passes.
    pub graph: Graph,
    pub plan: Plan,
    pub sections: Vec<Section>,
    /// What calibration cost, if there was any.
    pub fidelity: Option<Fidelity>,
}

impl Compiled {
    /// An image of this model alone.
    pub fn image(&self) -> Result<ImageFile> {
        ImageFile::assemble(&self.sections)
    }
}

pub fn compile(mut graph: Graph, options: &Options) -> Result<Compiled> {
    ports::preprocess(&mut graph, options.input_type)?;
    let mut graph = layout::assign(graph, Layout::ChannelLast)?;
    passes::simplify(&mut graph)?;

    let calibrated = match &options.calibration {
        Some(examples) => quantise::quantise(&mut graph, examples, &options.keep_float)?,
        None => None,
    };
    if let Some(dtype) = options.input_type {
        for index in 0..graph.inputs.len() {
            let range = calibrated.as_ref().map(|found| found.input_ranges[index]);
            ports::retype_input(&mut graph, index, dtype, range)?;
        }
    }
    if let Some(dtype) = options.output_type {
        for index in 0..graph.outputs.len() {
            let range = calibrated.as_ref().map(|found| found.output_ranges[index]);
            ports::retype_output(&mut graph, index, dtype, range)?;
        }
    }

    passes::specialise(&mut graph, options)?;
    let compiled = emit(graph, options.core.map(Core::tuning).unwrap_or_default())?;
    Ok(Compiled { fidelity: calibrated.map(|found| found.fidelity), ..compiled })
}

/// Compiles a channel-last graph node for node.
fn emit(graph: Graph, tuning: Tuning) -> Result<Compiled> {
    let lower = |node| lower::lower(&graph, node, tuning).at(|| format!("layer {:?}", node.name));
    let plan = Plan::new(&graph, lower)?;
    let sections = vec![
        (SectionTag::MODEL, pack::model_section(&graph, &plan)?),
        (SectionTag::LAYER_NOTES, notes::section(&graph, &plan)?),
    ];
    Ok(Compiled { graph, plan, sections, fidelity: None })
}
