//! What a model needs of each core, and which boards have room for it.

use std::fmt::{self, Formatter};

use tazzina::Image;
use tazzina::image::SectionTag;

use super::{Text, share};
use crate::base::progress::count;
use crate::estimate::{Estimate, MEASURED, Rounded, Workload};
use crate::target::Core;
use crate::target::board::Board;

/// `chosen` comes first.
pub fn cores(
    f: &mut Formatter<'_>,
    workload: &Workload,
    chosen: Core,
    megahertz: Option<f64>,
) -> fmt::Result {
    let each = if workload.has_stream { "one answer of the stream" } else { "one inference" };
    writeln!(
        f,
        "<h2>Estimates</h2>\n<p>The C library's code and stack, and the time of {each}. They come \
         from each kernel's figures under emulation, and none is from silicon. Cycles follow the \
         Cortex-M4's timings at zero wait states. Those marked * are one for each instruction, \
         and a real core takes more.\n<div class=scroll><table>\n\
         <tr><th>core<th class=n>code<th class=n>stack<th class=n>cycles"
    )?;
    megahertz.iter().try_for_each(|it| writeln!(f, "<th class=n>ms at {it} MHz"))?;
    for core in [chosen].into_iter().chain(MEASURED.into_iter().filter(|&it| it != chosen)) {
        let estimate @ Estimate { code_bytes, stack_bytes, time, .. } = workload.on(core);
        let mark = if estimate.has_cycle_model() { "" } else { "*" };
        let cell =
            |it: Option<f64>| it.map_or("unknown".into(), |it| format!("{}{mark}", Rounded(it)));
        let (code, cycles) = (Rounded(code_bytes as f64), cell(time.map(|it| it.cycles as f64)));
        let stack = count(stack_bytes);
        writeln!(f, "<tr><td>{core}<td class=n>{code}<td class=n>{stack}<td class=n>{cycles}")?;
        if megahertz.is_some() {
            writeln!(f, "<td class=n>{}", cell(estimate.milliseconds(megahertz)))?;
        }
    }
    writeln!(f, "</table></div>")
}

/// With no `chosen` board, all that are built in.
pub fn boards(
    f: &mut Formatter<'_>,
    image: &Image,
    arena_bytes: usize,
    chosen: Option<&Board>,
) -> fmt::Result {
    writeln!(
        f,
        "<h2>Fit</h2>\n<p>The shares of a board's image area and arena that this takes. Its code \
         and stack have areas of their own.\n<div class=scroll><table>\n\
         <tr><th>board<th>fits<th class=n>flash<th><th class=n>RAM<th>"
    )?;
    let bytes = image.bytes().len();
    let splits = image.sections().filter(|&(tag, _)| tag == SectionTag::SPLIT);
    let mapped = bytes - splits.map(|(_, split)| split.len()).sum::<usize>();
    for board in chosen.map_or_else(Board::built_in, |board| vec![board.clone()]) {
        // Only datasets can stay on an external chip.
        let flash = if mapped > board.mapped_room() && board.external_flash.is_some() {
            (mapped, board.mapped_room())
        } else {
            (bytes, board.image_room())
        };
        let needs = [flash, (arena_bytes, board.arena_room())];
        let fits = needs.iter().all(|(needed, room)| needed <= room);
        let shares = needs.map(|(needed, room)| share(needed, room)).concat();
        let verdict = if fits { "<td>yes" } else { "<td class=no>no" };
        writeln!(f, "<tr><td>{}{verdict}{shares}", Text(&board.name))?;
    }
    writeln!(f, "</table></div>")
}
