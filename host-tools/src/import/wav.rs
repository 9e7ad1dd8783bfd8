//! WAV files of any common sample type and channel count, as mono 16-bit samples.

use std::collections::BTreeSet;
use std::io::{Cursor, ErrorKind};
use std::path::Path;
use std::sync::Mutex;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters};
use symphonia::core::errors::Error as Undecodable;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::formats::WavReader;

use crate::Result;
use crate::base::error::Context;
use crate::base::{files, memory};

/// No recording has a rate further than this factor from a model's.
const MOST_RESAMPLING: u32 = 256;

/// Whether the file's name is that of a WAV file.
pub fn is_named(path: &Path) -> bool {
    files::has_suffix(path, ".wav")
}

/// The mean of the channels, at `rate`.
pub fn read(path: &Path, rate: u32) -> Result<Vec<i16>> {
    let (mono, own_rate) = decode(path).in_file(path)?;
    if own_rate == rate {
        return Ok(to_16_bits(&mono));
    }
    let resampled = resample(&mono, own_rate, rate).in_file(path)?;
    // A folder may have thousands of such files.
    static NOTED: Mutex<BTreeSet<[u32; 2]>> = Mutex::new(BTreeSet::new());
    if NOTED.lock().is_ok_and(|mut noted| noted.insert([own_rate, rate])) {
        let name = path.display();
        log::warn!("{name} is at {own_rate} Hz: it and any like it are resampled to {rate} Hz");
    }
    Ok(to_16_bits(&resampled))
}

/// The mean of the channels, and the file's own rate.
pub fn read_as_recorded(path: &Path) -> Result<(Vec<i16>, u32)> {
    decode(path).map(|(mono, rate)| (to_16_bits(&mono), rate)).in_file(path)
}

fn to_16_bits(samples: &[f64]) -> Vec<i16> {
    samples.iter().map(|sample| (sample * 32768.0).round_ties_even() as i16).collect()
}

/// The mean of the channels from -1 to 1, and the rate.
fn decode(path: &Path) -> Result<(Vec<f64>, u32)> {
    let bytes = files::read(path)?;
    let file_bytes = bytes.len();
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let mut reader = WavReader::try_new(stream, Default::default()).map_err(explain)?;
    let track = reader.tracks().first().cloned();
    let format = track.as_ref().and_then(|track| track.codec_params.as_ref()?.audio());
    let Some((format, rate @ 1..)) = format.and_then(|format| Some((format, format.sample_rate?)))
    else {
        refuse!("it gives no sample rate"; "{CONVERT}");
    };
    let codecs = symphonia::default::get_codecs();
    let mut decoder = codecs.make_audio_decoder(format, &Default::default()).map_err(explain)?;

    let frame_bytes =
        format.bits_per_coded_sample.or(format.bits_per_sample).unwrap_or(8).div_ceil(8);
    memory::expect_room(file_bytes / frame_bytes.max(1) as usize * size_of::<f64>())?;
    let (mut mono, mut interleaved) = (Vec::new(), Vec::<f64>::new());
    while let Some(packet) = reader.next_packet().map_err(explain)? {
        let frames = decoder.decode(&packet).map_err(explain)?;
        let channels = frames.spec().channels().count().max(1);
        frames.copy_to_vec_interleaved(&mut interleaved);
        let sums = interleaved.chunks_exact(channels).map(|frame| frame.iter().sum::<f64>());
        mono.extend(sums.map(|sum| sum / channels as f64));
    }
    if mono.is_empty() {
        refuse!("it holds no samples"; "record or copy it again");
    }
    // Floats may overshoot a little, and are then clipped.
    if let Some(at) = mono.iter().position(|sample| !(-8.0..=8.0).contains(sample)) {
        refuse!("sample {at} is {}, and float samples run from -1 to 1", mono[at];
            "divide them by their full scale, such as 32768, or save them as 16-bit integers");
    }
    Ok((mono, rate))
}

const CONVERT: &str = "convert it to PCM, as with `ffmpeg -i FILE -c:a pcm_s16le NEW.wav`";

fn explain(error: Undecodable) -> crate::Error {
    match error {
        Undecodable::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            error!("the file ends before its header says that it does")
                .help(format!("copy it again, or {CONVERT}"))
        }
        _ => error!("this cannot be read as a WAV file ({error})").help(CONVERT),
    }
}

fn resample(samples: &[f64], from: u32, to: u32) -> Result<Vec<f64>> {
    if from.max(to) / from.min(to).max(1) > MOST_RESAMPLING {
        refuse!("its rate of {from} Hz is too far from {to} Hz to resample";
            "check the file, and `rate` in the prep file");
    }
    let ratio = f64::from(to) / f64::from(from);
    memory::expect_room((samples.len() as f64 * ratio) as usize * size_of::<f64>())?;
    let sinc = SincInterpolationParameters::default();
    let run = || -> Result<_, Box<dyn std::error::Error>> {
        let mut resampler = Async::new_sinc(ratio, 1.0, &sinc, 1024, 1, FixedAsync::Input)?;
        let input = InterleavedSlice::new(samples, 1, samples.len())?;
        Ok(resampler.process_all(&input, samples.len(), None)?.take_data())
    };
    run().map_err(|error| error!("it cannot be resampled from {from} to {to} Hz: {error}"))
}
