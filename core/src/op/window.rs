//! The geometry that convolutions and pools share.

use core::ops::Range;

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, IntoBytes};

use super::require;
use crate::arithmetic::saturating_product;
use crate::tensor::{MAX_ELEMENTS, ShapeError};
use crate::wire::Reader;

/// A height and a width. One number stands for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the names say it")]
pub struct Pair {
    pub height: usize,
    pub width: usize,
}

impl From<usize> for Pair {
    fn from(both: usize) -> Self {
        Self { height: both, width: both }
    }
}

impl From<(usize, usize)> for Pair {
    fn from((height, width): (usize, usize)) -> Self {
        Self { height, width }
    }
}

/// What becomes of a last window that hangs over the padded input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Rounding {
    /// It is dropped.
    Down,
    /// It is kept, even if it is empty.
    Up,
    /// It is kept, unless it starts beyond the input.
    UpInside,
}

/// How a window moves along one axis. Tap `k` of output `i` is input
/// `i * stride + k * dilation - pad_before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, FromBytes, IntoBytes)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the formula says it")]
#[repr(C)]
pub struct Sweep {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad_before: usize,
    pub pad_after: usize,
}

impl Sweep {
    /// Each output is the input in its place.
    pub const POINT: Self = Self::new(1, 1, 0);

    /// An undilated sweep with the same padding at both ends.
    pub const fn new(size: usize, stride: usize, pad: usize) -> Self {
        Self { size, stride, dilation: 1, pad_before: pad, pad_after: pad }
    }

    /// The inputs from the first tap to the last.
    #[inline(never)]
    pub fn extent(&self) -> usize {
        saturating_product(self.size.saturating_sub(1), self.dilation).saturating_add(1)
    }

    /// This sweep with TensorFlow's SAME padding: `input / stride` outputs, rounded up, and the
    /// smaller half of the padding first.
    pub fn padded_same(self, input: usize) -> Self {
        let last_start = input.saturating_sub(1) / self.stride.max(1) * self.stride;
        let total = last_start.saturating_add(self.extent()).saturating_sub(input);
        Self { pad_before: total / 2, pad_after: total - total / 2, ..self }
    }

    /// Proves that sums of a few of these numbers, and of a tensor's lengths, fit 31 bits. Gives the
    /// extent.
    fn check(&self) -> Result<usize, ShapeError> {
        let Self { size, stride, dilation, pad_before, pad_after } = *self;
        require(
            size > 0 && stride > 0 && dilation > 0,
            "sizes, strides and dilations must be at least 1",
        )?;
        let extent = self.extent();
        let largest = extent.max(stride).max(dilation).max(pad_before).max(pad_after);
        if largest <= MAX_ELEMENTS { Ok(extent) } else { Err(ShapeError::TooLarge) }
    }

    /// How many windows fit along `input`: at least one.
    pub fn outputs(&self, input: usize, rounding: Rounding) -> Result<usize, ShapeError> {
        let window = self.check()?;
        let padded = input.saturating_add(self.pad_before + self.pad_after);
        let overhang = if rounding == Rounding::Down { 0 } else { self.stride - 1 };
        let room = padded.saturating_add(overhang).checked_sub(window);
        let last = room.ok_or(ShapeError::Window { window, input: padded })? / self.stride;
        let starts_beyond = last > 0 && last * self.stride >= input.saturating_add(self.pad_before);
        Ok(if rounding == Rounding::UpInside && starts_beyond { last } else { last + 1 })
    }

    /// The length that a deconvolution spreads `input` over, with `extra` more at the end.
    pub fn spread(&self, input: usize, extra: usize) -> Result<usize, ShapeError> {
        self.check()?;
        let full = input
            .saturating_sub(1)
            .saturating_mul(self.stride)
            .saturating_add(self.extent())
            .saturating_add(extra);
        if full > MAX_ELEMENTS {
            return Err(ShapeError::TooLarge);
        }
        require(full > self.pad_before + self.pad_after, "the padding leaves no output")?;
        Ok(full - self.pad_before - self.pad_after)
    }

