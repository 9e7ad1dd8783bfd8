//! One self-contained page about an image. It has no scripts, and fetches nothing.
//!
//! Whatever comes from the image reaches the page through [`Text`].

mod accuracy;
mod budgets;
mod chart;
mod fit;
mod flash;
mod flow;
mod graph;
mod ports;
mod ram;
mod time;

use std::fmt::{self, Display, Formatter};

use tazzina::image::SectionTag;
use tazzina::{Image, Model};

use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::compile::schedule;
use crate::data::score::Evaluation;
use crate::data::stored::{self, SplitInfo};
use crate::device::bench::Benchmark;
use crate::estimate::{Rounded, Workload};
use crate::target::Core;
use crate::target::board::Board;
use flow::Flow;

const STYLE: &str = include_str!("style.css");

/// What the page tells beside what the image holds.
pub struct Setting {
    pub core: Core,
    pub board: Option<Board>,
    pub megahertz: Option<f64>,
    pub evaluation: Option<Evaluation>,
    pub benchmark: Option<Benchmark>,
}

/// Its [`Display`] is the page.
pub struct Report<'a> {
    title: &'a str,
    image: Image<'a>,
    splits: Vec<SplitInfo>,
    model: Option<(Model<'a>, Workload, Flow)>,
    setting: Setting,
}

impl<'a> Report<'a> {
    pub fn new(title: &'a str, file: &'a ImageFile, setting: Setting) -> Result<Self> {
        let image = file.image();
        let model = image.section(SectionTag::MODEL).ok().map(|_| file.model()).transpose()?;
        let costs = setting.benchmark.as_ref().map_or(&[][..], |benchmark| &benchmark.layers);
        let model = model.map(|model| {
            let workload = Workload::of(&image, &model);
            let flow = Flow::new(&image, &model, costs, &workload.last_inference());
            (model, workload, flow)
        });
        Ok(Self { title, image, splits: stored::list(&image)?, model, setting })
    }

    fn figures(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Setting { core, megahertz, benchmark, .. } = &self.setting;
        writeln!(f, "<ul class=figures>")?;
        let mut figure =
            |number: &dyn Display, what: &str| writeln!(f, "<li><b>{number}</b> {what}");
        figure(&count(self.image.bytes().len()), "bytes of flash for the image")?;
        if let Some((_, workload, flow)) = &self.model {
            let estimate = workload.on(*core);
            figure(&Rounded(estimate.code_bytes as f64), &format!("bytes of code, on a {core}"))?;
            figure(&count(flow.arena_bytes), "bytes of arena")?;
            figure(&count(estimate.stack_bytes), "bytes of stack")?;
            let macs: u64 = flow.layers().fold(0, |sum, layer| sum.saturating_add(layer.macs));
            figure(&count(macs as usize), "multiply-accumulates")?;
            let unit = if estimate.has_cycle_model() { "cycles" } else { "instructions" };
            match (benchmark, estimate.milliseconds(*megahertz).zip(*megahertz), estimate.time) {
                (Some(it), ..) => {
                    figure(&count(it.cost.inference as usize), &it.cost.unit.to_string())?
                }
                (_, Some((time, clock)), _) => {
                    figure(&Rounded(time), &format!("ms at {clock} MHz, from estimated {unit}"))?;
                }
                (.., Some(time)) => {
                    figure(&Rounded(time.cycles as f64), &format!("{unit}, estimated"))?
                }
                _ => {}
            }
        }
        writeln!(f, "</ul>")
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let title = Text(self.title);
        writeln!(
            f,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
             <meta http-equiv=Content-Security-Policy \
             content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{STYLE}</style>\n<h1>{title}</h1>"
        )?;
        self.figures(f)?;
        let Setting { core, board, megahertz, evaluation, benchmark } = &self.setting;
        let flow = self.model.as_ref().map(|(_, _, flow)| flow);
        fit::boards(f, &self.image, flow.map_or(0, |flow| flow.arena_bytes), board.as_ref())?;
        if let Some((model, workload, flow)) = &self.model {
            fit::cores(f, workload, *core, *megahertz)?;
            accuracy::write(f, evaluation.as_ref())?;
            ports::write(f, model)?;
            graph::write(f, flow, benchmark.as_ref().map(|benchmark| benchmark.cost.unit))?;
            ram::write(f, flow)?;
            budgets::write(f, &schedule::stored::offers(&self.image), flow.arena_bytes)?;
            benchmark.iter().try_for_each(|benchmark| time::write(f, flow, benchmark))?;
        }
        flash::write(f, &self.image, &self.splits, flow)?;
        writeln!(f, "<footer>tazzina {}</footer>\n</html>", env!("CARGO_PKG_VERSION"))
    }
}

/// Text, escaped for an HTML element or a quoted attribute.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&html_escape::encode_quoted_attribute(&printable(self.0)))
    }
}

/// A table's cell with a bar for a share of the whole.
fn share(part: usize, whole: usize) -> String {
    let percent = 100.0 * part as f64 / whole.max(1) as f64;
    let width = percent.min(100.0);
    format!("<td class=n>{percent:.1}%<td class=bar><i style=\"width:{width:.1}%\"></i>")
}
