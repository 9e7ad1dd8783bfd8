//! Reads a loop as a loop.

use std::collections::HashSet;

use tazzina::format::control::MAX_DEPTH;
use tazzina::op::{Edge, Loop, TurnRows};
use tazzina::tensor::Shape;

use super::counters::{self, Course};
use super::{Body, Variable};
use crate::Result;
use crate::import::common::open_loops::Update;
use crate::import::common::{Builder, fold, needed};
use crate::ir::{Bounds, ValueId};

/// As [`repeat`](super::repeat). If it fails, it may leave the loop open.
pub fn read(
    body: &mut impl Body,
    variables: &[Variable],
    stacked: &[usize],
    course: &Course,
) -> Result<Vec<ValueId>> {
    let layer = body.layer.clone();
    if !body.can_nest() {
        refuse!("loops and branches can lie at most {MAX_DEPTH} deep";
            "unroll one of them before exporting");
    }
    if course.is_guarded && !stacked.is_empty() {
        refuse!("how many steps it collects depends on the data, and every shape must be fixed";
            "run all its turns, and return the count of those that matter beside them");
    }
    let (first_node, own) = (body.graph.nodes.len(), body.open_loop(course.turns));
    let values = body.enter(own, variables, course)?;
    if course.is_guarded {
        let condition = body.condition(&values)?;
        body.layer.clone_from(&layer);
        body.guard(own, condition)?;
    }
    let changing: Vec<_> = (0..values.len()).filter(|&it| !variables[it].is_invariant).collect();
    let results = body.results(&values, &[&changing, stacked].concat())?;
    body.layer = layer;

    let (nexts, items) = results.split_at(changing.len());
    let changes = changing.iter().zip(nexts).map(|(&index, &next)| Change {
        carried: values[index],
        next,
        write: None,
    });
    let mut exits = Exits { builder: body, own, first_node, is_guarded: course.is_guarded };
    let results = exits.add(changes.collect(), items)?;

    let mut lasts = values;
    for (&index, &last) in changing.iter().zip(&results) {
        lasts[index] = match course.counters[index].as_ref().filter(|_| !course.is_guarded) {
            Some(history) => {
                let (last, dtype) = (history[course.turns].clone(), body.dtype(last));
                let last = body.graph.constant(last);
                body.retyped(last, dtype)?
            }
            None => last,
        };
    }
    lasts.extend(&results[changing.len()..]);
    body.loops.open.pop();
    Ok(body.fuse_cell(own, first_node, &lasts)?.unwrap_or(lasts))
}

impl Builder {
    /// The variables at the start of a turn of the loop that has just been opened.
    fn enter(
        &mut self,
        own: Loop,
        variables: &[Variable],
        course: &Course,
    ) -> Result<Vec<ValueId>> {
        let enter = |(variable, history): (&Variable, &Option<Vec<_>>)| {
            if variable.is_invariant {
                return Ok(variable.initial);
            }
            let bounds = match history {
                Some(history) => Bounds::of(history.iter().flat_map(fold::integers)),
                None => Bounds::of_type(self.dtype(variable.initial)),
            };
            let carried = self.carry(own, variable.initial, bounds)?;
            if let Some(history) = history {
                let dtype = self[carried].encoding.dtype;
                let held = history.iter().map(|it| counters::converted(it, dtype));
                let open = self.loops.open.last_mut().expect("it was just opened");
                open.counters.insert(carried, held.collect::<Result<_>>()?);
            }
            Ok(carried)
        };
        variables.iter().zip(&course.counters).map(enter).collect()
    }
}

/// What a turn does to a variable.
struct Change {
    carried: ValueId,
    next: ValueId,
    /// The item that it puts in some rows, if it does no more.
    write: Option<(ValueId, TurnRows)>,
}

struct Exits<'b> {
    builder: &'b mut Builder,
    own: Loop,
    first_node: usize,
    is_guarded: bool,
}

