//! The `[audio]` table of a prep file, and the operators that compute its features.

mod mel;
mod micro;

use serde::{Deserialize, Serialize};
use tazzina::format::signal::{MAX_FFT, is_fft_length};
use tazzina::op::{Clamp, Framing, Scaling};

use self::mel::{Like, Logarithm, Mel, Taper};
use crate::ir::{Graph, ValueId};
use crate::{Error, Result};

const MOST_BANDS: usize = 512;
const HIGHEST_RATE: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Features {
    #[default]
    Micro,
    LogMel,
    Mfcc,
}

/// The table as it is written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    features: Features,
    rate: u32,
    window: usize,
    hop: usize,
    bands: Option<usize>,
    low_hz: Option<f64>,
    high_hz: Option<f64>,
    scale: Option<f64>,
    offset: Option<f64>,
    clip: Option<[f64; 2]>,

    like: Option<Like>,
    preemphasis: Option<f64>,
    taper: Option<Taper>,
    periodic: Option<bool>,
    fft: Option<usize>,
    power: Option<f64>,
    log: Option<Logarithm>,
    epsilon: Option<f64>,
    coefficients: Option<usize>,
}

/// Checked settings of audio features. It is serialised as its table, with the defaults filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Keys", into = "Keys")]
pub struct Audio {
    keys: Keys,
    framing: Framing,
    /// The outer edges of the mel filters.
    hertz: [f64; 2],
    scaling: Scaling,
    /// `None` for `micro`.
    mel: Option<Mel>,
}

impl Audio {
    /// TFLite Micro's front end with its defaults.
    pub fn micro(rate: u32, window: usize, hop: usize) -> Result<Self> {
        Keys { rate, window, hop, ..Keys::default() }.try_into()
    }

    pub fn rate(&self) -> u32 {
        self.keys.rate
    }

    pub fn hop(&self) -> usize {
        self.framing.hop
    }

    /// The features in a frame.
    pub fn width(&self) -> usize {
        self.keys.coefficients.unwrap_or(self.framing.bands)
    }

    /// The samples that a frame covers.
    pub fn frame(&self) -> usize {
        self.framing.frame
    }

    /// How many samples before a frame it also reads. Before a stream's first sample they are 0.
    pub fn lookback(&self) -> usize {
        self.mel.is_some_and(|mel| mel.preemphasis != 0.0).into()
    }

    /// The samples that this many frames in a row read.
    pub fn span(&self, frames: usize) -> usize {
        self.lookback() + self.frame() + frames.saturating_sub(1) * self.hop()
    }

    /// Appends the nodes that turn the [`span`](Self::span) of some frames, in plain `i16`, into
    /// `f32` features `[frames, width]`.
    ///
    /// `micro` keeps an estimate of the noise as state, so it must see each frame once and in order.
    /// The first `skipped` frames after a reset are padding, and leave that estimate alone.
    pub fn features(&self, graph: &mut Graph, samples: ValueId, skipped: usize) -> Result<ValueId> {
        match &self.mel {
            Some(mel) => mel.features(self, graph, samples),
            None => micro::features(self, graph, samples, skipped),
        }
    }
}

impl From<Audio> for Keys {
    fn from(audio: Audio) -> Self {
        audio.keys
    }
}

impl TryFrom<Keys> for Audio {
    type Error = Error;

