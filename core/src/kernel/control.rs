//! What control records do: loops, calls that run only at some times, and counting inferences.

use core::ops::Range;

use super::{LayerReader, Memory};
use crate::format::control::{COUNTER_BYTES, Control, MAX_DEPTH, Partition, When, Wrapped};
use crate::format::model::{KernelId, Program, Record, WORD};
use crate::wire::Reader;

/// Of the kernel's call that a control record makes.
pub(crate) struct Steered {
    /// Where its data lies among the constants.
    pub(crate) data: Range<usize>,
    /// While checking: how often it runs in an inference, at most.
    pub(crate) times: u32,
}

/// Where a model is among its records.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor {
    /// The number of the next layer.
    pub(crate) layer: usize,
    /// The offsets of the next record, and of the layers' next data.
    pub(crate) record: usize,
    pub(crate) data: usize,
}

/// Where a model is in its loops, and among its inferences.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flow {
    loops: [Loop; MAX_DEPTH],
    /// Since the last reset.
    inferences: u32,
    depth: u8,
    /// The depth of the loop that has been left, whose records are passed over, or 0.
    left: u8,
    /// Whether the arena's state is yet to be made.
    pub(crate) is_new: bool,
    /// Whether this inference need only update the state.
    pub(crate) is_brief: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Loop {
    start: u32,
    turn: u16,
    turns: u16,
}

/// What [`steer`] may change. It has no memory while the model is only checked.
pub(crate) struct Steering<'a, 's, 'm> {
    pub(crate) cursor: &'s mut Cursor,
    pub(crate) flow: &'s mut Flow,
    pub(crate) memory: Option<&'s mut Memory<'m>>,
    pub(crate) program: &'s Program<'a>,
}

pub(crate) type Steer =
    for<'a> fn(&mut LayerReader<'a>, Steering<'a, '_, '_>, &mut Option<Steered>) -> Option<()>;

/// Obeys the control record that `layer` has started, or after an idle call the next such record. If
/// that makes a call now, it opens the call there and notes it in `steered`. `None` if the record is
/// malformed.
pub(super) fn steer<'a>(
    layer: &mut LayerReader<'a>,
    Steering { cursor, flow, memory, program }: Steering<'a, '_, '_>,
    steered: &mut Option<Steered>,
) -> Option<()> {
    let (mut body, is_checking) = (layer.body(), memory.is_none());
    let (repeat, times) = loop {
        let when = match Control::read(&mut body)? {
            Control::Call(when) => when,
            control => {
                obey(control, cursor, flow, memory, layer.arena_bytes())?;
                return body.rest().is_empty().then_some(());
            }
        };
        // An idle call needs no more than its first field.
        let number = body.varints().read()?;
        if is_checking && cursor.layer.checked_sub(number)? > 1 {
            return None;
        }
        cursor.layer = number.checked_add(1)?;
        if is_checking {
            break flow.extent(when)?;
        } else if let Some(repeat) = flow.repeat(when) {
            break (repeat, 1);
        }
        match program.record_at(cursor.record) {
            Some((Record { kernel: KernelId::CONTROL, body: next }, end)) => {
                (body, cursor.record) = (Reader::new(next), end);
            }
            _ => return Some(()),
        }
    };
    let Wrapped { data, strides, kernel, .. } = body.read()?;
    layer.start(Record { kernel, body: body.rest() });
    layer.displace(Reader::new(strides), repeat);
    let start = data.checked_mul(WORD)?;
    let data = start..start + layer.open(program.constants().get(start..)?)?;
    *steered = Some(Steered { data, times });
    Some(())
}

