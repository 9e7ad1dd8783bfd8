//! The prep file: what comes before and after a model. `docs/streams.md` lists its keys.

mod camera;
pub mod manifest;

use std::num::{NonZeroU16, NonZeroU32, NonZeroUsize};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use camera::{Camera, Filter, Fit, Order, largest_within};

use super::audio::Audio;
use crate::Result;
use crate::base::error::Context;
use crate::base::{files, settings};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prep {
    pub audio: Option<Audio>,
    pub window: Option<Window>,
    pub camera: Option<Camera>,
    pub trigger: Option<Trigger>,
}

/// How frames become the model's input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Window {
    pub frames: Option<NonZeroUsize>,
    pub every: Option<NonZeroUsize>,
    pub axis: Option<usize>,
    pub columns: Option<Vec<String>>,
    /// Frames in a second, where `[audio]` does not say.
    pub rate: Option<NonZeroU32>,
}

/// How answers become events.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    pub threshold: f64,
    #[serde(default = "one")]
    pub average: NonZeroU16,
    #[serde(default)]
    pub quiet: u32,
    pub classes: Option<Vec<Class>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a class's number from 0, or its name")]
pub enum Class {
    Number(u16),
    Name(String),
}

fn one() -> NonZeroU16 {
    NonZeroU16::MIN
}

impl Prep {
    pub fn read(path: &Path) -> Result<Self> {
        let prep = settings::parse::<Self>(&files::read_text(path)?);
        let prep = prep.help("docs/streams.md lists the tables and their keys").in_file(path)?;
        prep.check().in_file(path).map(|()| prep)
    }

    /// Refuses tables that do not go together.
    pub fn check(&self) -> Result<()> {
        match self {
            Self { audio: None, window: None, camera: None, trigger: None } => {
                refuse!("there is nothing to prepare"; "add [audio], [window], [camera] or [trigger]")
            }
            Self { camera: Some(_), audio: Some(_), .. } => {
                refuse!("a stream has one source, and there are [audio] and [camera]"; "keep one")
            }
            Self { camera: Some(_), window: Some(_), .. } => {
                refuse!("a camera gives an answer for each frame"; "leave out the window")
            }
            Self { camera: Some(camera), .. } => camera.check().at(|| "[camera]")?,
            Self { audio: Some(_), window: Some(window), .. }
                if window.columns.is_some() || window.rate.is_some() =>
            {
                refuse!(
                    "[window] has `columns` or `rate`, which are not for sound";
                    "leave them out; [audio] has the rate"
                )
            }
            _ => {}
        }
        if self.window.as_ref().and_then(|it| it.columns.as_ref()).is_some_and(Vec::is_empty) {
            refuse!("[window] lists no columns"; "name some, or leave the key out to take all");
        }
        match &self.trigger {
            Some(trigger) if !(trigger.threshold as f32).is_finite() => {
                refuse!("the trigger's threshold is {}", trigger.threshold; "give it a score")
            }
            Some(Trigger { classes: Some(classes), .. }) if classes.is_empty() => {
                refuse!("[trigger] lists no classes"; "name some, or leave the key out to take all")
            }
            _ => Ok(()),
        }
    }
}
