//! Signal processing: audio features, the FFT, and the stages of TFLite Micro's front end.

mod features;
mod fft;
mod filters;
mod noise;
mod rowwise;
mod stages;

pub(super) use features::{LogMelFrames, MicroFrames};
pub(super) use fft::Transform;
pub(super) use noise::{MicroTail, NoiseEstimate, Pcan};
pub(super) use rowwise::Rowwise;
pub(super) use stages::{Energy, Headroom, Log, Magnitude, ShiftLeft, SquareRoot, Taper};
pub(super) type FilterBank<'a> = filters::Filters<'a, u16>;

use zerocopy::{FromBytes, Immutable};

use super::{Buffer, LayerReader, Operand};
use crate::format::Fault;

/// The next table of the layer's data. Each is padded to a whole word.
fn table<'a, T: FromBytes + Immutable>(
    layer: &mut LayerReader<'a>,
    count: usize,
) -> Result<&'a [T], Fault> {
    let values = layer.data(count)?;
    layer.data::<u8>(size_of_val(values).wrapping_neg() % 4).map(|_| values)
}

/// A buffer of rows that are never empty.
#[derive(Clone, Copy)]
struct Rows<T> {
    buffer: Buffer<T>,
    width: usize,
}

impl<T> Rows<T> {
    /// The layer's next input, with a row for each run along its last axis.
    fn input(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let Operand { buffer, shape } = layer.input()?;
        Ok(Self { buffer, width: *shape.last().ok_or(Fault::Shape)? })
    }

    fn output(layer: &mut LayerReader<'_>, rows: usize, width: usize) -> Result<Self, Fault> {
        Ok(Self { buffer: layer.output_of(rows.saturating_mul(width))?, width })
    }

    fn count(&self) -> usize {
        self.buffer.len() / self.width
    }

    fn row(&self, row: usize) -> Result<Buffer<T>, Fault> {
        self.buffer.part(row * self.width, self.width)
    }
}
