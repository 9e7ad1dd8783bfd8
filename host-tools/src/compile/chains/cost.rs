//! Estimates of a chain's RAM, and of the cycles that it adds on a Cortex-M4.

use std::collections::HashMap;

use tazzina::format::model::WORD;
use tazzina::tensor::DType;

use super::layers::{Layer, Layers, Piece};
use super::pace::Chain;
use crate::compile::lower::Overlap;
use crate::compile::schedule::Call;
use crate::ir::Weights;

/// To decode and prepare a wrapped call, to carry rows over, and to pass over an idle record.
const CALL_CYCLES: usize = 2_200;
const CARRY_CYCLES: usize = 1_100;
const IDLE_CYCLES: usize = 300;

/// What each call of a layer with weights spends on each of its channels.
const CHANNEL_CYCLES: usize = 25;

/// The same for a depthwise layer, which also copies the rows that its window shares.
const DEPTHWISE_CHANNEL_CYCLES: usize = 130;

/// Roughly the cycles of a whole layer.
pub fn cycles(call: &Call) -> u64 {
    let per_mac = if call.layer.dtype == DType::F32 { 4 } else { 1 };
    call.layer.macs * per_mac + 14 * call.output.shape.elements() as u64 + CALL_CYCLES as u64
}

const MANY_WEIGHTS: usize = 1024;

pub struct Estimator<'l, 'g> {
    layers: &'l Layers<'g>,
    /// By layer and rows. `None` if no kernel takes that piece.
    pieces: HashMap<(usize, usize), Option<Piece>>,
}

impl<'l, 'g> Estimator<'l, 'g> {
    pub fn new(layers: &'l Layers<'g>) -> Self {
        Self { layers, pieces: HashMap::new() }
    }

    pub fn extra_cycles(&self, chain: &Chain) -> u64 {
        let of_layer = |index: usize| {
            let (layer, pace) = (self.layers.at(index), chain.pace(index));
            let channels = layer.output.shape.last().copied().unwrap_or(1);
            let set_up = match (&layer.stage.node.weights, layer.stage.node.groups()) {
                (None, _) => 0,
                (_, 1) => CHANNEL_CYCLES * channels,
                _ => DEPTHWISE_CHANNEL_CYCLES * channels,
            };
            let calls = chain.turns_of(self.layers, index).len();
            let copies = if chain.slides(index) { 1 } else { 2 };
            let carry = match self.layers.is_inner(index, &chain.layers) && pace.kept > 0 {
                true => CARRY_CYCLES + copies * pace.kept * layer.stage.rows.bytes,
                false => 0,
            };
            calls * (CALL_CYCLES + set_up) + chain.turns * (carry + 2 * IDLE_CYCLES)
        };
        chain.layers.clone().map(|index| of_layer(index) as u64).sum()
    }

    /// The arena at the chain's peak, with all that must outlive it.
    pub fn ram(&mut self, chain: &Chain) -> Option<usize> {
        let (layers, span) = (self.layers, &chain.layers);
        let mut lasting = layers.usage.entering[span.start];
        // The windows that each layer is the last to read, and all those that are in use.
        let (mut ending, mut in_use, mut peak) = (vec![0; span.len()], 0, 0);
        for index in span.clone() {
            let (layer, pace) = (layers.at(index), chain.pace(index));
            let (row, is_inner) = (layer.stage.rows.bytes, layers.is_inner(index, span));
            let (window, is_brief) =
                ((pace.kept + pace.rate) * row, is_inner && !chain.slides(index));
            lasting += match layers.usage.blocks.get(&layer.output.buffer) {
                _ if is_brief => pace.kept * row,
                _ if is_inner => window,
                Some(block) if block.first == index + 1 => block.size,
                _ => 0,
            };
            lasting += layer.stage.accumulation().map_or(0, |it| it.words() * WORD);

            let Piece { scratch, overlap } = self.piece(index, pace.rate)?;
            let (spent, mut saved) = (ending[index - span.start], 0);
            if is_brief {
                in_use += window;
                ending[pace.last_reader - span.start] += window;
                saved = spent.min(match overlap {
                    Overlap::InPlace if pace.kept == 0 && spent <= 2 * window => window,
                    Overlap::Never | Overlap::InPlace => 0,
                    Overlap::ByPixels(_) => window,
                    Overlap::Lead(lead) => (pace.rate * row).saturating_sub(lead),
                });
            }
            peak = peak.max(in_use + scratch - saved);
            in_use -= spent;
        }
        let saved =
            chain.overlap(layers, chain.turns.div_ceil(4)).map_or(0, |(output, input, lead)| {
                let blocks = &layers.usage.blocks;
                blocks[&output].size.saturating_sub(lead).min(blocks[&input].size)
            });
        Some(lasting + peak - saved)
    }

    /// A piece from the middle of a layer.
    fn piece(&mut self, index: usize, rate: usize) -> Option<Piece> {
        let (Layer { stage, whole, inputs, .. }, tuning) =
            (self.layers.at(index), self.layers.tuning);
        let rate = rate.min(stage.rows.count);
        // Packing many weights takes long, and such a layer's scratch hardly depends on its rows.
        let has_many = |it: &Weights| it.count() > MANY_WEIGHTS && stage.node.groups() == 1;
        if stage.node.weights.as_ref().is_some_and(has_many) && stage.accumulation().is_none() {
            let growth =
                (stage.rows.count * stage.rows.bytes).saturating_sub(inputs[0].bytes().len());
            let overlap = match whole.overlap {
                Overlap::Lead(lead) => {
                    Overlap::Lead(lead.saturating_sub(growth - growth * rate / stage.rows.count))
                }
                other => other,
            };
            return Some(Piece { overlap, ..*whole });
        }
        *self.pieces.entry((index, rate)).or_insert_with(|| {
            let granule = stage.ratio().1;
            let start = (stage.rows.count - rate) / 2 / granule * granule;
            let lowered = stage.lower(&(start..start + rate), tuning).ok()?;
            Some(Piece { scratch: lowered.scratch, overlap: lowered.overlap })
        })
    }
}
