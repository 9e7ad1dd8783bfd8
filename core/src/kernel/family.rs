//! The lists of all kernels and their names, joined from the families' own.

use core::fmt;

use serde::{Deserialize, Serialize};

use super::{Kernel, channelwise, dense, general};

pub(super) struct Family {
    pub(super) kernels: &'static [Kernel],
    pub(super) names: &'static [(u16, &'static str)],
}

const FAMILIES: [Family; 3] = [dense::FAMILY, channelwise::FAMILY, general::FAMILY];

/// Joins one field of every family at compile time, so that using the names links no kernel.
macro_rules! joined {
    ($field:ident, $filler:expr) => {{
        let mut joined = [$filler; COUNT];
        let (mut families, mut room) = (FAMILIES.as_slice(), joined.as_mut_slice());
        while let [family, rest @ ..] = families {
            let (part, left) = room.split_at_mut(family.$field.len());
            part.copy_from_slice(family.$field);
            (families, room) = (rest, left);
        }
        joined
    }};
}

const COUNT: usize = FAMILIES[0].names.len() + FAMILIES[1].names.len() + FAMILIES[2].names.len();

/// Every kernel.
pub static ALL: &[Kernel] = &joined!(kernels, Kernel { id: KernelId(0), perform: |_, _| Ok(()) });

static NAMES: [(u16, &str); COUNT] = joined!(names, (0, ""));

/// A bit for each number in use. Testing it costs less flash than [`NAMES`].
const KNOWN: u128 = {
    let (mut known, mut names) = (0, NAMES.as_slice());
    while let [(id, _), rest @ ..] = names {
        assert!(known >> *id & 1 == 0, "two kernels share a number");
        (known, names) = (known | 1 << *id, rest);
    }
    known
};

/// The number by which an image names an operator, an element type and a packing of weights.
/// It is displayed as the name of the kernel's constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct KernelId(pub u16);

impl KernelId {
    /// The name of the kernel's constant, if this version has one.
    pub fn name(self) -> Option<&'static str> {
        NAMES.iter().find(|&&(id, _)| id == self.0).map(|&(_, name)| name)
    }

    pub(crate) fn is_known(self) -> bool {
        let bits = const { &KNOWN.to_le_bytes() }.get(usize::from(self.0 / 8));
        bits.is_some_and(|bits| bits >> (self.0 % 8) & 1 == 1)
    }
}

impl fmt::Display for KernelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => write!(f, "number {}", self.0),
        }
    }
}
