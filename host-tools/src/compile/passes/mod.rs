//! Rewrites of a channel-last graph that leave its function as it is.

mod activation;
mod affine;
mod conversions;
mod dead_channels;
mod embeddings;
mod idle_taps;
mod loops;
mod mixed_depthwise;
mod movement;
mod narrow_recurrent;
mod outputs;
mod ranking;
mod recurrent;
mod rewriter;
mod rows;
mod slight_products;
mod state;
mod tables;
mod windows;

pub use outputs::split_outputs;
pub use state::arrange_state;
pub use windows::slide;

use crate::Result;
use crate::ir::Graph;
use rewriter::rewrite;

/// Applies each rule to the whole graph in turn, and verifies what it leaves.
macro_rules! apply {
    ($graph:expr, $($rule:path),+ $(,)?) => {$(
        rewrite($graph, $rule)?;
        $graph.verify_after(stringify!($rule))?;
    )+};
}

/// Folds away whatever need not be a layer of its own.
pub fn simplify(graph: &mut Graph) -> Result<()> {
    apply!(
        graph,
        movement::drop_no_op,
        loops::read_through_slice,
        loops::write_only_slice,
        movement::fold_padding,
        affine::fold_backwards,
        affine::fold_forwards,
        affine::merge_pair,
        affine::fold_backwards,
        movement::fold_permute,
        movement::drop_no_op,
        recurrent::fold_reversal,
        activation::fuse_clamp,
        activation::clamp_before_max_pooling,
    );
    Ok(())
}

/// The rewrites that must wait until every value has its final type.
pub fn specialise(graph: &mut Graph, is_calibrated: bool, keeps_dead_channels: bool) -> Result<()> {
    if !keeps_dead_channels {
        dead_channels::remove(graph)?;
        graph.verify_after("dead_channels")?;
    }
    recurrent::keep_read_steps(graph)?;
    if is_calibrated {
        apply!(graph, conversions::fold_normalisation);
    } else {
        // A calibrated model has a float function only where that was asked for.
        apply!(graph, tables::fold_function);
    }
    apply!(
        graph,
        embeddings::narrow_to_int8,
        embeddings::narrow_to_int4,
        narrow_recurrent::to_int8,
        conversions::merge_preprocessing,
        ranking::rank_bytes,
        mixed_depthwise::join,
        movement::drop_no_op,
        rows::narrow_to_crop,
        idle_taps::trim,
    );
    Ok(())
}

/// The last rewrites, which any graph needs before it is scheduled.
pub fn legalise(graph: &mut Graph) -> Result<()> {
    outputs::split_outputs(graph);
    outputs::copy_constant_outputs(graph)?;
    if !graph.loops().is_empty() {
        apply!(graph, loops::fill_variable);
        graph.group_loops();
    }
    slight_products::mark(graph);
    graph.verify_after("legalise")
}
