//! Which layers were widened, as `build` reports it.

use std::fmt;

use super::Activations;
use super::loss::Loss;
use crate::base::progress::{count, printable};

/// The layers that were widened, in running order, because too much was lost without that.
#[derive(Clone, Debug)]
pub struct Widened {
    pub(super) int16: Vec<String>,
    pub(super) float: Vec<String>,
    /// What lost too much.
    pub narrow: Activations,
    pub loss: Loss,
    /// The whole number of points that would have allowed that.
    pub least_max_loss: u8,
    /// The percentages of all multiply-accumulates that are in int16 and in float.
    pub(super) shares: [f64; 2],
}

/// Widened layers, and what they cost.
#[derive(Clone, Debug)]
pub struct Widening {
    pub layers: Widened,
    /// Without them and with them.
    pub flash_bytes: [usize; 2],
    pub ram_bytes: [usize; 2],
}

impl Widened {
    /// Each type that layers were widened to, with their names and its share of the work.
    fn parts(&self) -> impl Iterator<Item = (&str, &[String], f64)> {
        let parts =
            [("int16", &self.int16[..], self.shares[0]), ("float", &self.float, self.shares[1])];
        parts.into_iter().filter(|(_, layers, _)| !layers.is_empty())
    }

    /// As in "a, b to int16 and c to float", where `preposition` is "to".
    pub fn names(&self, preposition: &str) -> String {
        let part = |(to, layers, _): (&str, &[String], _)| {
            let names: Vec<_> = layers.iter().map(|name| printable(name).to_string()).collect();
            format!("{} {preposition} {to}", names.join(", "))
        };
        self.parts().map(part).collect::<Vec<_>>().join(" and ")
    }
}

impl fmt::Display for Widening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { layers, flash_bytes, ram_bytes } = self;
        let [flash, ram] = [flash_bytes, ram_bytes]
            .map(|&[before, after]| format!("{} to {} bytes", count(before), count(after)));
        let shares: Vec<_> =
            layers.parts().map(|(to, _, share)| format!("{share:.1}% in {to}")).collect();
        let Widened { narrow, loss, .. } = layers;
        writeln!(f, "  widened       {}: {narrow} lost {loss}", layers.names("to"))?;
        write!(f, "  at a cost of  flash from {flash}, RAM from {ram}, ")?;
        write!(f, "and of the multiply-accumulates {}", shares.join(" and "))
    }
}