impl Exits<'_> {
    /// Gives the last value of each variable, and then each item's stack.
    fn add(&mut self, mut changes: Vec<Change>, items: &[ValueId]) -> Result<Vec<ValueId>> {
        for change in &mut changes {
            let [before, after] = [change.carried, change.next].map(|it| self.builder[it].shape);
            if before != after {
                refuse!("a value that it carries changes its shape, from {before} to {after}";
                    "give the value its full size before the loop, and fill it in");
            }
            change.write = self.write_of(change);
        }
        let (read, turns) = (self.values_read(&changes, items), self.own.turns);
        let every_turn = TurnRows { first_turn: 0, turns, start: 0, step: 1, count: 1 };
        let last_turn = TurnRows { first_turn: turns - 1, turns: 1, ..every_turn };

        let mut results = Vec::new();
        for Change { carried, next, write } in changes {
            let (shape, encoding) = (self.builder[carried].shape, self.builder[carried].encoding);
            let last = match (read.contains(&carried), write) {
                (false, Some((item, rows))) => {
                    let item = self.builder.held_as(item, encoding)?;
                    let (count, length) = (rows.count, shape[0]);
                    let fills = rows.step.unsigned_abs() == count && turns * count == length;
                    let inputs = &[item, carried][..if fills && !self.is_guarded { 1 } else { 2 }];
                    let list = self.builder.edge(self.own, Edge::Write { rows, length }, inputs)?;
                    let dtype = self.builder.dtype(carried);
                    self.builder.declare(list, dtype, Bounds::of_type(dtype))
                }
                (false, None) if !self.is_guarded => {
                    let next = self.builder.held_as(next, encoding)?;
                    self.stack(next, last_turn)?
                }
                _ => self.builder.hand_on(self.own, carried, next)?,
            };
            results.push((last, shape));
        }
        for &item in items {
            let lengths = [turns].into_iter().chain(self.builder[item].shape.iter().copied());
            let shape = Shape::collect(lengths)?;
            let item = self.builder.held_within(item, self.builder.bounds(item))?;
            results.push((self.stack(item, every_turn)?, shape));
        }
        results.into_iter().map(|(value, shape)| self.builder.reshape(value, &shape)).collect()
    }

    fn write_of(&mut self, change: &Change) -> Option<(ValueId, TurnRows)> {
        let Update { list, item, start } = *self.builder.loops.updates.get(&change.next)?;
        let [count, length] = [item, list].map(|it| self.builder[it].shape[0]);
        let rows = self.builder.turn_rows(start, count, length)?;
        (list == change.carried).then_some((item, rows))
    }

    /// The values that a turn reads, apart from a list's own update.
    fn values_read(&self, changes: &[Change], items: &[ValueId]) -> HashSet<ValueId> {
        let nodes = &self.builder.graph.nodes[self.first_node..];
        let edges =
            nodes.iter().filter(|node| matches!(node.edge(), Some((_, Edge::Guard | Edge::Next))));
        let results = changes.iter().map(|it| it.write.map_or(it.next, |(item, _)| item));
        let wanted: Vec<_> =
            results.chain(items.iter().copied()).chain(edges.map(|node| node.output())).collect();
        let nodes = needed(nodes, &wanted, |node| (&node.inputs, &node.outputs));
        nodes.into_iter().flat_map(|node| &node.inputs).chain(&wanted).copied().collect()
    }

    /// An item as one row for each of some turns.
    fn stack(&mut self, item: ValueId, rows: TurnRows) -> Result<ValueId> {
        let (shape, encoding) = (self.builder[item].shape, self.builder[item].encoding);
        let row = self.builder.unsqueeze(item, &[0]);
        let row = row.or_else(|_| self.builder.reshape(item, &[1, shape.elements()]))?;
        let row = self.builder.held_as(row, encoding)?;
        self.builder.edge(self.own, Edge::Write { rows, length: rows.turns }, &[row])
    }
}
