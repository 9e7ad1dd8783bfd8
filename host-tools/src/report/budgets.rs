//! RAM against time, for the budgets that `build --ram` could meet.

use std::fmt::{self, Formatter};

use super::chart::ticks;
use crate::base::progress::count;
use crate::compile::schedule::stored::Offer;

// In pixels.
const LEFT: f64 = 48.0;
const TOP: f64 = 24.0;
const WIDTH: f64 = 340.0;
const HEIGHT: f64 = 180.0;

/// `offers` go from the fastest to the smallest. `arena_bytes` is this image's.
pub fn write(f: &mut Formatter<'_>, offers: &[Offer], arena_bytes: usize) -> fmt::Result {
    let [fastest, .., smallest] = offers else { return Ok(()) };
    let (most_ram, most_time) =
        (fastest.ram.max(arena_bytes).max(1), smallest.percent_of_time.max(110));
    let x = |ram: usize| LEFT + WIDTH * ram as f64 / most_ram as f64;
    let y =
        |percent: u64| TOP + HEIGHT * (1.0 - (percent as f64 - 100.0) / (most_time as f64 - 100.0));
    let (width, foot) = (LEFT + WIDTH + 36.0, TOP + HEIGHT);
    writeln!(
        f,
        "<h2>RAM against time</h2>\n<p>With <code>--ram BYTES</code>, chains of layers run a few rows \
         at a time, and give the same outputs. The times are rough estimates for a Cortex-M4, as \
         shares of the fastest.\n<svg class=\"chart plot\" viewBox=\"0 0 {width} {}\">",
        foot + 44.0
    )?;
    for percent in ticks(most_time as usize - 100).map(|more| 100 + more as u64) {
        let (y, label) = (y(percent), LEFT - 8.0);
        writeln!(
            f,
            "<path d=\"M{LEFT} {y:.1}h{WIDTH}\"/><text class=end x={label} y={y:.1}>{percent}%</text>"
        )?;
    }
    let mut text = |x: f64, y: f64, text: &str| writeln!(f, "<text x={x:.1} y={y}>{text}</text>");
    ticks(most_ram).try_for_each(|ram| text(x(ram), foot + 16.0, &count(ram).to_string()))?;
    text(LEFT + WIDTH / 2.0, foot + 34.0, "bytes of arena")?;
    text(x(arena_bytes), TOP - 14.0, "this image")?;
    writeln!(f, "<path class=mark d=\"M{:.1} {TOP}v{HEIGHT}\"/>", x(arena_bytes))?;
    let points = offers.iter().map(|it| format!("{:.1},{:.1}", x(it.ram), y(it.percent_of_time)));
    writeln!(f, "<polyline points=\"{}\"/>", Vec::from_iter(points).join(" "))?;
    for &Offer { ram, percent_of_time } in offers {
        writeln!(f, "<circle class=c1 cx={:.1} cy={:.1} r=\"4\"/>", x(ram), y(percent_of_time))?;
    }
    writeln!(f, "</svg>\n<div class=scroll><table class=sideways>\n<tr><th>bytes of arena")?;
    offers.iter().rev().try_for_each(|offer| write!(f, "<td class=n>{}", count(offer.ram)))?;
    writeln!(f, "\n<tr><th>time")?;
    offers
        .iter()
        .rev()
        .try_for_each(|offer| write!(f, "<td class=n>{}%", offer.percent_of_time))?;
    writeln!(f, "\n</table></div>")
}
