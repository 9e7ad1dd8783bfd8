//! TreeEnsembleClassifier, TreeEnsembleRegressor and their successor, TreeEnsemble.

use std::collections::{HashMap, HashSet};

use tazzina::op::{Aggregate, Binary, Classical, Function};
use tazzina::tensor::DType;

use super::super::proto::Kind;
use super::super::step::Step;
use super::forest::{Branch, Forest, Mode, Node};
use super::scores::{Transform, classes, label, with_opposite};
use super::{apply, feature_rows, tensor};
use crate::Result;
use crate::import::common::count;
use crate::ir::ValueId;

/// In the order of TreeEnsemble's numbers for them.
const MODES: [(&str, Mode); 6] = [
    ("BRANCH_LEQ", Mode::AtMost),
    ("BRANCH_LT", Mode::Below),
    ("BRANCH_GTE", Mode::AtLeast),
    ("BRANCH_GT", Mode::Above),
    ("BRANCH_EQ", Mode::Equal),
    ("BRANCH_NEQ", Mode::NotEqual),
];
const BRANCH_MEMBER: usize = 6;

/// An aggregate, and whether it is divided by the number of trees.
type Combination = (Aggregate, bool);

const SUM: Combination = (Aggregate::Sum, false);
const AVERAGE: Combination = (Aggregate::Sum, true);
const MIN: Combination = (Aggregate::Min, false);
const MAX: Combination = (Aggregate::Max, false);

/// The names of the attributes with each leaf value's tree, node and output, and then its weight
/// as a float and as a tensor.
type LeafAttributes = [&'static str; 5];

const CLASS: LeafAttributes =
    ["class_treeids", "class_nodeids", "class_ids", "class_weights", "class_weights_as_tensor"];
const TARGET: LeafAttributes = [
    "target_treeids",
    "target_nodeids",
    "target_ids",
    "target_weights",
    "target_weights_as_tensor",
];

fn expect_length(name: &str, found: usize, expected: usize) -> Result<()> {
    if found != expected {
        refuse!("its attribute {name} has {found} entries, and needs {expected}");
    }
    Ok(())
}

/// An attribute that has `length` integers.
fn integers<'m>(step: &Step<'_, 'm>, name: &'static str, length: usize) -> Result<&'m [i64]> {
    let list = step.attributes.integers(name)?;
    expect_length(name, list.len(), length).map(|()| list)
}

/// The numbers of an attribute that is a tensor. There are none if it is left out.
fn tensor_numbers(step: &mut Step<'_, '_>, name: &'static str) -> Result<Vec<f64>> {
    tensor(step, name)?.map_or(Ok(Vec::new()), |list| step.numbers(list))
}

