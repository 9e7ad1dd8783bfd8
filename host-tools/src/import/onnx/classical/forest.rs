//! Decision trees in one form, and their packing into the kernel's table.

use std::collections::{HashMap, HashSet};

use tazzina::format::classical::{ListHead, Root, branch, feature_bits, key};
use tazzina::op::{Aggregate, TreeEnsemble};
use tazzina::tensor::MAX_ELEMENTS;
use zerocopy::transmute;

use crate::Result;

/// How a branch compares a feature, on the left, with its threshold.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    AtMost,
    Below,
    AtLeast,
    Above,
    Equal,
    NotEqual,
}

pub struct Branch {
    pub feature: usize,
    pub mode: Mode,
    pub threshold: f64,
    /// Whether NaN takes the true side. It does anyway if the test is `NotEqual`.
    pub missing_is_true: bool,
    /// Nodes, which other branches may lead to as well.
    pub if_true: usize,
    pub if_false: usize,
}

pub enum Node {
    Branch(Branch),
    /// Outputs, each with a value.
    Leaf(Vec<(usize, f64)>),
}

impl Node {
    pub fn values(&self) -> &[(usize, f64)] {
        if let Self::Leaf(values) = self { values } else { &[] }
    }
}

pub struct Forest {
    pub nodes: Vec<Node>,
    pub roots: Vec<usize>,
    pub features: usize,
    pub outputs: usize,
    pub aggregate: Aggregate,
}

/// A branch as the kernel takes it.
#[derive(Clone, Copy)]
struct Test {
    feature: usize,
    flags: u32,
    threshold: i32,
    near: usize,
    far: usize,
}

impl Branch {
    fn test(&self) -> Test {
        let Self { feature, mode, threshold, missing_is_true, if_true, if_false } = *self;
        // No float has the key `i32::MIN`, and none is above `i32::MAX`.
        let nearest = f64::from(threshold as f32);
        let threshold = match (key((nearest as f32).to_bits()), mode) {
            (Some(key), Mode::Equal | Mode::NotEqual) if nearest == threshold => key,
            (_, Mode::Equal | Mode::NotEqual) | (None, Mode::AtMost | Mode::Below) => i32::MIN,
            (None, _) => i32::MAX,
            (Some(key), Mode::AtMost | Mode::Above) => key - i32::from(nearest > threshold),
            (Some(key), _) => key - i32::from(nearest >= threshold),
        };
        let far_is_true = matches!(mode, Mode::Above | Mode::AtLeast | Mode::Equal);
        let missing_is_far = (missing_is_true || mode == Mode::NotEqual) == far_is_true;
        let flags = flag(missing_is_far, branch::MISSING_IS_FAR)
            | flag(matches!(mode, Mode::Equal | Mode::NotEqual), branch::TESTS_EQUALITY);
        let (near, far) = if far_is_true { (if_false, if_true) } else { (if_true, if_false) };
        Test { feature, flags, threshold, near, far }
    }
}

fn flag(is_set: bool, flag: u32) -> u32 {
    if is_set { flag } else { 0 }
}

/// A node that has been written.
#[derive(Clone, Copy)]
struct Placed {
    /// How many words it and all after it take.
    from_end: usize,
    /// The most branches from it to a leaf.
    depth: usize,
}

impl Placed {
    fn is_leaf(self) -> bool {
        self.depth == 0
    }
}

/// Writes the nodes backwards, children first, so that every branch leads forwards.
struct Packer<'f> {
    forest: &'f Forest,
    reversed: Vec<u32>,
    /// Each branch that has been reached, and where it is once its children are written.
    branches: HashMap<usize, Option<Placed>>,
    /// What the root of the tree at hand says of its leaves.
    output: u32,
    /// The last copy of each leaf of the tree at hand.
    leaves: HashMap<u32, Placed>,
    /// The lists of values, which come before all nodes, and where each starts.
    lists: Vec<u32>,
    starts: HashMap<Vec<u32>, u32>,
    /// The values in all leaves' lists, equal ones included.
    listed: usize,
}

impl Forest {
    /// Makes the one output that its leaves have values for the only one.
    pub fn keep_one_output(&mut self) {
        self.outputs = 1;
        for node in &mut self.nodes {
            if let Node::Leaf(values) = node {
                values.iter_mut().for_each(|(output, _)| *output = 0);
            }
        }
    }