    /// The inputs between the first and last taps of `output`, one of [`outputs`](Self::outputs).
    #[inline]
    pub fn inputs(&self, output: usize, input: usize) -> Range<usize> {
        self.inputs_within(output, self.extent(), input)
    }

    /// The same, for a loop that has worked out the [`extent`](Self::extent) beforehand.
    #[inline(always)]
    pub(crate) fn inputs_within(&self, output: usize, extent: usize, input: usize) -> Range<usize> {
        let start = output * self.stride;
        let clip = |padded: usize| padded.saturating_sub(self.pad_before).min(input);
        clip(start)..clip(start + extent)
    }
}

/// How a window moves over a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, FromBytes, IntoBytes)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(from = "StoredWindow", into = "StoredWindow")]
#[repr(C)]
pub struct Window {
    /// From top to bottom.
    pub rows: Sweep,
    /// From left to right.
    pub columns: Sweep,
}

impl Window {
    /// The window that moves alike on both axes.
    pub const fn square(sweep: Sweep) -> Self {
        Self { rows: sweep, columns: sweep }
    }

    /// As deserialising does, but in place, which takes less time and stack.
    #[inline(always)]
    pub(crate) fn read(&mut self, reader: &mut Reader<'_>) -> Option<()> {
        match reader.read()? {
            0_usize => {
                let [size, stride, pad] = reader.numbers()?;
                *self = Self::square(Sweep::new(size, stride, pad));
                Some(())
            }
            1 => reader.fill(zerocopy::transmute_mut!(self) as &mut [usize; 10]),
            _ => None,
        }
    }

    /// How many taps it has.
    pub fn taps(&self) -> usize {
        self.rows.size.saturating_mul(self.columns.size)
    }

    /// Whether there is any padding.
    pub fn is_padded(&self) -> bool {
        [self.rows, self.columns].iter().any(|sweep| sweep.pad_before > 0 || sweep.pad_after > 0)
    }
}

/// The stored form, in which a square window takes four bytes.
#[derive(Serialize, Deserialize)]
enum StoredWindow {
    Square(usize, usize, usize),
    General(Sweep, Sweep),
}

impl From<Window> for StoredWindow {
    fn from(window: Window) -> Self {
        let Sweep { size, stride, pad_before, .. } = window.rows;
        if window == Window::square(Sweep::new(size, stride, pad_before)) {
            Self::Square(size, stride, pad_before)
        } else {
            Self::General(window.rows, window.columns)
        }
    }
}

impl From<StoredWindow> for Window {
    fn from(stored: StoredWindow) -> Self {
        match stored {
            StoredWindow::Square(size, stride, pad) => Self::square(Sweep::new(size, stride, pad)),
            StoredWindow::General(rows, columns) => Self { rows, columns },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roundings_differ_in_the_last_window() {
        let outputs = |sweep: Sweep, input| {
            [Rounding::Down, Rounding::Up, Rounding::UpInside]
                .map(|rounding| sweep.outputs(input, rounding).ok())
        };
        assert_eq!(outputs(Sweep::new(3, 2, 0), 32), [Some(15), Some(16), Some(16)]);
        assert_eq!(outputs(Sweep::new(2, 2, 1), 5), [Some(3), Some(4), Some(3)]);
        assert_eq!(outputs(Sweep::new(3, 2, 0), 2), [None, Some(1), Some(1)]);
    }

    #[test]
    fn same_padding_puts_the_smaller_half_first() {
        let sweep = Sweep::new(3, 2, 0).padded_same(96);
        assert_eq!((sweep.pad_before, sweep.pad_after), (0, 1));
        assert_eq!(sweep.outputs(96, Rounding::Down), Ok(48));
    }
}
