//! Where each row and column of a resized map comes from. Int8 that rounds twice follows TFLite
//! Micro, which also rounds its positions.

use tazzina::format::movement::{ResizeEvenParams, WEIGHT_BITS};
use tazzina::kernel;
use tazzina::op::{Grid, Interpolation, Resize};
use tazzina::tensor::{DType, Layout, Map};
use zerocopy::{Immutable, IntoBytes};

use crate::Result;
use crate::compile::lower::Lowered;
use crate::ir::{Rounding, Value};

/// Output `index` of `to`, on an axis of `from` inputs. All fit 16 bits.
#[derive(Clone, Copy)]
struct Sample {
    index: i64,
    from: i64,
    to: i64,
    grid: Grid,
}

pub fn lower(input: &Value, op: Resize, rounding: Rounding) -> Result<Lowered> {
    let map = Map::of(&input.shape, Layout::ChannelLast)?;
    let samples = [(map.height, op.size.height), (map.width, op.size.width)]
        .into_iter()
        .map(|(from, to)| (from as i64, to as i64))
        .flat_map(|(from, to)| (0..to).map(move |index| Sample { index, from, to, grid: op.grid }));
    let (kernel, data) = match (op.interpolation, input.encoding.dtype) {
        (Interpolation::Nearest, DType::F32) => {
            (kernel::NEAREST_32, samples.map(Sample::nearest).flat_map(u16::to_le_bytes).collect())
        }
        (Interpolation::Nearest, dtype) => {
            let cells =
                samples.map(rounding.choose::<fn(_) -> _>(Sample::nearest_int8, Sample::nearest));
            let kernel = if dtype == DType::I16 { kernel::NEAREST_16 } else { kernel::NEAREST_8 };
            (kernel, cells.flat_map(u16::to_le_bytes).collect())
        }
        (_, DType::F32) => (kernel::BILINEAR_F32, tables(samples.map(Sample::between))),
        (_, DType::I16) => (kernel::BILINEAR_I16, tables(samples.map(Sample::between_int8))),
        _ if rounding == Rounding::NearestEven => {
            let zero_point = input.encoding.affine().zero_point as i8;
            let parameters = ResizeEvenParams { size: op.size, zero_point };
            let data = tables(samples.map(Sample::between_even));
            return Ok(Lowered { data, ..Lowered::new(kernel::BILINEAR_I8_EVEN, &parameters)? });
        }
        _ => (kernel::BILINEAR_I8, tables(samples.map(Sample::between_int8))),
    };
    Ok(Lowered { data, ..Lowered::new(kernel, &op.size)? })
}

/// All the weights, then all the cells.
fn tables<W: IntoBytes + Immutable>(taps: impl Iterator<Item = (u16, W)>) -> Vec<u8> {
    let (cells, weights): (Vec<_>, Vec<_>) = taps.unzip();
    [weights.as_bytes(), cells.as_bytes()].concat()
}

impl Sample {
    /// The inputs and outputs whose ratio is the distance between samples.
    fn spans(self) -> (i64, i64) {
        let ends = i64::from(self.grid == Grid::Corners && self.to > 1);
        (self.from - ends, self.to - ends)
    }

    fn nearest(self) -> u16 {
        self.grid.nearest(self.index as u32, self.from as u16, self.to as u16) as u16
    }

    fn nearest_int8(self) -> u16 {
        let (from, to) = self.spans();
        let half = if self.grid == Grid::Centres { 0.5 } else { 0.0 };
        let position = (self.index as f32 + half) * (from as f32 / to as f32);
        let cell = if self.grid == Grid::Corners { position.round() } else { position };
        (cell as i64).min(self.from - 1) as u16
    }

    /// The cell at or before the position, and the weight of the next.
    fn between(self) -> (u16, f32) {
        let (from, to) = self.spans();
        let half = if self.grid == Grid::Centres { 0.5 } else { 0.0 };
        let position = (self.index as f64 + half) * from as f64 / to as f64 - half;
        let position = position.clamp(0.0, (self.from - 1) as f64);
        (position as u16, position.fract() as f32)
    }

    /// With a weight in 65,536ths.
    fn between_even(self) -> (u16, u16) {
        let (cell, weight) = self.between();
        (cell, (weight * 65_536.0).round() as u16)
    }

    fn between_int8(self) -> (u16, u16) {
        let ((from, to), one) = (self.spans(), 1 << WEIGHT_BITS);
        let step = (one * from + to / 2) / to;
        let first = if self.grid == Grid::Centres { step / 2 - one / 2 } else { 0 };
        let position = (first + self.index * step).clamp(0, one * (self.from - 1));
        ((position / one) as u16, (position % one) as u16)
    }
}
