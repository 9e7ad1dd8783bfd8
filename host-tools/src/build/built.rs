//! A finished image, and the summary that ends a build.

use std::fmt;

use tazzina::tensor::DType;

use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::compile::{Fidelity, schedule};
use crate::target::board::Board;

/// An image that opens and fits its board. It is displayed as the summary that `tazzina build`
/// prints.
#[derive(Clone, Debug)]
pub struct Built {
    pub(crate) image: ImageFile,
    pub(crate) board: Option<Board>,
    pub(crate) fidelity: Option<Fidelity>,
}

impl Built {
    /// The image, aligned for [`Image::open`](tazzina::Image::open).
    pub fn bytes(&self) -> &[u8] {
        self.image.bytes()
    }

    /// The layers that compute in float although others are quantised.
    fn float_layers(&self) -> Vec<String> {
        let calls = schedule::stored::calls(&self.image.image());
        let mut layers: Vec<_> = calls.into_iter().map(|call| call.note).collect();
        layers.retain(|layer| layer.op != tazzina::op::Op::Convert.name());
        let is_mixed = self.fidelity.is_some()
            || layers.iter().any(|layer| matches!(layer.dtype, DType::I8 | DType::I16));
        let floats = layers.iter().filter(|layer| is_mixed && layer.dtype == DType::F32);
        floats.map(|layer| format!("{} ({})", printable(&layer.name), layer.op)).collect()
    }

    fn usage(&self, used: usize, room: fn(&Board) -> usize) -> String {
        match &self.board {
            Some(board) => {
                let (room, name) = (room(board), &board.name);
                let share = 100.0 * used as f64 / room.max(1) as f64;
                format!("{} of {} bytes on {name} ({share:.1}%)", count(used), count(room))
            }
            None => format!("{} bytes", count(used)),
        }
    }
}

impl fmt::Display for Built {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fidelity.iter().try_for_each(|fidelity| writeln!(f, "{fidelity}"))?;
        let (floats, model) = (self.float_layers(), self.image.model().ok());
        if !floats.is_empty() {
            writeln!(f, "in float  {}", floats.join(", "))?;
        }
        if let Some(model) = &model {
            let kernels: Vec<_> =
                schedule::stored::kernels(model).iter().map(ToString::to_string).collect();
            writeln!(f, "kernels   {}", kernels.join(", "))?;
        }
        if let Some(bytes @ 1..) = model.map(|model| model.state_bytes()) {
            writeln!(f, "state     {} bytes of the RAM are kept between runs", count(bytes))?;
        }
        writeln!(f, "flash     {}", self.usage(self.bytes().len(), Board::image_room))?;
        write!(
            f,
            "RAM       {}",
            self.usage(model.map_or(0, |model| model.arena_bytes()), Board::arena_room)
        )
    }
}
