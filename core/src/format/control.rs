//! The records that steer a model's calls. `docs/kernels/control.md` specifies them.

use serde::{Deserialize, Serialize};

use super::model::KernelId;
use crate::wire::Reader;

/// How deep loops may nest.
pub const MAX_DEPTH: usize = 2;

/// How many RAM regions an arena may be spread over.
pub const MAX_REGIONS: usize = 3;

/// The end of a model's state counts its inferences, in the first four of this many bytes.
pub const COUNTER_BYTES: usize = 8;

/// The start of a record of the kernel `CONTROL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// A [`Wrapped`] call follows, which runs only at these times.
    Call(When),
    /// The records up to the matching `End` run this many times.
    Loop {
        turns: u16,
    },
    End,
    /// Leaves the innermost loop if the float at this offset of the arena is 0.
    LeaveUnless {
        flag: usize,
    },
    /// The first record of a model that has state or several regions.
    Start(Partition),
    /// The last record of a model that has state.
    Finish,
    /// No later call changes the state, so an inference whose outputs are not wanted finishes here.
    Settled,
}

impl Control {
    /// As deserialising does, but faster for the calls of a loop or a period, most of which are idle.
    #[inline(always)]
    pub(crate) fn read(body: &mut Reader<'_>) -> Option<Self> {
        let (when, rest) = match *body.rest() {
            [0, 1, depth @ ..0x80, first @ ..0x80, count @ ..0x80, ref rest @ ..] => (
                When::Turns { depth: depth.into(), first: first.into(), count: count.into() },
                rest,
            ),
            [0, 3, period @ ..0x80, first @ ..0x80, count @ ..0x80, ref rest @ ..] => {
                let [period, first, count] = [period.into(), first.into(), count.into()];
                (When::Inferences { period, first, count }, rest)
            }
            _ => return body.read(),
        };
        *body = Reader::new(rest);
        Some(Self::Call(when))
    }
}

/// How an arena divides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// The end of the arena that is kept between inferences, with its counter.
    pub state_bytes: usize,
    /// Where each region after the first starts, or 0 if there is none.
    pub boundaries: [usize; MAX_REGIONS - 1],
}

/// When a call runs. Its operands move by their strides each time, from the first of these on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum When {
    /// Whenever it is reached. Nothing moves.
    #[default]
    Always,
    /// In some turns of the loop round it at this depth, of which the outermost is 0.
    Turns { depth: usize, first: u16, count: u16 },
    /// In the first inference after a reset.
    AfterReset,
    /// In some inferences of every `period`, which is a power of two. A reset starts a period.
    Inferences { period: u16, first: u16, count: u16 },
}

/// What follows [`Control::Call`]. The rest of the record is the body of an ordinary one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Wrapped<'a> {
    /// The layer that it is a part of: that of the call before, or the next.
    pub layer: usize,
    /// Where its data starts among the constants, in words.
    pub data: usize,
    /// Signed varints: the bytes by which the output and then each input move. Any others stay.
    pub strides: &'a [u8],
    pub kernel: KernelId,
}