    /// The operator and its table.
    pub fn pack(&self) -> Result<(TreeEnsemble, Vec<u32>)> {
        if self.roots.is_empty() || !(1..=usize::from(u16::MAX)).contains(&self.outputs) {
            refuse!("it must have a tree, and from 1 to {} outputs", u16::MAX);
        }
        let (reversed, branches, output, leaves, lists, starts, listed) = Default::default();
        let mut packer =
            Packer { forest: self, reversed, branches, output, leaves, lists, starts, listed };
        let trees = self.roots.iter().map(|&root| packer.tree(root)).collect::<Result<Vec<_>>>()?;

        let words = packer.lists.len() + packer.reversed.len();
        let root = |&(placed, output): &(Placed, u32)| -> [u32; 2] {
            let start = 2 * (words - placed.from_end) as u32 + u32::from(placed.is_leaf());
            transmute!(Root { start, output })
        };
        let table = trees.iter().flat_map(root).chain(packer.lists);
        let depth = trees.iter().map(|(placed, _)| placed.depth).max().unwrap_or(0);
        let Self { outputs, aggregate, .. } = *self;
        let op = TreeEnsemble { outputs, aggregate, trees: trees.len(), depth, words };
        Ok((op, table.chain(packer.reversed.into_iter().rev()).collect()))
    }
}

fn no_tree() -> crate::Error {
    error!("its nodes do not form trees: one leads back to itself, or into another tree")
        .help("export the model again")
}

fn too_large() -> crate::Error {
    error!("its trees are too large for a table").help("train fewer or shallower trees")
}

