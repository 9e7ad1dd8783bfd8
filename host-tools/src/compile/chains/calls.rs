//! Spells a chain out: a loop with a call for each run of turns in which a layer does the same.

use std::ops::Range;

use tazzina::format::control::When;
use tazzina::kernel::CARRY;
use tazzina::tensor::{DType, Shape};

use super::layers::Layers;
use super::pace::Chain;
use crate::Result;
use crate::base::error::Context;
use crate::compile::lower::Lowered;
use crate::compile::schedule::{Buffer, Call, Lifetime, Loop, Operand, Repeat, Schedule};
use crate::ir::Graph;

/// Replaces the chains' calls in the schedule that `layers` describes.
pub fn apply(
    schedule: &mut Schedule,
    graph: &Graph,
    layers: &Layers<'_>,
    chains: &[Chain],
) -> Result<()> {
    for chain in chains.iter().rev() {
        let mut writer = Writer { schedule, graph, layers, chain, calls: Vec::new(), after: None };
        for index in chain.layers.clone() {
            let name = writer.schedule.calls[index].layer.name.clone();
            writer.layer(index).at(|| format!("layer {name:?}, by rows"))?;
        }
        let Writer { mut calls, after, .. } = writer;
        let body = chain.layers.start..chain.layers.start + calls.len();
        calls.extend(after);
        schedule.replace(chain.layers.clone(), calls);
        let position = schedule.loops.partition_point(|it| it.calls.start < body.start);
        let (turns, overlap) = (chain.turns as u16, chain.overlap(layers, 1));
        schedule.loops.insert(position, Loop { calls: body, turns, exits: Vec::new(), overlap });
    }
    Ok(())
}

struct Writer<'w, 'g> {
    schedule: &'w mut Schedule,
    graph: &'g Graph,
    layers: &'w Layers<'g>,
    chain: &'w Chain,
    calls: Vec<Call>,
    /// The call that follows the loop.
    after: Option<Call>,
}

impl Writer<'_, '_> {
    fn layer(&mut self, index: usize) -> Result<()> {
        let (layers, chain) = (self.layers, self.chain);
        let (layer, pace) = (layers.at(index), chain.pace(index));
        let mut whole = self.schedule.calls[index].clone();
        (whole.data, whole.layer.shape) = (Vec::new(), Some(whole.output.shape));
        if layers.is_inner(index, &chain.layers) {
            let buffer = &mut self.schedule.buffers[layer.output.buffer.0];
            buffer.size = (pace.kept + pace.rate) * layer.stage.rows.bytes;
            buffer.lifetime =
                if chain.slides(index) { Lifetime::Inference } else { Lifetime::Turn };
        }
        let further = self.accumulate(index, &mut whole)?;

        let (first, mut previous, mut scratch) = (self.calls.len(), None, 0);
        for turn in chain.turns_of(layers, index) {
            let (rows, stage) = (chain.rows(layers, index, turn), &layer.stage);
            let geometry = (stage.op_for(&rows), rows.len(), stage.needs(&rows).len());
            let lowered = match previous.take() {
                Some((same, lowered)) if same == geometry && !stage.is_positional() => lowered,
                _ => stage.lower(&rows, layers.tuning, chain.scratch_bytes)?,
            };
            scratch = scratch.max(lowered.scratch);
            let (output, inputs) = self.operands(index, turn, &whole, further)?;
            self.push(first, &whole, turn, &lowered, output, inputs);
            previous = Some((geometry, lowered));
        }
        let scratch = (scratch > 0)
            .then(|| self.schedule.add_buffer(Buffer::working(scratch, Lifetime::Call)));
        self.calls[first..].iter_mut().for_each(|call| call.scratch = scratch);

        for writer in chain.layers.start..=index {
            let carrier =
                if chain.slides(writer) { chain.pace(writer).last_reader } else { writer };
            if carrier == index
                && chain.pace(writer).kept > 0
                && layers.is_inner(writer, &chain.layers)
            {
                self.carry(writer, &whole)?;
            }
        }
        Ok(())
    }

    /// If the layer accumulates: points `whole` at its totals, and gives any further input with the
    /// bytes by which that moves for each row.
    fn accumulate(&mut self, index: usize, whole: &mut Call) -> Result<Option<(Operand, usize)>> {
        let stage = &self.layers.at(index).stage;
        let Some(accumulation) = stage.accumulation() else { return Ok(None) };
        let (dtype, count) = accumulation.kept();
        let shape = Shape::new(&[count.max(1)])?;
        let mut kept = Some(self.working(dtype, shape));
        if let Some(finish) = accumulation.finish(self.graph, stage.node, self.layers.tuning)?
            && let Some(totals) = kept.take()
        {
            let repeat = Repeat { continues: true, ..Repeat::default() };
            self.after =
                Some(Call { repeat, ..call(whole, &finish, whole.output, vec![(totals, shape)]) });
            whole.output = totals;
        }
        Ok(match accumulation.weights(stage.node)? {
            Some(weights) => {
                let (dtype, shape, bytes) =
                    (weights.dtype(), *weights.shape(), weights.bytes().len());
                let buffer = self.schedule.add_buffer(Buffer::constant(weights));
                Some((Operand { buffer, offset: 0, dtype, shape }, bytes / stage.rows.count))
            }
            None => kept.map(|kept| (kept, 0)),
        })
    }

