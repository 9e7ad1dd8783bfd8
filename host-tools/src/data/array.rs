//! A dataset's array for one input or for the targets, read lazily.

mod recordings;

pub use recordings::{Clips, padded};

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tazzina::tensor::{DType, Quantisation, Shape};

use super::fit::arrange;
use super::records::Records;
use super::{InputSpec, Preparation, picture, units, values};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::import::tensors::Rows;

/// What one input of a model takes, or the targets.
#[derive(Clone, Debug)]
pub(super) enum Array {
    Numbers(Arc<Rows>),
    /// Shapeset's levels from 0 to 7, as `u8`.
    Levels(Arc<Rows>),
    /// A file for each example.
    Pictures(Arc<[PathBuf]>),
    /// Files of sound, series or raw frames, which only a stream can take.
    Recordings(Arc<[PathBuf]>),
    /// Any of the others, as a stream takes them.
    Clips(Arc<Clips>),
    /// A split section of an image.
    Stored(Records),
}

impl Array {
    pub fn is_levels(&self) -> bool {
        matches!(self, Self::Levels(_)) || matches!(self, Self::Stored(it) if it.is_levels())
    }

    /// The type and shape of one example, where no model asks for others.
    pub fn natural(&self) -> Result<(DType, Shape)> {
        Ok(match self {
            Self::Numbers(rows) | Self::Levels(rows) => (rows.dtype(), rows.shape()),
            Self::Pictures(paths) => (DType::U8, picture::natural_shape(paths)?),
            Self::Recordings(paths) => return Err(needs_stream(&paths[0])),
            Self::Clips(clips) => (clips.sensor.info.dtype, clips.shape()?),
            Self::Stored(records) => records.form(),
        })
    }

    /// What its integers stand for, where it was stored for a quantised input.
    pub fn quantisation(&self) -> Option<Quantisation> {
        match self {
            Self::Stored(records) if !records.is_levels() => records.quantisation,
            Self::Clips(clips) => clips.sensor.input.quantisation,
            _ => None,
        }
    }

    /// How many examples an input of this shape takes at once.
    pub fn batch(&self, wanted: &Shape) -> Result<usize> {
        let is_batch = |rest: &[usize]| match self {
            Self::Pictures(..) => Ok::<_, crate::Error>(rest.len() == 3),
            _ => Ok(rest.iter().product::<usize>() == self.natural()?.1.elements()),
        };
        Ok(match wanted.split_first() {
            Some((&batch @ 2.., rest)) if is_batch(rest)? => batch,
            _ => 1,
        })
    }

    /// An example's numbers or levels, as they are.
    pub fn row(&self, index: usize) -> Result<Tensor> {
        match self {
            Self::Numbers(rows) | Self::Levels(rows) => rows.get(index),
            Self::Recordings(paths) => Err(needs_stream(&paths[index])),
            Self::Clips(clips) => clips.get(index),
            Self::Stored(records) => records.get(index),
            Self::Pictures(paths) => {
                picture::pixels(&paths[index], self.natural()?.1, &Preparation::default())
            }
        }
    }

    /// Refuses real values that are plainly not in the units of a quantised input.
    pub fn expect_units(&self, len: usize, input: &InputSpec) -> Result<()> {
        if self.is_levels() || matches!(self, Self::Pictures(_) | Self::Clips(_)) {
            return Ok(());
        }
        let (dtype, own) = (self.natural()?.0, self.quantisation());
        if !dtype.is_float() && (own.is_none() || own == input.quantisation) {
            return Ok(());
        }
        units::expect(input, len, |index| Ok(values::reals(&self.row(index)?, own)))
    }

    /// An example as `input` takes it, whose shape is that of one example.
    pub fn example(
        &self,
        index: usize,
        input: &InputSpec,
        preparation: &Preparation,
    ) -> Result<Tensor> {
        if let Self::Pictures(paths) = self {
            return picture::read(&paths[index], input, preparation);
        }
        let row = arrange(self.row(index)?, input.shape)?;
        match self.quantisation() {
            _ if self.is_levels() => values::look_up(&row, &values::level_table(input)?),
            own @ Some(_) if (row.dtype(), own) != (input.dtype, input.quantisation) => {
                values::numbers(Tensor::new(row.shape(), &values::reals(&row, own))?, input)
            }
            _ => values::numbers(row, input),
        }
    }

    /// The real values that [`example`](Self::example) stands for, before any rounding or
    /// saturation where the data has them.
    pub fn reals(
        &self,
        index: usize,
        input: &InputSpec,
        preparation: &Preparation,
    ) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Numbers(rows) if rows.dtype() != input.dtype => {
                values::reals(&arrange(rows.get(index)?, input.shape)?, None)
            }
            _ => values::reals(&self.example(index, input, preparation)?, input.quantisation),
        })
    }
}

fn needs_stream(path: &Path) -> crate::Error {
    error!("this is taken for a recording, and nothing says how to prepare it").in_file(path).help(
        "build the flash image with --prep FILE.toml or --window N; \
         save a table with an example in each row as .amat or .npz",
    )
}