impl Packer<'_> {
    /// Writes a tree. Gives its root, and the output of its leaves.
    fn tree(&mut self, root: usize) -> Result<(Placed, u32)> {
        self.output = self.only_output(root)?;
        self.leaves.clear();
        // A branch is visited before its children, and again after them.
        let mut waiting = vec![(root, false)];
        while let Some((node, is_ready)) = waiting.pop() {
            let Node::Branch(branch) = &self.forest.nodes[node] else { continue };
            let test = branch.test();
            match self.branches.get(&node) {
                _ if is_ready => {
                    let placed = self.branch(test)?;
                    self.branches.insert(node, Some(placed));
                }
                Some(Some(_)) => {}
                Some(None) => return Err(no_tree()),
                None => {
                    self.branches.insert(node, None);
                    waiting.extend([(node, true), (test.near, false), (test.far, false)]);
                }
            }
        }
        Ok((self.anywhere(root)?, self.output))
    }

    /// The one output that every leaf under `root` has a value for, or else [`Root::LISTS`].
    fn only_output(&self, root: usize) -> Result<u32> {
        let (mut waiting, mut seen, mut outputs) = (vec![root], HashSet::new(), Vec::new());
        while let Some(node) = waiting.pop() {
            match &self.forest.nodes[node] {
                Node::Leaf(values) => outputs.push(match values[..] {
                    [(output, _)] => output as u32,
                    _ => Root::LISTS,
                }),
                Node::Branch(_) if self.branches.contains_key(&node) => return Err(no_tree()),
                Node::Branch(it) if seen.insert(node) => waiting.extend([it.if_true, it.if_false]),
                Node::Branch(_) => {}
            }
        }
        outputs.dedup();
        Ok(if let [only] = outputs[..] { only } else { Root::LISTS })
    }

    /// Writes a branch, whose children are written unless they are leaves.
    fn branch(&mut self, test: Test) -> Result<Placed> {
        let near_is_leaf = matches!(self.forest.nodes[test.near], Node::Leaf(_));
        let far = self.anywhere(test.far)?;
        let mut near = self.anywhere(test.near)?;
        if near.from_end != self.reversed.len() {
            near = match near_is_leaf {
                true => self.leaf(self.reversed[near.from_end - 1]),
                // Something lies in between, so a branch that always goes far leads there.
                false => {
                    let jump = Test { flags: branch::MISSING_IS_FAR, threshold: i32::MIN, ..test };
                    self.write(jump, near, near)?
                }
            };
        }
        self.write(test, near, far)
    }

    fn write(&mut self, test: Test, near: Placed, far: Placed) -> Result<Placed> {
        let gap = (self.reversed.len() - far.from_end) as u64;
        let flags = test.flags
            | flag(near.is_leaf(), branch::NEAR_IS_LEAF)
            | flag(far.is_leaf(), branch::FAR_IS_LEAF);
        let fields = gap << feature_bits(self.forest.features) | test.feature as u64;
        let head = u32::try_from(fields << branch::FLAG_BITS).map_err(|_| too_large())?;
        self.reversed.extend([test.threshold as u32, head | flags]);
        Ok(Placed { from_end: self.reversed.len(), depth: 1 + near.depth.max(far.depth) })
    }

    /// Where a node is. A leaf is written now, unless the tree has an equal one.
    fn anywhere(&mut self, node: usize) -> Result<Placed> {
        let word = match &self.forest.nodes[node] {
            Node::Branch(_) => return self.branches[&node].ok_or_else(no_tree),
            Node::Leaf(values) if self.output == Root::LISTS => self.list(values)?,
            Node::Leaf(values) => (values[0].1 as f32).to_bits(),
        };
        Ok(self.leaves.get(&word).copied().unwrap_or_else(|| self.leaf(word)))
    }

    fn leaf(&mut self, word: u32) -> Placed {
        self.reversed.push(word);
        let placed = Placed { from_end: self.reversed.len(), depth: 0 };
        self.leaves.insert(word, placed);
        placed
    }

    /// Where the list of these values starts. It runs from the first that matters to the last.
    fn list(&mut self, values: &[(usize, f64)]) -> Result<u32> {
        let (neutral, combine): (_, fn(f64, f64) -> f64) = match self.forest.aggregate {
            Aggregate::Sum => (0.0, |sum, value| sum + value),
            Aggregate::Min => (f64::NAN, f64::min),
            Aggregate::Max => (f64::NAN, f64::max),
        };
        let values = values.iter().filter(|&&(_, value)| value != neutral);
        let outputs = values.clone().map(|&(output, _)| output);
        let first = outputs.clone().min().unwrap_or(0);
        let mut span = vec![neutral; outputs.max().map_or(0, |last| last + 1 - first)];
        for &(output, value) in values {
            span[output - first] = combine(span[output - first], value);
        }
        self.listed += span.len();
        if self.listed > MAX_ELEMENTS / 4 {
            return Err(too_large());
        }
        let mut list = vec![transmute!(ListHead { first: first as u16, count: span.len() as u16 })];
        list.extend(span.into_iter().map(|value| (value as f32).to_bits()));
        Ok(*self.starts.entry(list).or_insert_with_key(|list| {
            self.lists.extend(list);
            (self.lists.len() - list.len()) as u32
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branch(mode: Mode, threshold: f64, if_true: usize, if_false: usize) -> Branch {
        Branch { feature: 0, mode, threshold, missing_is_true: false, if_true, if_false }
    }

    #[test]
    fn a_threshold_between_two_floats_divides_them_as_it_would_in_f64() {
        for threshold in [0.1, -0.1, 0.5, 0.0, 1e-60, -1e-60, 1e60] {
            let nearest = threshold as f32;
            for x in [nearest.next_down(), nearest, nearest.next_up()] {
                let (real, key) = (f64::from(x), key(x.to_bits()).unwrap());
                for (mode, expected) in [
                    (Mode::AtMost, real <= threshold),
                    (Mode::Below, real < threshold),
                    (Mode::AtLeast, real >= threshold),
                    (Mode::Above, real > threshold),
                ] {
                    let test = branch(mode, threshold, 1, 0).test();
                    let found = if key > test.threshold { test.far } else { test.near };
                    assert_eq!(found == 1, expected, "{x} against {threshold}");
                }
            }
        }
    }

    #[test]
    fn a_tree_that_leads_back_to_itself_is_refused() {
        let branches = [branch(Mode::Below, 0.0, 1, 2), branch(Mode::Below, 1.0, 2, 0)];
        let nodes = branches.map(Node::Branch).into_iter().chain([Node::Leaf(vec![(0, 1.0)])]);
        let (nodes, aggregate) = (nodes.collect(), Aggregate::Sum);
        let forest = Forest { nodes, roots: vec![0], features: 1, outputs: 1, aggregate };
        assert!(forest.pack().unwrap_err().to_string().contains("leads back to itself"));
    }
}
