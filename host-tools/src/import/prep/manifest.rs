//! microWakeWord's manifests, as ESPHome publishes them.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Audio, Prep, Trigger};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;

const RATE: u32 = 16_000;
const SAMPLES_PER_MS: usize = RATE as usize / 1000;
const WINDOW_MS: usize = 30;

/// Version 1 does not give its step.
const FIRST_STEP_MS: u16 = 20;

/// What a manifest asks for. Its trigger's `quiet` depends on the model, and is not set.
pub struct Manifest {
    pub model: PathBuf,
    pub wake_word: String,
    pub prep: Prep,
}

#[derive(Deserialize)]
struct Published {
    version: u32,
    wake_word: String,
    model: PathBuf,
    micro: Micro,
}

#[derive(Deserialize)]
struct Micro {
    probability_cutoff: f64,
    #[serde(alias = "sliding_window_average_size")]
    sliding_window_size: NonZeroU16,
    feature_step_size: Option<u16>,
}

pub fn is_named(path: &Path) -> bool {
    files::has_suffix(path, ".json")
}

pub fn read(path: &Path) -> Result<Manifest> {
    parse(&files::read_text(path)?, path.parent().unwrap_or(path)).in_file(path)
}

fn parse(text: &str, folder: &Path) -> Result<Manifest> {
    let Published { version, wake_word, model, micro } =
        serde_json::from_str(text).map_err(|error| {
            error!("this is not a microWakeWord manifest: {error}")
                .help("give the .json file that is published with the wake word's .tflite")
        })?;
    let step = match (version, micro.feature_step_size) {
        (1, _) => FIRST_STEP_MS,
        (2, Some(step)) => step,
        (2, None) => refuse!("`micro` has no `feature_step_size`"; "add it, in milliseconds"),
        _ => refuse!(
            "the manifest has version {version}, and only 1 and 2 are known";
            "give its .tflite as the model, and its settings in a --prep file"
        ),
    };
    if !folder.join(&model).is_file() {
        refuse!("its model {model:?} is not there"; "save that file beside the manifest, and name it so");
    }
    let audio = Audio::micro(RATE, WINDOW_MS * SAMPLES_PER_MS, usize::from(step) * SAMPLES_PER_MS)?;
    let (threshold, average) = (micro.probability_cutoff, micro.sliding_window_size);
    let trigger = Trigger { threshold, average, quiet: 0, classes: None };
    let prep = Prep { audio: Some(audio), trigger: Some(trigger), ..Prep::default() };
    prep.check().map(|()| Manifest { model: folder.join(model), wake_word, prep })
}
