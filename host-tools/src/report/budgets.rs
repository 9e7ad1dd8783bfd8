//! RAM against time, for the budgets that `build --ram` could meet.

use std::fmt::{self, Formatter};

use crate::base::progress::count;
use crate::compile::schedule::stored::Offer;

// In pixels.
const LEFT: f64 = 84.0;
const TOP: f64 = 14.0;
const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 180.0;

/// `offers` go from the fastest to the smallest. `arena_bytes` is this image's.
pub fn write(f: &mut Formatter<'_>, offers: &[Offer], arena_bytes: usize) -> fmt::Result {
    let [fastest, .., smallest] = offers else { return Ok(()) };
    let (most_ram, most_time) =
        (fastest.ram.max(arena_bytes).max(1), smallest.percent_of_time.max(110));
    let x = |ram: usize| LEFT + WIDTH * ram as f64 / most_ram as f64;
    let y =
        |percent: u64| TOP + HEIGHT * (1.0 - (percent as f64 - 100.0) / (most_time as f64 - 100.0));
    writeln!(
        f,
        "<h2>RAM against time</h2>\n<p>With <code>--ram BYTES</code>, chains of layers run a few rows \
         at a time, and give the same outputs. These are estimates for a Cortex-M4. The upright \
         line is this image.\n<div class=scroll><svg class=chart width={} height={}>",
        LEFT + WIDTH + 40.0,
        TOP + HEIGHT + 36.0
    )?;
    for percent in [100, most_time] {
        let (y, label) = (y(percent), LEFT - 8.0);
        writeln!(
            f,
            "<path d=\"M{LEFT} {y:.1}h{WIDTH}\"/><text class=end x={label} y={y:.1}>{percent}%</text>"
        )?;
    }
    for ram in (0..=4).map(|quarter| most_ram / 4 * quarter) {
        writeln!(f, "<text x={:.1} y={}>{}</text>", x(ram), TOP + HEIGHT + 20.0, count(ram))?;
    }
    writeln!(f, "<path class=mark d=\"M{:.1} {TOP}v{HEIGHT}\"/>", x(arena_bytes))?;
    let points = offers.iter().map(|it| format!("{:.1},{:.1}", x(it.ram), y(it.percent_of_time)));
    writeln!(f, "<polyline points=\"{}\"/>", Vec::from_iter(points).join(" "))?;
    for &Offer { ram, percent_of_time } in offers {
        writeln!(f, "<circle class=c1 cx={:.1} cy={:.1} r=\"4\"/>", x(ram), y(percent_of_time))?;
    }
    writeln!(f, "</svg></div>\n<div class=scroll><table>\n<tr><th>RAM, in bytes")?;
    offers.iter().try_for_each(|offer| write!(f, "<td class=n>{}", count(offer.ram)))?;
    writeln!(f, "\n<tr><th>Time")?;
    offers.iter().try_for_each(|offer| write!(f, "<td class=n>{}%", offer.percent_of_time))?;
    writeln!(f, "\n</table></div>")
}
