//! Rebuilds a graph so that each moving value is three pieces: its head, which padding has
//! touched; its history, which is a sliding buffer; and its recent rows.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tazzina::op::{Concat, Op, Slice};

use super::motion::{Motion, Motions, Reach};
use crate::Result;
use crate::ir::{Graph, Node, ValueId, generated_name};

pub fn rebuild(mut graph: Graph, motions: &Motions) -> Result<Graph> {
    let needs = Needs::of(&graph, motions);
    let nodes = std::mem::take(&mut graph.nodes);
    let mut pass = Pass { graph, motions, needs, pieces: HashMap::new() };

    let port = pass.graph.inputs[0].clone();
    let (motion, whole) = (&motions[&port.value], &pass.graph[port.value]);
    let block = pass.graph.value(whole.shape.with_length(1, motion.shift)?, whole.encoding);
    pass.graph.inputs[0].value = block;
    pass.add_recent(&port.name, port.value, block)?;

    for mut node in nodes {
        if let Some(motion) = motions.get(&node.output()) {
            pass.compute_pieces(&node, motion)?;
            continue;
        }
        for index in 0..node.inputs.len() {
            let Some(motion) = motions.get(&node.inputs[index]) else { continue };
            let rows = read_by(&node, motion);
            node.inputs[index] = pass.rows(&node.name, node.inputs[index], rows.clone())?;
            if let Op::Slice(slice) = &mut node.op {
                slice.start -= rows.start;
            }
        }
        pass.graph.nodes.push(node);
    }
    for index in 0..pass.graph.outputs.len() {
        let port = pass.graph.outputs[index].clone();
        if let Some(motion) = motions.get(&port.value) {
            pass.graph.outputs[index].value = pass.rows(&port.name, port.value, 0..motion.rows)?;
        }
    }
    pass.graph.prune();
    Ok(pass.graph)
}

/// The rows of a moving value that a node which does not move reads.
fn read_by(node: &Node, input: &Motion) -> Range<usize> {
    match node.op {
        Op::Slice(Slice { axis, start, step: 1, count }) if axis == input.axis => {
            start..start + count
        }
        _ => 0..input.rows,
    }
}

/// What is read of each moving value, besides its recent rows.
#[derive(Default)]
struct Needs {
    heads: HashSet<ValueId>,
    /// The first steady row that is read.
    oldest: HashMap<ValueId, usize>,
}

impl Needs {
    fn of(graph: &Graph, motions: &Motions) -> Self {
        let mut needs = Self::default();
        for (value, motion) in graph.exits().filter_map(|it| Some((it, motions.get(&it)?))) {
            needs.add(value, motion, 0..motion.rows);
        }
        for node in graph.nodes.iter().rev() {
            for &input in &node.inputs {
                let Some(motion) = motions.get(&input) else { continue };
                let Some(own) = motions.get(&node.output()) else {
                    needs.add(input, motion, read_by(node, motion));
                    continue;
                };
                needs.add(input, motion, own.reads(&own.recent(), motion.rows));
                if needs.heads.contains(&node.output()) {
                    needs.add(input, motion, own.reads(&(0..own.steady.start), motion.rows));
                }
            }
        }
        needs
    }

    fn add(&mut self, value: ValueId, motion: &Motion, rows: Range<usize>) {
        if rows.start < motion.steady.start {
            self.heads.insert(value);
        }
        let first = rows.start.max(motion.steady.start);
        if first < rows.end.min(motion.recent().start) {
            self.oldest.entry(value).and_modify(|old| *old = first.min(*old)).or_insert(first);
        }
    }
}

/// Some rows of an old value, as a new one.
#[derive(Clone)]
struct Piece {
    value: ValueId,
    rows: Range<usize>,
}

struct Pass<'m> {
    graph: Graph,
    motions: &'m Motions,
    needs: Needs,
    pieces: HashMap<ValueId, Vec<Piece>>,
}

