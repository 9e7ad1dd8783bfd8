//! Recordings as pictures: a spectrogram of sound, and a trace for each channel of a series.

use std::f32::consts::{PI, TAU};
use std::path::Path;

use image::{Rgb, RgbImage};

use crate::Result;
use crate::import::csv::{self, Columns};
use crate::import::wav;

const WIDTH: usize = 128;
const HEIGHT: usize = 96;
/// How far below a spectrogram's loudest point it is black.
const RANGE_DB: f32 = 70.0;
/// White is never quieter than this, 24 dB below a full-scale tone, so that a quiet room stays dark.
const LEAST_TOP_DB: f32 = 54.0;
/// From quiet to loud, with rising brightness.
const HEAT: [[f32; 3]; 5] =
    [[0., 0., 10.], [70., 20., 110.], [190., 55., 90.], [250., 145., 40.], [255., 250., 190.]];
const INKS: [[u8; 3]; 6] =
    [[0, 80, 170], [190, 60, 0], [0, 120, 60], [130, 30, 140], [0, 110, 120], [90, 70, 20]];
/// With more channels than this, a series is drawn as a map of its values.
const MOST_TRACES: usize = 12;

/// The picture of a WAV or CSV file.
pub fn file(path: &Path) -> Result<Option<RgbImage>> {
    Ok(if wav::is_named(path) {
        let (samples, rate) = wav::read_as_recorded(path)?;
        Some(spectrogram(&Vec::from_iter(samples.into_iter().map(f32::from)), rate))
    } else if csv::is_named(path) {
        let table = csv::read(path, &Columns::All)?;
        Some(series(&table.values, table.names.len()))
    } else {
        None
    })
}

/// Time runs to the right, and pitch upwards on the mel scale.
pub fn spectrogram(samples: &[f32], rate: u32) -> RgbImage {
    let (corner, nyquist) = (700.0 / rate as f32, 0.5);
    let frequency =
        |band: usize| corner * ((1.0 + nyquist / corner).powf(band as f32 / HEIGHT as f32) - 1.0);
    let moments: Vec<_> = (0..WIDTH).map(|x| loudest(samples, x)).collect();
    let mut decibels = Vec::new();
    for band in (0..HEIGHT).rev() {
        // A wave under a Hann window that is just short enough to reach the bands beside it.
        let (centre, spacing) = (frequency(band + 1), frequency(band + 1) - frequency(band));
        let length = ((2.0 / spacing) as usize).min(rate as usize / 32).clamp(4, 4096);
        let wavelet = Vec::from_iter((0..length).map(|at| {
            let taper = (PI * at as f32 / length as f32).sin().powi(2) / length as f32;
            let (sin, cos) = (TAU * centre * at as f32).sin_cos();
            [taper * cos, taper * sin]
        }));
        decibels.extend(moments.iter().map(|moment| {
            let start = moment.saturating_sub(length / 2).min(samples.len().saturating_sub(length));
            let products = samples[start..].iter().zip(&wavelet);
            let [re, im] =
                products.fold([0.0; 2], |[re, im], (x, [cos, sin])| [re + x * cos, im + x * sin]);
            10.0 * (re * re + im * im + 1e-6).log10()
        }));
    }
    let top = decibels.iter().fold(LEAST_TOP_DB, |top, &level| level.max(top));
    heat_map(|x, y| 1.0 + (decibels[y * WIDTH + x] - top) / RANGE_DB)
}

/// Each channel in a lane of its own, from its least value to its greatest.
pub fn series(values: &[f32], channels: usize) -> RgbImage {
    let frames = values.len() / channels;
    let extremes = |values: &mut dyn Iterator<Item = f32>| {
        values.fold([f32::INFINITY, f32::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
    };
    let share =
        |x: f32, [low, high]: [f32; 2]| if high > low { (x - low) / (high - low) } else { 0.5 };
    if channels > MOST_TRACES {
        let range = extremes(&mut values.iter().copied());
        let value =
            |x, y| values[x * frames / WIDTH * channels + (HEIGHT - 1 - y) * channels / HEIGHT];
        return heat_map(|x, y| share(value(x, y), range));
    }
    let (mut picture, lane) =
        (RgbImage::from_pixel(WIDTH as u32, HEIGHT as u32, Rgb([255; 3])), HEIGHT / channels);
    for (channel, ink) in (0..channels).zip(INKS.iter().cycle()) {
        let value = |frame: usize| values[frame.min(frames - 1) * channels + channel];
        let range = extremes(&mut (0..frames).map(value));
        let time = |x: usize| (x * (frames - 1)) as f64 / WIDTH as f64;
        let between = |time: f64| {
            let (before, after) = (value(time as usize), value(time as usize + 1));
            before + (after - before) * time.fract() as f32
        };
        for x in 0..WIDTH {
            // A column covers all that happens in its time, so that no spike is lost.
            let (start, end) = (time(x), time(x + 1));
            let within = (start.ceil() as usize..=end as usize).map(value);
            let [low, high] = extremes(&mut within.chain([start, end].map(between)));
            let y = |value| {
                channel * lane
                    + 1
                    + ((1.0 - share(value, range)) * (lane - 3) as f32).round() as usize
            };
            for y in y(high)..=y(low).min(HEIGHT - 1) {
                picture.put_pixel(x as u32, y as u32, Rgb(*ink));
            }
        }
    }
    picture
}

/// The loudest sample of a column's time, so that a short sound in a long recording shows.
fn loudest(samples: &[f32], column: usize) -> usize {
    let [start, end] = [column, column + 1].map(|column| column * samples.len() / WIDTH);
    (start..end).max_by(|&a, &b| samples[a].abs().total_cmp(&samples[b].abs())).unwrap_or(start)
}

/// The picture of levels from 0 to 1.
fn heat_map(level: impl Fn(usize, usize) -> f32) -> RgbImage {
    RgbImage::from_fn(WIDTH as u32, HEIGHT as u32, |x, y| {
        let at = level(x as usize, y as usize).clamp(0.0, 0.999) * (HEAT.len() - 1) as f32;
        let (low, high) = (HEAT[at as usize], HEAT[at as usize + 1]);
        Rgb([0, 1, 2].map(|colour| (low[colour] + (high[colour] - low[colour]) * at.fract()) as u8))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_is_brightest_at_its_mel_and_in_its_time() {
        // 1 kHz is 1000 mel, and 8 kHz 2840.
        let tone =
            |at: usize| if at < 8000 { 0.0 } else { 9000.0 * (TAU * at as f32 / 16.0).sin() };
        let picture = spectrogram(&Vec::from_iter((0..16_000).map(tone)), 16_000);
        let brightness = |x, y| picture.get_pixel(x, y).0.map(u32::from).iter().sum::<u32>();
        assert_eq!(
            (0..96).max_by_key(|&y| brightness(100, y)),
            Some(96 - (96 * 1000_u32).div_ceil(2840))
        );
        assert!((0..96).all(|y| brightness(30, y) <= 10));
    }

    #[test]
    fn a_trace_keeps_a_spike_in_its_own_lane() {
        let mut values = vec![0.0; 2 * 12_800];
        values[2 * 6450 + 1] = 1.0;
        let picture = series(&values, 2);
        let inked =
            |x| (0..96).filter(|&y| picture.get_pixel(x, y).0 == INKS[1]).collect::<Vec<_>>();
        assert_eq!((inked(10), inked(64)), (vec![94], (49..=94).collect()));
    }
}
