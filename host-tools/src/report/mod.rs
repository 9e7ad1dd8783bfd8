//! One self-contained page about an image. It has no scripts, and fetches nothing.
//!
//! Whatever comes from the image reaches the page through [`Text`].

mod budgets;
mod chart;
mod flash;
mod flow;
mod graph;
mod ram;
mod time;

use std::fmt::{self, Display, Formatter};

use tazzina::Image;
use tazzina::image::SectionTag;

use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::compile::schedule;
use crate::data::stored::{self, SplitInfo};
use crate::device::bench::Benchmark;
use flow::Flow;

const STYLE: &str = include_str!("style.css");

/// Its [`Display`] is the page.
pub struct Report<'a> {
    title: &'a str,
    image: Image<'a>,
    splits: Vec<SplitInfo>,
    flow: Option<Flow>,
    benchmark: Option<&'a Benchmark>,
}

impl<'a> Report<'a> {
    pub fn new(
        title: &'a str,
        file: &'a ImageFile,
        benchmark: Option<&'a Benchmark>,
    ) -> Result<Self> {
        let image = file.image();
        let model = image.section(SectionTag::MODEL).ok().map(|_| file.model()).transpose()?;
        let costs = benchmark.map_or(&[][..], |benchmark| &benchmark.layers);
        let flow = model.map(|model| Flow::new(&image, &model, costs));
        Ok(Self { title, image, splits: stored::list(&image)?, flow, benchmark })
    }

    fn figures(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut figures = vec![(self.image.bytes().len(), "bytes of flash".to_owned())];
        if let Some(flow) = &self.flow {
            let macs: u64 = flow.layers().fold(0, |sum, layer| sum.saturating_add(layer.macs));
            figures.push((flow.arena_bytes, "bytes of arena".to_owned()));
            figures.push((flow.layers().count(), "layers".to_owned()));
            figures.push((macs as usize, "multiply-accumulates".to_owned()));
        }
        figures.extend(
            self.benchmark.map(|it| (it.cost.inference as usize, it.cost.unit.to_string())),
        );
        writeln!(f, "<ul class=figures>")?;
        for (number, what) in figures {
            writeln!(f, "<li><b>{}</b> {what}", count(number))?;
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
        if let Some(flow) = &self.flow {
            graph::write(f, flow, self.benchmark.map(|benchmark| benchmark.cost.unit))?;
            ram::write(f, flow)?;
            budgets::write(f, &schedule::stored::offers(&self.image), flow.arena_bytes)?;
            self.benchmark.map_or(Ok(()), |benchmark| time::write(f, flow, benchmark))?;
        }
        flash::write(f, &self.image, &self.splits, self.flow.as_ref())?;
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
    format!("<td class=n>{percent:.1}%<td class=bar><i style=\"width:{percent:.1}%\"></i>")
}