    /// Where a layer's output and inputs start in a turn.
    fn operands(
        &self,
        index: usize,
        turn: usize,
        whole: &Call,
        further: Option<(Operand, usize)>,
    ) -> Result<(Operand, Vec<Operand>)> {
        let Self { layers, chain, .. } = *self;
        let (layer, rows) = (layers.at(index), chain.rows(layers, index, turn));
        let (stage, first) = (&layer.stage, layer.stage.needs(&rows).start);
        let moved = |operand: Operand, bytes| Operand { offset: operand.offset + bytes, ..operand };
        let input = |(position, &input): (usize, &Operand)| match layer.links[position] {
            Some(link)
                if link.writer >= chain.layers.start
                    && layers.is_inner(link.writer, &chain.layers) =>
            {
                let row = chain.position(link.writer, turn, first + link.skipped);
                Operand { offset: row * layer.step(position), ..input }
            }
            _ => moved(input, first * layer.step(position)),
        };
        let further = further.map(|(operand, step)| moved(operand, first * step));
        let inputs = layer.inputs.iter().enumerate().map(input).chain(further).collect();
        if stage.accumulation().is_some() {
            return Ok((whole.output, inputs));
        }
        let is_inner = layers.is_inner(index, &chain.layers);
        let row = if is_inner { chain.position(index, turn, rows.start) } else { rows.start };
        let shape = Shape::new(&[rows.len() * stage.rows.bytes / whole.output.dtype.size()])?;
        Ok((Operand { shape, ..moved(whole.output, row * stage.rows.bytes) }, inputs))
    }

    /// Adds a turn to the layer's last call, if it is the same but for a steady move of its operands.
    fn push(
        &mut self,
        first: usize,
        whole: &Call,
        turn: usize,
        lowered: &Lowered,
        output: Operand,
        inputs: Vec<Operand>,
    ) {
        let shapes = lowered.input_shapes.iter().flatten();
        let inputs: Vec<_> = inputs
            .into_iter()
            .zip(shapes)
            .map(|(it, &shape)| (Operand { shape, ..it }, shape))
            .collect();
        if let Some(last) = self.calls[first..].last_mut()
            && let When::Turns { count, .. } = &mut last.repeat.when
            && (last.kernel, &last.parameters, &last.data)
                == (lowered.kernel, &lowered.parameters, &lowered.data)
            && last.inputs.iter().map(|it| it.1).eq(inputs.iter().map(|it| it.1))
        {
            let before = [&last.output].into_iter().chain(last.inputs.iter().map(|it| &it.0));
            let now = [&output].into_iter().chain(inputs.iter().map(|it| &it.0));
            let moves: Vec<_> = now
                .zip(before)
                .map(|(now, before)| now.offset as isize - before.offset as isize)
                .collect();
            if *count == 1 {
                last.repeat.strides = moves.clone();
            }
            if last.repeat.strides.iter().map(|stride| stride * *count as isize).eq(moves) {
                *count += 1;
                return;
            }
        }
        let repeat = repeat(turn..turn + 1, self.calls.len() > first);
        self.calls.push(Call { repeat, ..call(whole, lowered, output, inputs) });
    }

    /// Adds the call that keeps a layer's last rows for the next turn.
    fn carry(&mut self, index: usize, whole: &Call) -> Result<()> {
        let (layers, chain) = (self.layers, self.chain);
        let (layer, pace) = (layers.at(index), chain.pace(index));
        let (buffer, kept) = (layer.output.buffer, pace.kept * layer.stage.rows.bytes);
        let shape = Shape::new(&[self.schedule[buffer].size])?;
        let window = Operand { buffer, offset: 0, dtype: DType::U8, shape };
        let store = Shape::new(&[kept])?;
        let store = (!chain.slides(index)).then(|| self.working(DType::U8, store));
        let inputs = [window].into_iter().chain(store).map(|it| (it, it.shape)).collect();
        let repeat = repeat(chain.turns_of(layers, index).start..chain.turns, true);
        self.calls
            .push(Call { repeat, ..call(whole, &Lowered::new(CARRY, &kept)?, window, inputs) });
        Ok(())
    }

    /// A new buffer that lasts throughout the loop.
    fn working(&mut self, dtype: DType, shape: Shape) -> Operand {
        let buffer = Buffer::working(shape.elements() * dtype.size(), Lifetime::Inference);
        Operand { buffer: self.schedule.add_buffer(buffer), offset: 0, dtype, shape }
    }
}

fn repeat(turns: Range<usize>, continues: bool) -> Repeat {
    let when = When::Turns { depth: 0, first: turns.start as u16, count: turns.len() as u16 };
    Repeat { when, strides: Vec::new(), continues }
}

/// A call that is a part of the same layer as `whole`.
fn call(whole: &Call, lowered: &Lowered, output: Operand, inputs: Vec<(Operand, Shape)>) -> Call {
    let Lowered { kernel, parameters, data, overlap, .. } = lowered;
    let (parameters, data) = (parameters.clone(), data.clone());
    Call {
        kernel: *kernel,
        parameters,
        data,
        inputs,
        output,
        overlap: *overlap,
        scratch: None,
        roomier: Vec::new(),
        ..whole.clone()
    }
}