    fn try_from(mut keys: Keys) -> Result<Self> {
        let Keys { features, rate, window, hop, .. } = keys;
        let is_micro = features == Features::Micro;
        if !(1..=HIGHEST_RATE).contains(&rate) {
            refuse!("rate is {rate}, and must be from 1 to {HIGHEST_RATE}"; "give it in Hz, such as 16000");
        }
        for (key, samples, least) in [("window", window, 2), ("hop", hop, 1)] {
            if !(least..=MAX_FFT).contains(&samples) {
                refuse!("{key} is {samples}, and must be from {least} to {MAX_FFT}";
                    "give it in samples: 10 ms at {rate} Hz are {}", rate / 100);
            }
        }
        let bands = *keys.bands.get_or_insert(40);
        if !(1..=MOST_BANDS).contains(&bands) {
            refuse!("bands is {bands}, and must be from 1 to {MOST_BANDS}");
        }
        let nyquist = f64::from(rate) / 2.0;
        let low = *keys.low_hz.get_or_insert(if is_micro { 125.0 } else { 0.0 });
        let high = *keys.high_hz.get_or_insert(if is_micro { 7500.0 } else { nyquist });
        if !(0.0 <= low && low < high && high <= nyquist) {
            refuse!("the filters run from low_hz = {low} to high_hz = {high}, and must rise within 0 to {nyquist}, which is half the rate";
                "set low_hz and high_hz as in training");
        }
        let scale =
            finite("scale", *keys.scale.get_or_insert(if is_micro { 0.039_062_5 } else { 1.0 }))?;
        let offset = finite("offset", *keys.offset.get_or_insert(0.0))?;
        let clip = match keys.clip {
            None => Clamp::NONE,
            Some([min, max]) if min <= max => Clamp { min: min as f32, max: max as f32 },
            Some(clip) => refuse!("clip is {clip:?}, and must be [low, high]"),
        };
        let mel =
            if is_micro { keys.expect_micro().map(|()| None) } else { keys.mel(bands).map(Some) }?;
        let fft = keys.fft.unwrap_or(window.next_power_of_two());
        let frame = if keys.like == Some(Like::Librosa) { fft } else { window };
        let framing = Framing { frame, hop, fft, bands };
        let audio = Self {
            keys,
            framing,
            hertz: [low, high],
            scaling: Scaling { scale, offset, clip },
            mel,
        };
        if is_micro {
            micro::filters(&audio)?;
        }
        Ok(audio)
    }
}

impl Keys {
    fn expect_micro(&self) -> Result<()> {
        let float_keys = [
            ("like", self.like.is_some()),
            ("preemphasis", self.preemphasis.is_some()),
            ("taper", self.taper.is_some()),
            ("periodic", self.periodic.is_some()),
            ("fft", self.fft.is_some()),
            ("power", self.power.is_some()),
            ("log", self.log.is_some()),
            ("epsilon", self.epsilon.is_some()),
            ("coefficients", self.coefficients.is_some()),
        ];
        match float_keys.iter().find(|(_, is_given)| *is_given) {
            Some((key, _)) => refuse!("\"micro\" features take no key {key:?}";
                "remove it, or use features = \"log-mel\" or \"mfcc\""),
            None => Ok(()),
        }
    }

    /// Checks the keys of `log-mel` and `mfcc`, and fills in their defaults.
    fn mel(&mut self, bands: usize) -> Result<Mel> {
        let fft = *self.fft.get_or_insert(self.window.next_power_of_two());
        if fft < self.window || !is_fft_length(fft) {
            let next = (fft.clamp(self.window, MAX_FFT)..).find(|&length| is_fft_length(length));
            refuse!("fft is {fft}, and must be an even number from window to {MAX_FFT} with no prime factor above 5";
                "train and build with one such as {}", next.unwrap_or(MAX_FFT));
        }
        match self.features {
            Features::Mfcc => {
                let coefficients = *self.coefficients.get_or_insert(13);
                if !(1..=bands).contains(&coefficients) {
                    refuse!(
                        "coefficients is {coefficients}, and must be from 1 to bands, which is {bands}"
                    );
                }
            }
            _ if self.coefficients.is_some() => refuse!(
                "\"log-mel\" features take no key \"coefficients\"";
                "remove it, or use features = \"mfcc\""
            ),
            _ => {}
        }
        let takes_root = match *self.power.get_or_insert(2.0) {
            1.0 => true,
            2.0 => false,
            power => {
                refuse!("power is {power}, and must be 1 for magnitudes or 2 for their squares")
            }
        };
        let epsilon = finite("epsilon", *self.epsilon.get_or_insert(1e-6))?;
        if epsilon < f32::MIN_POSITIVE {
            refuse!(
                "epsilon must be at least {:e}, or silence would have no logarithm",
                f32::MIN_POSITIVE
            );
        }
        Ok(Mel {
            like: *self.like.get_or_insert_default(),
            preemphasis: finite("preemphasis", *self.preemphasis.get_or_insert(0.0))?,
            taper: *self.taper.get_or_insert_default(),
            periodic: *self.periodic.get_or_insert(true),
            log: *self.log.get_or_insert_default(),
            takes_root,
            epsilon,
        })
    }
}

fn finite(key: &str, number: f64) -> Result<f32> {
    let single = Some(number as f32).filter(|single| single.is_finite());
    single.ok_or_else(|| error!("{key} is {number:e}, and must be a finite 32-bit float"))
}
