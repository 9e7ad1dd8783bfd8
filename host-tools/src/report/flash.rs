//! The flash map: the image's sections, and the weights of each layer.

use std::fmt::{self, Formatter};
use std::ops::Range;

use tazzina::Image;
use tazzina::image::{Directory, SectionTag};

use super::chart::Chart;
use super::flow::{COLOURS, Flow};
use super::{Text, share};
use crate::base::progress::count;
use crate::data::stored::SplitInfo;

pub fn write(
    f: &mut Formatter<'_>,
    image: &Image,
    splits: &[SplitInfo],
    flow: Option<&Flow>,
) -> fmt::Result {
    let weights = flow.map_or(0, |flow| flow.layers().map(|layer| layer.data_bytes).sum());
    let (parts, total) = (parts(image, splits, weights), image.bytes().len());
    let coloured = || parts.iter().zip((0..=COLOURS).cycle());
    writeln!(f, "<h2>Flash map</h2>\n<div class=map>")?;
    for ((name, range), colour) in coloured() {
        let (name, bytes) = (Text(name), range.len());
        writeln!(f, "<i class=c{colour} style=\"flex:{bytes}\" title=\"{name}\"></i>")?;
    }
    writeln!(
        f,
        "</div>\n<div class=scroll><table>\n\
         <tr><th>part<th class=n>offset<th class=n>bytes<th class=n>share<th>"
    )?;
    for ((name, range), colour) in coloured() {
        writeln!(
            f,
            "<tr><td><i class=\"swatch c{colour}\"></i>{}<td class=n>{:#x}<td class=n>{}{}",
            Text(name),
            range.start,
            count(range.len()),
            share(range.len(), total)
        )?;
    }
    writeln!(f, "</table></div>")?;
    let Some(flow) = flow.filter(|_| weights > 0) else { return Ok(()) };
    writeln!(f, "<h3>Weight bytes by layer</h3>")?;
    Chart::bars(f, flow, "bytes", |step| step.data_bytes)
}

/// What lies where, but for padding. The layers' `weights` bytes end the model's section.
fn parts(image: &Image, splits: &[SplitInfo], weights: usize) -> Vec<(String, Range<usize>)> {
    let directory = Directory::parse(image.bytes()).expect("the image is open");
    let first = directory.sections().next().map_or(image.bytes().len(), |(_, range)| range.start);
    let (mut parts, mut splits) =
        (vec![("header and directory".to_owned(), 0..first)], splits.iter());
    for (tag, Range { start, end }) in directory.sections() {
        if tag == SectionTag::MODEL {
            let middle = end.saturating_sub(weights).max(start);
            parts.push(("model: descriptors and constants".to_owned(), start..middle));
            parts.push(("model: weights".to_owned(), middle..end));
        } else if let Some(split) = (tag == SectionTag::SPLIT).then(|| splits.next()).flatten() {
            let SplitInfo { name, examples, dtype, shape, .. } = split;
            let name = format!("{tag} {name}: {} examples of {dtype} {shape}", count(*examples));
            parts.push((name, start..end));
        } else {
            parts.push((tag.to_string(), start..end));
        }
    }
    parts.retain(|(_, range)| !range.is_empty());
    parts
}