/// For the records that make no call.
#[inline(never)] // It would leave no registers for the loop over idle calls.
fn obey(
    control: Control,
    cursor: &mut Cursor,
    flow: &mut Flow,
    memory: Option<&mut Memory<'_>>,
    arena_bytes: usize,
) -> Option<()> {
    let counter = arena_bytes.saturating_sub(COUNTER_BYTES);
    match control {
        Control::Call(_) => return None,
        Control::Loop { turns } => {
            let start = cursor.record.try_into().ok().filter(|_| turns > 0)?;
            *flow.loops.get_mut(usize::from(flow.depth))? = Loop { start, turn: 0, turns };
            flow.depth += 1;
        }
        Control::End => {
            let inner = flow.loops.get_mut(usize::from(flow.depth.checked_sub(1)?))?;
            inner.turn += 1;
            if memory.is_some() && flow.left == 0 && inner.turn < inner.turns {
                cursor.record = inner.start as usize;
            } else {
                flow.left = if flow.left == flow.depth { 0 } else { flow.left };
                flow.depth -= 1;
            }
        }
        Control::LeaveUnless { flag } => {
            if flow.depth == 0 || arena_bytes.checked_sub(flag)? < size_of::<f32>() {
                return None;
            }
            if let (Some(memory), 0) = (memory, flow.left)
                && f32::from_le_bytes(*word(memory, flag)?).to_bits() << 1 == 0
            {
                flow.left = flow.depth;
            }
        }
        Control::Start(partition) => {
            if !partition.suits(arena_bytes) {
                return None;
            }
            if let (Some(memory), 1..) = (memory, partition.state_bytes) {
                // It stays 0 until the end, so an inference that is abandoned resets the state.
                let stored = core::mem::take(word(memory, counter)?);
                flow.inferences = if flow.is_new { 0 } else { u32::from_le_bytes(stored) };
                flow.is_new = false;
            }
        }
        Control::Settled if !flow.is_brief => {}
        Control::Finish | Control::Settled => {
            if let Some(memory) = memory {
                cursor.record = usize::MAX;
                // 2^31 has the phase of 2^32 in every period, but is no reset.
                let next = flow.inferences.checked_add(1).unwrap_or(1 << 31);
                *word(memory, counter)? = next.to_le_bytes();
            }
        }
    }
    Some(())
}

fn word<'m>(memory: &'m mut Memory<'_>, offset: usize) -> Option<&'m mut [u8; 4]> {
    memory.bytes_mut(offset..offset + 4)?.first_chunk_mut()
}

impl Flow {
    pub(crate) fn is_in_loop(&self) -> bool {
        self.depth > 0
    }

    pub(crate) fn leave_loops(&mut self) {
        (self.depth, self.left) = (0, 0);
    }

    fn open_loops(&self) -> &[Loop] {
        self.loops.get(..self.depth.into()).unwrap_or_default()
    }

    /// How often a call has run before, in this loop or period, if it runs now.
    #[inline(always)]
    fn repeat(&self, when: When) -> Option<u16> {
        let (now, first, count) = match when {
            _ if self.left > 0 => return None,
            When::Always => (0, 0, 1),
            When::Turns { depth, first, count } => (self.loops.get(depth)?.turn, first, count),
            When::AfterReset => (u16::from(self.inferences > 0), 0, 1),
            When::Inferences { period, first, count } => {
                (self.inferences as u16 & period.wrapping_sub(1), first, count)
            }
        };
        now.checked_sub(first).filter(|&repeat| repeat < count)
    }

    /// A call's last [`repeat`](Self::repeat), and the most times that it runs in an inference.
    fn extent(&self, when: When) -> Option<(u16, u32)> {
        let times: u32 = self.open_loops().iter().map(|it| u32::from(it.turns)).product();
        let (first, count, limit, times) = match when {
            When::Always | When::AfterReset => (0, 1, 1, times),
            When::Turns { depth, first, count } => {
                let turns = self.open_loops().get(depth)?.turns;
                (first, count, turns, times.checked_div(turns.into())? * u32::from(count))
            }
            When::Inferences { period, first, count } => {
                (first, count, Some(period).filter(|it| it.is_power_of_two())?, times)
            }
        };
        (first.checked_add(count)? <= limit).then_some((count.checked_sub(1)?, times))
    }
}

impl Partition {
    fn suits(&self, arena_bytes: usize) -> bool {
        let Some(state) = arena_bytes.checked_sub(self.state_bytes) else { return false };
        let starts = self.boundaries.into_iter().filter(|&start| start > 0).chain([state]);
        starts.clone().is_sorted()
            && starts.chain([arena_bytes]).all(|start| start.is_multiple_of(COUNTER_BYTES))
    }
}
