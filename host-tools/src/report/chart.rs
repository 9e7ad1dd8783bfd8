//! Charts with a column for each step. All of a page's have the same columns.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use std::ops::{Range, RangeInclusive};

use super::Text;
use super::flow::{Flow, Step};
use crate::base::progress::count;

// In pixels.
const LEFT: f64 = 84.0;
const TOP: f64 = 10.0;
const WIDTH: f64 = 930.0;
const MIN_COLUMN: f64 = 3.0;
const LINE: f64 = 14.0;
const CHARACTER: f64 = 6.6;

/// Names under the axis are cut to this many characters.
const NAME_CHARACTERS: usize = 18;

/// A rectangle that stands for something of one step.
pub struct Block {
    /// The step that it belongs to, and those that it spans.
    pub owner: usize,
    pub steps: RangeInclusive<usize>,
    pub values: Range<usize>,
    /// Drawn as an outline, and with no name.
    pub is_hollow: bool,
    /// What pointing at it tells, after the step's name.
    pub detail: String,
}

/// A shaded area behind the blocks.
pub struct Band {
    pub steps: RangeInclusive<usize>,
    pub values: Range<usize>,
    /// The style sheet's.
    pub class: &'static str,
    pub label: String,
}

pub struct Chart<'a> {
    flow: &'a Flow,
    greatest: usize,
    height: f64,
    column: f64,
}

impl<'a> Chart<'a> {
    /// One whose axis goes up to `greatest` in `height` pixels.
    pub fn new(flow: &'a Flow, greatest: usize, height: f64) -> Self {
        let column = (WIDTH / flow.steps.len().max(1) as f64).max(MIN_COLUMN);
        Self { flow, greatest: greatest.max(1), height, column }
    }

    /// A bar for each step.
    pub fn bars(
        f: &mut Formatter<'_>,
        flow: &Flow,
        unit: &str,
        value: fn(&Step) -> usize,
    ) -> fmt::Result {
        let values = flow.steps.iter().map(value);
        let bar = |(index, value)| Block {
            owner: index,
            steps: index..=index,
            values: 0..value,
            is_hollow: false,
            detail: format!("{} {unit}", count(value)),
        };
        Chart::new(flow, values.clone().max().unwrap_or_default(), 150.0).write(
            f,
            &[],
            values.enumerate().map(bar),
        )
    }

    pub fn write(
        &self,
        f: &mut Formatter<'_>,
        bands: &[Band],
        blocks: impl Iterator<Item = Block>,
    ) -> fmt::Result {
        let foot = if self.column >= LINE { 7.0 * LINE } else { 2.0 * LINE };
        let (width, height) = (self.x(self.flow.steps.len()) + LINE, self.y(0) + foot);
        writeln!(f, "<div class=scroll><svg class=chart width={width:.0} height={height:.0}>")?;
        self.scale(f)?;
        self.names(f)?;
        let mut legend = BTreeMap::new();
        for Band { steps, values, class, label } in bands.iter().filter(|it| !it.values.is_empty())
        {
            let (x, y) = (self.x(*steps.start()), self.y(values.end));
            let (width, height) =
                (self.x(steps.end() + 1) - x, (self.y(values.start) - y).max(1.5));
            writeln!(
                f,
                "<rect class={class} x={x:.1} y={y:.1} width={width:.1} height=\"{height:.1}\"/>"
            )?;
            legend.insert(label, class.to_string());
        }
        for block in blocks.filter(|block| !block.values.is_empty()) {
            let step = &self.flow.steps[block.owner];
            legend.insert(&step.op, format!("c{}", step.colour));
            self.block(f, step, &block)?;
        }
        writeln!(f, "</svg></div>\n<ul class=legend>")?;
        for (op, class) in legend {
            writeln!(f, "<li><i class=\"swatch {class}\"></i>{}", Text(op))?;
        }
        writeln!(f, "</ul>")
    }

    fn x(&self, step: usize) -> f64 {
        LEFT + step as f64 * self.column
    }

    fn y(&self, value: usize) -> f64 {
        TOP + self.height * (1.0 - value as f64 / self.greatest as f64)
    }

    /// Lines across at round numbers.
    fn scale(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for value in ticks(self.greatest) {
            let (y, right) = (self.y(value), self.x(self.flow.steps.len()));
            writeln!(
                f,
                "<path d=\"M{LEFT} {y:.1}H{right:.1}\"/><text class=end x={} y={y:.1}>{}</text>",
                LEFT - 8.0,
                count(value)
            )?;
        }
        Ok(())
    }

    /// Each step's name under its column; or, where those are too narrow, some of their numbers.
    fn names(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let y = self.y(0) + LINE;
        for (index, step) in self.flow.steps.iter().enumerate() {
            let x = self.x(index) + self.column / 2.0;
            if self.column >= LINE {
                let name = ending(&step.name, NAME_CHARACTERS);
                let place = format!("translate({x:.1} {})rotate(-45)", y - 6.0);
                writeln!(f, "<text class=end transform=\"{place}\">{}</text>", Text(&name))?;
            } else if index % if self.column > 2.0 * MIN_COLUMN { 10 } else { 20 } == 0 {
                writeln!(f, "<text x={x:.1} y={y}>#{index}</text>")?;
            }
        }
        Ok(())
    }

    fn block(&self, f: &mut Formatter<'_>, step: &Step, block: &Block) -> fmt::Result {
        let (index, gap) = (block.owner, (self.column / 10.0).min(3.0));
        let (x, top) = (self.x(*block.steps.start()) + gap / 2.0, self.y(block.values.end));
        let width = self.x(block.steps.end() + 1) - gap / 2.0 - x;
        let height = (self.y(block.values.start) - top).max(1.5);
        write!(
            f,
            "<a href=\"#step-{index}\"><title>#{index} {}: {}</title><rect class=\"c{}{}\" \
             x={x:.1} y={:.1} width={width:.1} height=\"{height:.1}\"/>",
            Text(&step.name),
            Text(&block.detail),
            step.colour,
            if block.is_hollow { " hollow" } else { "" },
            self.y(block.values.start) - height,
        )?;
        // The name keeps out of the last column, where the reader's output may cover it.
        let clear = width - self.column;
        if height >= LINE && clear >= 6.0 * CHARACTER {
            let name = ending(&step.name, (clear / CHARACTER) as usize);
            let (x, y) = (x + clear / 2.0, top + height / 2.0);
            write!(f, "<text class=inside x={x:.1} y={y:.1}>{}</text>", Text(&name))?;
        }
        writeln!(f, "</a>")
    }
}

/// The last `most` characters of a name, which is where exporters' long names differ.
fn ending(name: &str, most: usize) -> String {
    match name.chars().count().checked_sub(most) {
        Some(extra @ 1..) => ['…'].into_iter().chain(name.chars().skip(extra + 1)).collect(),
        _ => name.to_owned(),
    }
}

/// Up to six round numbers from 0 to `greatest`.
pub fn ticks(greatest: usize) -> impl Iterator<Item = usize> {
    let decade = 10usize.pow((greatest / 5).max(1).ilog10());
    let spacing = [1, 2, 5, 10].map(|times| times * decade);
    (0..=greatest).step_by(spacing.into_iter().find(|it| greatest / it <= 5).unwrap_or(decade))
}
