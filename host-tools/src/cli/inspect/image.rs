//! What `inspect` says of an image.

use serde::Serialize;
use tazzina::dict::DictView;
use tazzina::image::{FORMAT_VERSION, SectionTag};
use tazzina::model::Classes;
use tazzina::slots::Status;
use tazzina::tensor::{DType, Shape};

use super::{model, stream, tensors};
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::cli::output;
use crate::data::stored::{self, SplitInfo};
use crate::device::deploy::status::Summary;

#[derive(Serialize)]
pub struct Report {
    format_version: u32,
    image_bytes: usize,
    #[serde(flatten)]
    summary: Summary,
    sections: Vec<Section>,
    #[serde(flatten)]
    model: Option<model::Report>,
    stream: Option<stream::Report>,
    classes: Vec<String>,
    #[serde(flatten)]
    tensors: Option<tensors::Report>,
    splits: Vec<Split>,
}

#[derive(Serialize)]
struct Split {
    name: String,
    input: String,
    examples: usize,
    #[serde(serialize_with = "super::by_name")]
    dtype: DType,
    shape: Shape,
    labelled: bool,
    bytes: usize,
}

#[derive(Serialize)]
struct Section {
    tag: u16,
    name: String,
    bytes: usize,
}

impl Report {
    pub fn of(file: &ImageFile) -> Result<Self> {
        let image = file.image();
        let has = |tag| image.section(tag).is_ok();
        let section = |(tag, bytes): (SectionTag, &[u8])| Section {
            tag: tag.0,
            name: tag.to_string(),
            bytes: bytes.len(),
        };
        let dictionary = has(SectionTag::TENSORS).then(|| DictView::open(&image)).transpose()?;
        Ok(Self {
            format_version: FORMAT_VERSION,
            image_bytes: image.bytes().len(),
            summary: Status::of(&image).into(),
            sections: image.sections().map(section).collect(),
            model: has(SectionTag::MODEL).then(|| model::Report::packed(file)).transpose()?,
            stream: stream::Report::of(file)?,
            classes: Classes::open(&image)?.iter().map(str::to_owned).collect(),
            tensors: dictionary.map(|dictionary| tensors::Report::of(dictionary.iter())),
            splits: stored::list(&image)?.into_iter().map(Split::of).collect(),
        })
    }

    pub fn print(&self) {
        let sections = self
            .sections
            .iter()
            .map(|section| format!("{} {}", section.name, count(section.bytes)));
        let sections = sections.collect::<Vec<_>>().join(", ");
        say!(
            "image of format {}, {} bytes: {sections}",
            self.format_version,
            count(self.image_bytes)
        );
        say!("{}", self.summary);
        if let Some(model) = &self.model {
            say!("");
            model.print();
        }
        if let Some(stream) = &self.stream {
            say!("");
            stream.print();
        }
        if !self.classes.is_empty() {
            say!("\nclasses  {}", printable(&self.classes.join(", ")));
        }
        if let Some(tensors) = &self.tensors {
            say!("");
            tensors.print();
        }
        if !self.splits.is_empty() {
            say!("");
            output::table(
                &["split", "input", ">examples", "type", "shape", "labels", ">bytes"],
                self.splits.iter().map(Split::cells),
            );
        }
    }
}

impl Split {
    fn of(
        SplitInfo { name, input, examples, dtype, shape, labelled, bytes, .. }: SplitInfo,
    ) -> Self {
        Self { name, input, examples, dtype, shape, labelled, bytes }
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.input.clone(),
            count(self.examples).to_string(),
            self.dtype.to_string(),
            self.shape.to_string(),
            if self.labelled { "yes" } else { "no" }.to_owned(),
            count(self.bytes).to_string(),
        ]
    }
}
