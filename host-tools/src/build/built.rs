//! A finished image, and the summary that ends a build.

use std::fmt;

use tazzina::tensor::DType;

use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::base::stream::has_stream;
use crate::compile::{Fidelity, schedule};
use crate::estimate::{Estimate, Rounded, USUAL_CORE, Workload};
use crate::target::Core;
use crate::target::board::Board;

/// An image that opens and fits its board. It is displayed as the summary that `tazzina build`
/// prints.
#[derive(Clone, Debug)]
pub struct Built {
    pub(crate) image: ImageFile,
    pub(crate) board: Option<Board>,
    pub(crate) fidelity: Option<Fidelity>,
    pub(crate) core: Option<Core>,
    /// In MHz.
    pub(crate) clock: Option<f64>,
}

impl Built {
    /// The image, aligned for [`Image::open`](tazzina::Image::open).
    pub fn bytes(&self) -> &[u8] {
        self.image.bytes()
    }

    /// `None` without a model.
    pub(crate) fn estimate(&self) -> Option<Estimate> {
        let workload = Workload::of(&self.image.image(), &self.image.model().ok()?);
        Some(workload.on(self.core.unwrap_or(USUAL_CORE)))
    }

    fn write_time(&self, f: &mut fmt::Formatter<'_>, estimate: &Estimate) -> fmt::Result {
        let Some(time) = estimate.time else { return Ok(()) };
        let (unit, condition) = match estimate.has_cycle_model() {
            true => ("cycles", "with no wait states"),
            false => ("instructions", "if each took one cycle"),
        };
        let each = if has_stream(&self.image.image()) { " an answer" } else { "" };
        let (cycles, core) = (Rounded(time.cycles as f64), estimate.core);
        write!(f, "time      an estimated {cycles} {unit}{each} on a {core}")?;
        match estimate.milliseconds(self.clock).zip(self.clock) {
            Some((time, clock)) => {
                writeln!(f, ": {} ms at {clock} MHz, {condition}", Rounded(time))
            }
            None => writeln!(f, "; --clock MHZ gives the milliseconds"),
        }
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
        let flash = self.usage(self.bytes().len(), Board::image_room);
        let ram = self.usage(model.map_or(0, |model| model.arena_bytes()), Board::arena_room);
        let Some(estimate) = self.estimate() else {
            return write!(f, "flash     {flash}\nRAM       {ram}");
        };
        let (code, stack) = (Rounded(estimate.code_bytes as f64), count(estimate.stack_bytes));
        self.write_time(f, &estimate)?;
        writeln!(f, "flash     {flash} for the image, and about {code} of code")?;
        write!(f, "RAM       {ram} for the arena, and about {stack} of stack")
    }
}
