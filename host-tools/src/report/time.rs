//! Where a device spends an inference: by layer, and by kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

use super::chart::Chart;
use super::flow::{Flow, Step};
use super::{Text, share};
use crate::base::progress::count;
use crate::device::Unit;
use crate::device::bench::Benchmark;

pub fn write(f: &mut Formatter<'_>, flow: &Flow, benchmark: &Benchmark) -> fmt::Result {
    let (unit, board) = (benchmark.cost.unit, Text(&benchmark.board));
    writeln!(f, "<h2>Time by layer</h2>")?;
    match unit {
        Unit::Cycles => writeln!(f, "<p>Cycles, by the timer of {board}.")?,
        _ => writeln!(f, "<p>Instructions under emulation of {board}. They are not cycles.")?,
    }
    Chart::bars(f, flow, &unit.to_string(), |step| step.cost)?;

    let cost = |layers: &[&Step]| layers.iter().map(|layer| layer.cost).sum::<usize>();
    let mut kernels = BTreeMap::<_, Vec<_>>::new();
    flow.layers().for_each(|layer| kernels.entry(&layer.kernel).or_default().push(layer));
    let mut kernels = Vec::from_iter(kernels);
    kernels.sort_by_key(|(_, layers)| Reverse(cost(layers)));
    let total = flow.layers().map(|layer| layer.cost).sum();
    writeln!(
        f,
        "<div class=scroll><table>\n\
         <tr><th>kernel<th class=n>layers<th class=n>{unit}<th class=n>per MAC\
         <th class=n>share<th>"
    )?;
    for (kernel, layers) in kernels {
        let (cost, macs) = (cost(&layers), layers.iter().map(|it| it.macs as f64).sum::<f64>());
        let per_mac = if macs > 0.0 { format!("{:.2}", cost as f64 / macs) } else { String::new() };
        writeln!(
            f,
            "<tr><td>{}<td class=n>{}<td class=n>{}<td class=n>{per_mac}{}",
            Text(kernel),
            count(layers.len()),
            count(cost),
            share(cost, total)
        )?;
    }
    writeln!(f, "</table></div>")
}