impl Pass<'_> {
    fn compute_pieces(&mut self, node: &Node, motion: &Motion) -> Result<()> {
        let old = node.output();
        if self.needs.heads.contains(&old) {
            let rows = 0..motion.steady.start;
            let value = self.compute(node, generated_name(&node.name, "head"), &rows)?;
            self.pieces.entry(old).or_default().push(Piece { value, rows });
        }
        let recent = self.compute(node, node.name.clone(), &motion.recent())?;
        self.add_recent(&node.name, old, recent)
    }

    /// Adds a copy of `node` that gives only `rows`.
    fn compute(&mut self, node: &Node, name: String, rows: &Range<usize>) -> Result<ValueId> {
        let (motions, mut copy) = (self.motions, Node { name, ..node.clone() });
        let own = &motions[&node.output()];
        for input in &mut copy.inputs {
            if let Some(motion) = motions.get(input) {
                *input = self.rows(&copy.name, *input, own.reads(rows, motion.rows))?;
                copy.op = own.narrowed(node.op, rows, motion.rows)?;
            }
        }
        if let Reach::Crop(_) = own.reach {
            return Ok(copy.inputs[0]);
        }
        let whole = &self.graph[node.output()];
        let value =
            self.graph.value(whole.shape.with_length(own.axis, rows.len())?, whole.encoding);
        self.graph.nodes.push(Node { outputs: vec![value], ..copy });
        Ok(value)
    }

    /// Notes `old`'s recent rows, and appends the steady ones among them to its history.
    fn add_recent(&mut self, layer: &str, old: ValueId, value: ValueId) -> Result<()> {
        let motions = self.motions;
        let (motion @ &Motion { axis, shift, .. }, mut pieces) = (&motions[&old], Vec::new());
        let recent = Piece { value, rows: motion.recent() };
        if let Some(&oldest) = self.needs.oldest.get(&old) {
            let name = generated_name(layer, "history");
            let fresh = self.part(&name, &recent, axis, recent.rows.start..motion.steady.end)?;
            let shape = self.graph[value].shape.with_length(axis, recent.rows.start - oldest)?;
            let before = self.graph.add_state(&name, shape, self.graph[value].encoding);
            let value = self.graph.add(&name, Op::Concat(Concat { axis }), &[before, fresh])?;
            let history = Piece { value, rows: oldest..motion.steady.end };
            let after = self.part(&name, &history, axis, oldest + shift..motion.steady.end)?;
            self.graph.update(before, after);
            pieces.push(history);
        }
        self.pieces.entry(old).or_default().extend(pieces.into_iter().chain([recent]));
        Ok(())
    }

    /// Some rows of an old value, joined from as few pieces as have them.
    fn rows(&mut self, reader: &str, old: ValueId, mut rows: Range<usize>) -> Result<ValueId> {
        let (axis, mut parts) = (self.motions[&old].axis, Vec::new());
        while !rows.is_empty() {
            let holders = self.pieces[&old].iter().filter(|piece| piece.rows.contains(&rows.start));
            let piece = holders.max_by_key(|piece| piece.rows.end).cloned();
            let piece = piece.expect("each row that is needed is in a piece");
            let end = piece.rows.end.min(rows.end);
            parts.push(self.part(reader, &piece, axis, rows.start..end)?);
            rows.start = end;
        }
        match parts[..] {
            [only] => Ok(only),
            _ => {
                self.graph.add(&generated_name(reader, "rows"), Op::Concat(Concat { axis }), &parts)
            }
        }
    }

    fn part(
        &mut self,
        reader: &str,
        piece: &Piece,
        axis: usize,
        rows: Range<usize>,
    ) -> Result<ValueId> {
        if rows == piece.rows {
            return Ok(piece.value);
        }
        let slice =
            Slice { axis, start: rows.start - piece.rows.start, step: 1, count: rows.len() };
        self.graph.add(&generated_name(reader, "part"), Op::Slice(slice), &[piece.value])
    }
}