/// Numbers that are either a list of floats or a tensor.
fn numbers(step: &mut Step<'_, '_>, [list, tensor]: [&'static str; 2]) -> Result<Vec<f64>> {
    let floats = step.attributes.floats(list)?.iter().map(|&float| float.into());
    Ok(floats.chain(tensor_numbers(step, tensor)?).collect())
}

/// Features of `f64` are rounded to `f32`. So their thresholds are too, and one that equals a feature
/// still does.
fn rounded_as_features(step: &mut Step<'_, '_>, mut thresholds: Vec<f64>) -> Result<Vec<f64>> {
    let features = step.input(0)?;
    if step.dtype(features) == DType::F64 {
        thresholds.iter_mut().for_each(|threshold| *threshold = (*threshold as f32).into());
    }
    Ok(thresholds)
}

/// `number` as a position among so many things.
fn position(number: i64, length: usize, things: &str) -> Result<usize> {
    let found = usize::try_from(number).ok().filter(|&position| position < length);
    found.ok_or_else(|| error!("it refers to position {number} of {length} {things}"))
}

/// The feature that each node tests, and whether NaN takes its true side.
fn tests<'m>(step: &Step<'_, 'm>, nodes: usize) -> Result<impl Fn(usize) -> (i64, bool) + use<'m>> {
    let features = integers(step, "nodes_featureids", nodes)?;
    let missing = step.attributes.integers("nodes_missing_value_tracks_true")?;
    Ok(move |node: usize| (features[node], missing.get(node).is_some_and(|&flag| flag != 0)))
}

/// The trees of the two older operators, whose nodes have a tree's number and one of their own.
fn numbered_forest(
    step: &mut Step<'_, '_>,
    [features, outputs]: [usize; 2],
    aggregate: Aggregate,
    [leaf_trees, leaf_nodes, leaf_outputs, weights, weight_tensor]: LeafAttributes,
) -> Result<Forest> {
    step.attributes.floats("nodes_hitrates")?;
    step.attributes.find("nodes_hitrates_as_tensor", Kind::Tensor)?;
    let modes = step.attributes.texts("nodes_modes")?;
    let thresholds = numbers(step, ["nodes_values", "nodes_values_as_tensor"])?;
    let thresholds = rounded_as_features(step, thresholds)?;
    expect_length("nodes_values", thresholds.len(), modes.len())?;
    let list = |name| integers(step, name, modes.len());
    let (trees, ids) = (list("nodes_treeids")?, list("nodes_nodeids")?);
    let (trues, falses) = (list("nodes_truenodeids")?, list("nodes_falsenodeids")?);
    let places: HashMap<_, _> = trees.iter().zip(ids).zip(0..).collect();
    let find = |tree: i64, id: i64| {
        places.get(&(&tree, &id)).copied().ok_or_else(|| error!("tree {tree} has no node {id}"))
    };

    let (test, mut nodes) = (tests(step, modes.len())?, Vec::new());
    for (node, word) in modes.iter().enumerate() {
        let (feature, missing_is_true) = test(node);
        nodes.push(match MODES.iter().find(|(name, _)| name.as_bytes() == word) {
            Some(&(_, mode)) => Node::Branch(Branch {
                feature: position(feature, features, "features")?,
                mode,
                threshold: thresholds[node],
                missing_is_true,
                if_true: find(trees[node], trues[node])?,
                if_false: find(trees[node], falses[node])?,
            }),
            None if word == b"LEAF" => Node::Leaf(Vec::new()),
            None => refuse!("there is no mode {:?}", String::from_utf8_lossy(word)),
        });
    }
    let weights = numbers(step, [weights, weight_tensor])?;
    let list = |name| integers(step, name, weights.len());
    let leaves = list(leaf_trees)?.iter().zip(list(leaf_nodes)?).zip(list(leaf_outputs)?);
    for (((&tree, &id), &output), &weight) in leaves.zip(&weights) {
        // Older exporters give branches values too, which no walk ends on.
        if let Node::Leaf(values) = &mut nodes[find(tree, id)?] {
            values.push((position(output, outputs, "outputs")?, weight));
        }
    }
    let mut seen = HashSet::new();
    let roots = (0..nodes.len()).filter(|&node| seen.insert(trees[node])).collect();
    Ok(Forest { nodes, roots, features, outputs, aggregate })
}

/// The forest's combined values, plus any base values.
fn raw_scores(
    step: &mut Step<'_, '_>,
    x: ValueId,
    forest: &Forest,
    is_averaged: bool,
    bases: &[f64],
) -> Result<ValueId> {
    let (op, table) = forest.pack()?;
    let mut scores = apply(step, Classical::TreeEnsemble(op), x, &table)?;
    if is_averaged {
        scores = step.scalar(op.trees as f32).and_then(|n| step.binary(Binary::Div, scores, n))?;
    }
    if bases.is_empty() {
        return Ok(scores);
    }
    expect_length("base_values", bases.len(), op.outputs)?;
    let bases = step.vector(&Vec::from_iter(bases.iter().map(|&base| base as f32)))?;
    step.binary(Binary::Add, scores, bases)
}

pub fn tree_regressor(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let choices = [("SUM", SUM), ("AVERAGE", AVERAGE), ("MIN", MIN), ("MAX", MAX)];
    let (aggregate, is_averaged) = step.attributes.choice("aggregate_function", &choices)?;
    let (x, outputs) = (feature_rows(step)?, count(step.attributes.integer("n_targets", 1)?)?);
    let forest = numbered_forest(step, [step[x].shape[1], outputs], aggregate, TARGET)?;
    let bases = numbers(step, ["base_values", "base_values_as_tensor"])?;
    let scores = raw_scores(step, x, &forest, is_averaged, &bases)?;
    Transform::of(step)?.apply(step, scores)
}

/// Gives the best class and the scores.
pub fn tree_classifier(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let (x, classes, transform) = (feature_rows(step)?, classes(step)?, Transform::of(step)?);
    let mut forest =
        numbered_forest(step, [step[x].shape[1], classes.len()], Aggregate::Sum, CLASS)?;
    let mut bases = numbers(step, ["base_values", "base_values_as_tensor"])?;
    let values = || forest.nodes.iter().flat_map(Node::values);
    let used: HashSet<_> = values().map(|&(output, _)| output).collect();
    if classes.len() != 2 || used.len() != 1 {
        let scores = raw_scores(step, x, &forest, false, &bases)?;
        return Ok(vec![label(step, classes, scores)?, transform.apply(step, scores)?]);
    }

    // Two classes have one score, the second's, whichever it is listed under. It is a probability
    // if no weight is negative and no transform makes it one.
    let is_chance = values().all(|&(_, weight)| weight >= 0.0)
        && matches!(transform, Transform::None | Transform::Probit);
    bases = Vec::from_iter(
        used.iter().filter_map(|&class| bases.get(class).or(bases.first()).copied()),
    );
    forest.keep_one_output();
    let (score, total) = (raw_scores(step, x, &forest, false, &bases)?, f32::from(is_chance));
    let is_second = step.unary(Function::Threshold { threshold: total / 2.0 }, score)?;
    let (is_second, labels) = (step.squeeze(is_second, &[1])?, step.integer_vector(classes)?);
    let scores = with_opposite(step, score, total)?;
    Ok(vec![step.gather(labels, 0, is_second)?, transform.apply(step, scores)?])
}

/// The operator of opset 5, which lists its leaves apart from its branches.
pub fn tree_ensemble(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.attributes.find("nodes_hitrates", Kind::Tensor)?;
    let (input, x) = (step.input(0)?, feature_rows(step)?);
    let choice = |name, default, things: usize| {
        position(step.attributes.integer(name, default)?, things, &format!("choices of {name}"))
    };
    let (aggregate, is_averaged) = [AVERAGE, SUM, MIN, MAX][choice("aggregate_function", 1, 4)?];
    let (_, transform) = Transform::ALL[choice("post_transform", 0, Transform::ALL.len())?];
    let (features, outputs) = (step[x].shape[1], count(step.attributes.integer("n_targets", 1)?)?);
    let [modes, thresholds, members, weights] =
        ["nodes_modes", "nodes_splits", "membership_values", "leaf_weights"]
            .map(|name| tensor_numbers(step, name));
    let (modes, weights) = (modes?, weights?);
    let thresholds = rounded_as_features(step, thresholds?)?;
    let members = rounded_as_features(step, members?)?;
    expect_length("nodes_splits", thresholds.len(), modes.len())?;

    // The leaves come after the branches, and the further tests of sets after them.
    let side = |ids, flags| -> Result<Vec<usize>> {
        let (ids, flags) = (integers(step, ids, modes.len())?, integers(step, flags, modes.len())?);
        let child = |(&id, &is_leaf)| match is_leaf {
            0 => position(id, modes.len(), "nodes"),
            _ => position(id, weights.len(), "leaves").map(|leaf| modes.len() + leaf),
        };
        ids.iter().zip(flags).map(child).collect()
    };
    let trues = side("nodes_truenodeids", "nodes_trueleafs")?;
    let falses = side("nodes_falsenodeids", "nodes_falseleafs")?;
    let (test, mut sets) = (tests(step, modes.len())?, members.split(|member| member.is_nan()));
    let (mut nodes, mut further) = (Vec::new(), Vec::new());
    for (node, &mode) in modes.iter().enumerate() {
        let (feature, missing_is_true) = test(node);
        let feature = position(feature, features, "features")?;
        let branch = |mode, threshold, if_false| {
            let if_true = trues[node];
            Node::Branch(Branch { feature, mode, threshold, missing_is_true, if_true, if_false })
        };
        nodes.push(match position(mode as i64, BRANCH_MEMBER + 1, "modes")? {
            BRANCH_MEMBER => {
                let set = sets.next().ok_or_else(|| error!("it has too few membership_values"))?;
                let (&first, rest) = set.split_first().unwrap_or((&f64::NAN, &[]));
                let next = rest.iter().fold(falses[node], |next, &member| {
                    further.push(branch(Mode::Equal, member, next));
                    modes.len() + weights.len() + further.len() - 1
                });
                branch(Mode::Equal, first, next)
            }
            mode => branch(MODES[mode].1, thresholds[node], falses[node]),
        });
    }
    for (&output, &weight) in integers(step, "leaf_targetids", weights.len())?.iter().zip(&weights)
    {
        nodes.push(Node::Leaf(vec![(position(output, outputs, "outputs")?, weight)]));
    }
    nodes.extend(further);
    let roots = step.attributes.integers("tree_roots")?.iter();
    let roots = roots.map(|&root| position(root, modes.len(), "nodes")).collect::<Result<_>>()?;

    let forest = Forest { nodes, roots, features, outputs, aggregate };
    let scores = raw_scores(step, x, &forest, is_averaged, &[])?;
    let (scores, dtype) = (transform.apply(step, scores)?, step.dtype(input));
    step.retyped(scores, if dtype.is_float() { dtype } else { DType::F32 })
}
