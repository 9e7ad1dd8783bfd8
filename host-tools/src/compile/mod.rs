//! The compiler. Data flows one way: graph, layout, passes, quantisation, lowering, plan, pack.

pub mod layout;
mod lower;
pub mod notes;
mod pack;
mod passes;
mod plan;
#[cfg(test)]
pub mod testing;

use tazzina::image::SectionTag;
use tazzina::tensor::Layout;

use crate::Result;
use crate::error::Context;
use crate::graph::Graph;
use crate::image_file::{ImageFile, Section};
use crate::target::{Core, Tuning};
use plan::Plan;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The core to pack weights for.
    pub core: Option<Core>,
    /// Compute even the channels that provably change no output.
    pub keep_dead_channels: bool,
}

/// A model as it goes into an image.
pub struct Compiled {
    /// The graph after all passes.
    pub graph: Graph,
    pub plan: Plan,
    pub sections: Vec<Section>,
}

impl Compiled {
    /// An image of this model alone.
    pub fn image(&self) -> Result<ImageFile> {
        ImageFile::assemble(&self.sections)
    }
}

/// Compiles a graph in its own precision.
pub fn compile(graph: Graph, options: &Options) -> Result<Compiled> {
    finish(prepare(graph)?, options)
}

/// The first half: a channel-last graph, with all that can be folded away gone.
fn prepare(graph: Graph) -> Result<Graph> {
    let mut graph = layout::assign(graph, Layout::ChannelLast)?;
    passes::simplify(&mut graph)?;
    Ok(graph)
}

/// The second half, once every value has its final type.
fn finish(mut graph: Graph, options: &Options) -> Result<Compiled> {
    passes::specialise(&mut graph, options)?;
    emit(graph, options.core.map(Core::tuning).unwrap_or_default())
}

/// Compiles a channel-last graph node for node.
fn emit(graph: Graph, tuning: Tuning) -> Result<Compiled> {
    let lower = |node| lower::lower(&graph, node, tuning).at(|| format!("layer {:?}", node.name));
    let plan = Plan::new(&graph, lower)?;
    let sections = vec![
        (SectionTag::MODEL, pack::model_section(&graph, &plan)?),
        (SectionTag::LAYER_NOTES, notes::section(&graph, &plan)?),
    ];
    Ok(Compiled { graph, plan, sections })
}
