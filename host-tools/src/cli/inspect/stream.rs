//! What `inspect` says of an image's stream.

use serde::Serialize;
use serde_json::{Map, Value};
use tazzina::image::SectionTag;
use tazzina::stream::Info;
use tazzina::tensor::DType;

use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress::{count, printable};
use crate::base::stream::has_stream;
use crate::data::Sensor;

#[derive(Serialize)]
pub struct Report {
    #[serde(serialize_with = "super::by_name")]
    dtype: DType,
    frame_elements: usize,
    rate: Option<u32>,
    first: usize,
    every: usize,
    /// The prep file's tables, with all that the build settled.
    #[serde(flatten)]
    tables: Map<String, Value>,
}

impl Report {
    pub fn of(file: &ImageFile) -> Result<Option<Self>> {
        let image = file.image();
        let sensor = has_stream(&image).then(|| Sensor::of(&image, &file.model()?));
        let Some(sensor) = sensor.transpose()?.flatten() else { return Ok(None) };
        let Info { dtype, frame_elements, rate, first, every, .. } = sensor.info;
        let notes = serde_json::from_slice(image.section(SectionTag::STREAM_NOTES)?);
        let mut tables: Map<_, _> = notes.unwrap_or_default();
        tables.retain(|_, table| table.is_object());
        let keys = tables.values_mut().filter_map(Value::as_object_mut);
        keys.for_each(|keys| keys.retain(|_, value| !value.is_null()));
        Ok(Some(Self { dtype, frame_elements, rate, first, every, tables }))
    }

    pub fn print(&self) {
        let rate = self.rate.map(|rate| format!(", {} a second", count(rate as usize)));
        say!(
            "stream   frames of {} {}{}; it answers after {}, and then every {}",
            count(self.frame_elements),
            self.dtype,
            rate.unwrap_or_default(),
            count(self.first),
            count(self.every)
        );
        for (name, table) in &self.tables {
            let keys = table.as_object().into_iter().flatten();
            let keys = Vec::from_iter(keys.map(|(key, value)| format!("{key} = {value}")));
            say!("{}", printable(&format!("{name:8} {}", keys.join(", "))));
        }
    }
}
