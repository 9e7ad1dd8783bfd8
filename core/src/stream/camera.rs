//! Decodes and resizes a camera's frames a row at a time, with a separable filter.
//!
//! Each row of the result is a weighted sum of a few source rows. Those are resized horizontally as
//! they arrive and added to one row of sums, so no more than `depth` of them are ever held.

use zerocopy::IntoBytes;

use super::allocator::Allocator;
use super::taps::{self, Taps};
use super::{Info, Poll, pixel};
use crate::format::Fault;
use crate::format::stream::{Camera, PixelFormat, UNIT_WEIGHT};
use crate::kernel::{Buffer, Memory};
use crate::tensor::DType;

/// The fraction bits of a finished sum.
const SUM_BITS: u32 = pixel::FRACTION_BITS + UNIT_WEIGHT.ilog2();

/// A tap has two bytes of the table, and takes about as long as eight multiply-accumulates.
const WORK_PER_TABLE_BYTE: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Resizer<'a> {
    camera: Camera<'a>,
    /// One for each byte of a row of the result.
    sums: Buffer<u32>,
    /// The used part of `depth` source rows. Row `y` has place `y % depth`.
    held: Buffer<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// The source row that is arriving, and how many of its bytes have.
    row: usize,
    received: usize,
    /// Where the next row of the result is in the table, and how many of its taps are in the sums.
    entry: usize,
    tap: usize,
    /// How many bytes of that row the model has taken, once all its taps are in.
    given: usize,
    /// Whether the model has taken any in this inference.
    is_fed: bool,
}

pub(super) fn memory_bytes(camera: &Camera<'_>) -> usize {
    let sums = taps::count(camera.columns, camera.used).unwrap_or(0) * camera.colours.channels();
    sums * size_of::<u32>() + camera.depth * camera.used * camera.format.size()
}

pub(super) fn info(camera: &Camera<'_>) -> Result<Info, Fault> {
    let pixels = camera.width.checked_mul(camera.height);
    let bytes = pixels.and_then(|it| it.checked_mul(camera.format.size())).ok_or(Fault::Shape)?;
    Ok(Info { dtype: DType::U8, frame_elements: bytes, rate: None, first: 1, every: 1 })
}

impl<'a> Resizer<'a> {
    pub(super) fn new(camera: Camera<'a>, memory: &mut Allocator) -> Result<Self, Fault> {
        let Camera { format, width, height, left, used, depth, .. } = camera;
        let row_bytes = taps::count(camera.columns, used)? * camera.colours.channels();
        let is_sound = width <= u16::MAX.into()
            && left.saturating_add(used) <= width
            && (1..=2).contains(&depth)
            && (format != PixelFormat::Yuyv || (left | used).is_multiple_of(2))
            && taps::count(camera.rows, height).is_ok();
        if !is_sound {
            return Err(Fault::Parameters);
        }
        let sums = memory.take(row_bytes)?;
        Ok(Self { camera, sums, held: memory.take(depth * used * format.size())? })
    }

    /// The taps of the next row of the result, unless the frame has given all of them.
    fn next_taps(&self, at: &Position) -> Option<Taps<'a>> {
        Taps::take(&mut self.camera.rows.get(at.entry..)?)
    }

    fn held(&self, row: usize) -> Result<Buffer<u8>, Fault> {
        let bytes = self.camera.used * self.camera.format.size();
        self.held.part((row & (self.camera.depth - 1)) * bytes, bytes)
    }

    /// Starts the next frame, once this one has both arrived and been resized.
    fn wrap(&self, at: &mut Position) {
        if at.row == self.camera.height && at.entry == self.camera.rows.len() {
            (at.row, at.entry) = (0, 0);
        }
    }

    /// Passes over any last rows that the model has not asked for. One that asks for none at all
    /// would answer for ever.
    pub(super) fn end_frame(&self, at: &mut Position) -> Result<(), Fault> {
        if (at.entry, at.tap) != (0, 0) {
            (at.entry, at.tap, at.given) = (self.camera.rows.len(), 0, 0);
            self.wrap(at);
        }
        if core::mem::take(&mut at.is_fed) { Ok(()) } else { Err(Fault::Shape) }
    }

    /// Takes bytes up to the end of the row that the next tap needs.
    pub(super) fn push(
        &self,
        at: &mut Position,
        memory: &mut Memory<'_>,
        bytes: &[u8],
    ) -> Result<usize, Fault> {
        let Camera { format, width, height, left, .. } = self.camera;
        let end = self.next_taps(at).map_or(height, |taps| taps.first + taps.len().min(at.tap + 1));
        let (row_bytes, mut rest) = (width * format.size(), bytes);
        while at.row < end && !rest.is_empty() {
            let count = rest.len().min(row_bytes - at.received);
            let piece = rest.split_off(..count).unwrap_or_default();
            if at.row + self.camera.depth >= end {
                let held = memory.write(self.held(at.row)?)?;
                copy_overlap(piece, at.received, held, left * format.size());
            }
            at.received += count;
            if at.received == row_bytes {
                (at.row, at.received) = (at.row + 1, 0);
            }
        }
        self.wrap(at);
        Ok(bytes.len() - rest.len())
    }

    /// Writes the next rows of the result to the front of `unfilled`, which shrinks.
    pub(super) fn fill(
        &self,
        at: &mut Position,
        memory: &mut Memory<'_>,
        unfilled: &mut Buffer<u8>,
        mut work: usize,
    ) -> Result<Poll, Fault> {
        while unfilled.len() > 0 {
            let Some(taps) = self.next_taps(at) else { return Ok(Poll::NeedsInput) };
            let Some(weight) = taps.weights().nth(at.tap) else {
                self.give(at, memory, unfilled)?;
                if at.given == self.sums.len() {
                    (at.entry, at.tap, at.given) = (at.entry + taps.bytes(), 0, 0);
                    self.wrap(at);
                }
                continue;
            };
            if taps.first + at.tap >= at.row {
                return Ok(Poll::NeedsInput);
            }
            let (row, sums) = memory.split(self.held(taps.first + at.tap)?, self.sums)?;
            if at.tap == 0 {
                sums.fill(1 << (SUM_BITS - 1));
            }
            pixel::accumulate(&self.camera, row, weight, sums).ok_or(Fault::Data)?;
            at.tap += 1;
            work = work.saturating_sub(self.camera.columns.len() * WORK_PER_TABLE_BYTE);
            if work == 0 {
                break;
            }
        }
        Ok(Poll::Working)
    }

    /// Moves finished sums to the front of `unfilled`.
    fn give(
        &self,
        at: &mut Position,
        memory: &mut Memory<'_>,
        unfilled: &mut Buffer<u8>,
    ) -> Result<(), Fault> {
        let count = unfilled.len().min(self.sums.len().saturating_sub(at.given));
        let (sums, row) =
            memory.split(self.sums.part(at.given, count)?, unfilled.part(0, count)?)?;
        row.iter_mut().zip(sums).for_each(|(byte, sum)| *byte = (sum >> SUM_BITS) as u8);
        *unfilled = unfilled.part(count, unfilled.len() - count)?;
        (at.given, at.is_fed) = (at.given + count, true);
        Ok(())
    }
}

/// Copies the bytes that two parts of one row have in common. Each is given with its start there.
fn copy_overlap(source: &[u8], source_start: usize, target: &mut [u8], target_start: usize) {
    let source = source.get(target_start.saturating_sub(source_start)..).unwrap_or_default();
    let target = target.get_mut(source_start.saturating_sub(target_start)..).unwrap_or_default();
    _ = source.get(..target.len()).unwrap_or(source).write_to_prefix(target);
}
