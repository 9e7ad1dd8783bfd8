//! The start of every convolution's descriptor: its input and its operator.

use zerocopy::FromZeros;

use super::{Buffer, LayerReader};
use crate::format::{Fault, Fields};
use crate::op::{Convolution, Window};
use crate::tensor::Map;

/// A convolution, with the maps that its shape rule has related.
pub(super) struct Convolved {
    pub(super) from: Map,
    pub(super) op: Convolution,
    pub(super) to: Map,
}

impl Convolved {
    /// Reads one, and lends it to `then` with its input and the fields that follow.
    #[inline(always)]
    pub(super) fn lend<'a, T, Rest, R>(
        layer: &mut LayerReader<'a>,
        fields: Fields<(Convolution, Rest)>,
        then: impl FnOnce(&mut LayerReader<'a>, Buffer<T>, &Self, Fields<Rest>) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        // It is filled in place, since the compiler would copy it and each of its parts on the way.
        let op = Convolution { outputs: 0, groups: 0, window: Window::new_zeroed() };
        let this = &mut Self { from: Map::new_zeroed(), op, to: Map::new_zeroed() };
        let input = this.read(layer)?;
        then(layer, input, this, fields.rest())
    }

    #[inline(never)]
    fn read<T>(&mut self, layer: &mut LayerReader<'_>) -> Result<Buffer<T>, Fault> {
        let input = layer.input_map(&mut self.from)?;
        layer.convolution(&mut self.op)?;
        self.to = self.op.output_map(&self.from)?;
        Ok(input)
    }
}
