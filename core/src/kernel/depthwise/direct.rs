//! Int8 depthwise convolution along one axis, straight from its input.
//!
//! A step of a streaming model has one output row or a few. Copying tiles would then cost more than
//! filtering them.

use core::ops::Range;

use crate::arch::direct_depthwise::sums;
use crate::format::Fault;
use crate::format::depthwise::{Channel, DirectParams};
use crate::format::requantise::Multiplier;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};

/// A unit of its work is a group of four channels of one output row.
pub(crate) struct Direct<'a, const EVEN: bool = false> {
    input: Buffer<i8>,
    output: Buffer<i8>,
    params: DirectParams,
    channels: &'a [[Channel; 4]],
    /// For each group, tap by tap.
    weights: &'a [[i8; 4]],
}

impl<'a, const EVEN: bool> Direct<'a, EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let input = layer.input()?.buffer;
        let params @ DirectParams { groups, rows, taps, .. } = layer.parameters()?;
        let count = |each: usize| groups.checked_mul(each).ok_or(Fault::Parameters);
        let output = layer.output_of(count(rows.saturating_mul(4))?)?;
        input.expect_apart(output)?;
        input.part(0, params.reach().ok_or(Fault::Parameters)?)?;
        let (channels, weights) = (layer.data(groups)?, layer.data(count(taps)?)?);
        Ok(Self { input, output, params, channels, weights })
    }

    fn group(&self, input: &[i8], unit: usize, output: &mut [i8; 4]) -> Option<()> {
        let DirectParams { groups, taps, tap_step, row_step, stage, .. } = self.params;
        let (row, group) = (unit.checked_div(groups)?, unit.checked_rem(groups)?);
        let channels = self.channels.get(group)?;
        let weights = self.weights.get(group * taps..)?.get(..taps)?;
        let sums = sums(input.get(row * row_step + 4 * group..)?, tap_step, weights)?;
        for ((output, sum), channel) in output.iter_mut().zip(sums).zip(channels) {
            let multiplier =
                Multiplier { mantissa: channel.mantissa, exponent: channel.exponent as i8 };
            *output = stage.apply(multiplier.round::<EVEN>(sum.wrapping_add(channel.bias)));
        }
        Some(())
    }
}

impl<const EVEN: bool> Routine for Direct<'_, EVEN> {
    fn work(&self) -> Work {
        Work { units: self.output.len() / 4, per_unit: 4 * self.params.taps }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (input, output) = memory.split(self.input, self.output)?;
        let groups = output.as_chunks_mut().0.get_mut(units.clone()).ok_or(Fault::Buffer)?;
        let mut work = units.zip(groups);
        work.try_for_each(|(unit, output)| self.group(input, unit, output)).ok_or(Fault::Buffer)
    }
}
