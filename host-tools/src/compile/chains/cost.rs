//! Estimates of a chain's RAM, and of the cycles that it adds on a Cortex-M4.

use std::collections::HashMap;

use tazzina::tensor::DType;

use super::layers::{Layer, Layers, Needs};
use super::pace::Chain;
use crate::compile::lower::Overlap;
use crate::compile::schedule::Call;

/// To decode and prepare a wrapped call, to carry rows over, and to pass over an idle record.
const CALL_CYCLES: usize = 2_400;
const CARRY_CYCLES: usize = 1_100;
const IDLE_CYCLES: usize = 300;

/// What each call of a layer with weights spends on each of its channels.
const CHANNEL_CYCLES: usize = 8;

/// The same for a depthwise layer, which also copies the rows that its window shares.
const DEPTHWISE_CHANNEL_CYCLES: usize = 200;

/// Roughly the cycles of a whole layer.
pub fn cycles(call: &Call) -> u64 {
    let per_mac = if call.layer.dtype == DType::F32 { 4 } else { 1 };
    call.layer.macs * per_mac + 14 * call.output.shape.elements() as u64 + CALL_CYCLES as u64
}

/// To gather a batch of pixels for a GEMM.
const BATCH_CYCLES: usize = 500;

pub struct Estimator<'l, 'g> {
    layers: &'l Layers<'g>,
    /// By layer and rows. `None` if no kernel takes that piece.
    pieces: HashMap<(usize, usize), Option<Needs>>,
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
            // Pixels go in pairs, and in as many batches as the scratch memory makes them.
            let gathering = patch_bytes(layer).map_or(0, |patch| {
                let pixels = self.pixels(index, chain);
                let batches = |bytes: usize| pixels.div_ceil((bytes / patch).max(2));
                let more =
                    batches(chain.scratch_bytes).saturating_sub(batches(layer.whole.scratch));
                more * BATCH_CYCLES + pixels % 2 * channels * patch / 2
            });
            let calls = chain.turns_of(self.layers, index).len();
            let copies = if chain.slides(index) { 1 } else { 2 };
            let carry = match self.layers.is_inner(index, &chain.layers) && pace.kept > 0 {
                true => CARRY_CYCLES + copies * pace.kept * layer.stage.rows.bytes,
                false => 0,
            };
            calls * (CALL_CYCLES + set_up + gathering) + chain.turns * (carry + 2 * IDLE_CYCLES)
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
            lasting += layer.stage.accumulation().map_or(0, |it| it.kept().0.size() * it.kept().1);

            let Needs { scratch, overlap } = self.needs(index, chain)?;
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

    /// Of a piece from the middle of a layer.
    fn needs(&mut self, index: usize, chain: &Chain) -> Option<Needs> {
        let Layer { stage, whole, inputs, .. } = self.layers.at(index);
        let rate = chain.pace(index).rate.min(stage.rows.count);
        // Packing a convolution's weights for each guess would take long.
        if let Some(pixel) = patch_bytes(self.layers.at(index)) {
            let growth =
                (stage.rows.count * stage.rows.bytes).saturating_sub(inputs[0].bytes().len());
            let overlap = match whole.overlap {
                Overlap::Lead(lead) => {
                    Overlap::Lead(lead.saturating_sub(growth - growth * rate / stage.rows.count))
                }
                other => other,
            };
            let pixels = (chain.scratch_bytes / pixel).min(self.pixels(index, chain)) / 2 * 2;
            return Some(Needs { overlap, scratch: whole.scratch.min(pixels.max(2) * pixel) });
        }
        let tuning = self.layers.tuning;
        *self.pieces.entry((index, rate)).or_insert_with(|| {
            let granule = stage.ratio().1;
            let start = (stage.rows.count - rate) / 2 / granule * granule;
            let lowered = stage.lower(&(start..start + rate), tuning, 0).ok()?;
            Some(Needs { scratch: lowered.scratch, overlap: lowered.overlap })
        })
    }

    /// That a layer makes in a turn.
    fn pixels(&self, index: usize, chain: &Chain) -> usize {
        let Layer { stage, output, .. } = self.layers.at(index);
        let pixel = output.shape.last().copied().unwrap_or(1) * output.dtype.size();
        (chain.pace(index).rate * stage.rows.bytes).div_ceil(pixel)
    }
}

/// The scratch memory for one pixel's window, if the layer is a GEMM.
pub fn patch_bytes(Layer { stage, inputs, whole, .. }: &Layer<'_>) -> Option<usize> {
    let weights = stage.node.weights.as_ref().filter(|_| stage.node.groups() == 1)?;
    let taps = weights.depth() / stage.ratio().1.pow(2).min(weights.depth());
    // Bytes are mostly widened to 16 bits, which shows in the whole layer's scratch. Odd channels
    // are gathered as bytes first.
    let input = inputs.first()?;
    let width = match input.shape.last()? % 4 {
        _ if input.dtype.size() > 1 || whole.scratch < 4 * taps => input.dtype.size(),
        0 => 2,
        _ => 3,
    };
    stage.accumulation().is_none().then_some(taps.next_multiple_of(4) * width)
}
