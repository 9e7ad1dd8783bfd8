//! Rewrites of a channel-last graph that leave its function as it is.

mod activation;
mod affine;
mod conversions;
mod dead_channels;
mod movement;
mod rewriter;

pub use movement::copy_constant_outputs;

use super::Options;
use crate::Result;
use crate::graph::Graph;
use rewriter::rewrite;

/// Folds away whatever need not be a layer of its own.
pub fn simplify(graph: &mut Graph) -> Result<()> {
    let rules = [
        movement::drop_no_op,
        movement::fold_padding,
        affine::fold_backwards,
        affine::fold_forwards,
        affine::merge_pair,
        affine::fold_backwards,
        movement::fold_permute,
        movement::drop_no_op,
        activation::fuse_clamp,
        activation::clamp_before_max_pooling,
    ];
    rules.into_iter().try_for_each(|rule| rewrite(graph, rule))
}

/// The rewrites that must wait until every value has its final type.
pub fn specialise(graph: &mut Graph, options: &Options) -> Result<()> {
    if !options.keep_dead_channels {
        dead_channels::remove(graph)?;
    }
    if options.calibration.is_some() {
        rewrite(graph, conversions::fold_normalisation)?;
    }
    [conversions::merge_preprocessing, movement::drop_no_op, activation::fuse_pooling]
        .into_iter()
        .try_for_each(|rule| rewrite(graph, rule))?;
    copy_constant_outputs(graph)
}
