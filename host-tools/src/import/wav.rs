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

/// What the decoder can tell apart.
const MOST_CHANNELS: u16 = 26;

/// A program that cannot go back to write the length puts at least this in its place.
const UNKNOWN_LENGTH: usize = 0x7FFF_0000;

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
    let mut bytes = files::read(path)?;
    settle_header(&mut bytes)?;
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

/// Gives a file that was written to a pipe its lengths, and hides its tags, which editors often get
/// wrong. It also checks the channels, by which the decoder multiplies before it does.
fn settle_header(file: &mut [u8]) -> Result<()> {
    let [b'R', b'I', b'F', b'F', a, b, c, d, _, _, _, _, chunks @ ..] = file else { return Ok(()) };
    // This stands for "up to the end of the file".
    [*a, *b, *c, *d] = u32::MAX.to_le_bytes();
    let mut chunks = chunks;
    while let Some((header, rest)) = chunks.split_first_chunk_mut::<8>() {
        let [name, length] = header.as_chunks_mut().0 else { break };
        let stated = u32::from_le_bytes(*length) as usize;
        match (&*name, &*rest) {
            (b"data", _) if stated >= UNKNOWN_LENGTH.max(rest.len()) => {
                *length = (rest.len() as u32).to_le_bytes();
                break;
            }
            (b"fmt ", &[_, _, low, high, ..]) => match u16::from_le_bytes([low, high]) {
                ..=MOST_CHANNELS => {}
                channels => refuse!("it has {channels} channels, and the limit is {MOST_CHANNELS}";
                    "save only those of the microphone"),
            },
            (b"LIST", _) => *name = *b"JUNK",
            _ => {}
        }
        chunks = rest.get_mut(stated.next_multiple_of(2)..).unwrap_or_default();
    }
    Ok(())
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

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    const SAMPLES: [i16; 5] = [0, 256, -32768, 32512, -1024];

    /// A file with malformed tags of odd length before its data.
    fn wav([format, channels, bits]: [u16; 3], rate: u32, data: &[u8]) -> Vec<u8> {
        let chunk = |name: &[u8], body: &[u8]| {
            [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
        };
        let frame = channels * bits / 8;
        let fields = [
            [format, channels].map(u16::to_le_bytes).concat(),
            [rate, rate * u32::from(frame)].map(u32::to_le_bytes).concat(),
            [frame, bits, 0].map(u16::to_le_bytes).concat(),
        ];
        let chunks =
            [chunk(b"fmt ", &fields.concat()), chunk(b"LIST", b"INFOodd"), chunk(b"data", data)];
        chunk(b"RIFF", &[&b"WAVE"[..], &chunks.concat()].concat())
    }

    fn read_bytes(bytes: &[u8]) -> Result<Vec<i16>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(file.path(), 16_000)
    }

    fn encoded(encode: impl Fn(i16) -> Vec<u8>) -> Vec<u8> {
        SAMPLES.into_iter().flat_map(encode).collect()
    }

    #[test]
    fn every_sample_type_gives_the_same_samples() {
        let real = |x: i16| f64::from(x) / 32768.0;
        for (form, data) in [
            ([1, 1, 8], encoded(|x| vec![(x >> 8) as u8 ^ 0x80])),
            ([1, 1, 16], encoded(|x| x.to_le_bytes().into())),
            ([1, 1, 24], encoded(|x| [&[0x20][..], &x.to_le_bytes()].concat())),
            ([1, 1, 32], encoded(|x| (i32::from(x) << 16).to_le_bytes().into())),
            ([3, 1, 32], encoded(|x| (real(x) as f32).to_le_bytes().into())),
            ([3, 1, 64], encoded(|x| real(x).to_le_bytes().into())),
            (
                [3, 2, 64],
                encoded(|x| [0.5, 1.5].map(|gain| (gain * real(x)).to_le_bytes()).concat()),
            ),
            ([1, 6, 16], encoded(|x| x.to_le_bytes().repeat(6))),
        ] {
            assert_eq!(read_bytes(&wav(form, 16_000, &data)).unwrap(), SAMPLES, "{form:?}");
        }
    }

    #[test]
    fn a_file_that_was_written_to_a_pipe_has_no_lengths() {
        let mut bytes = wav([1, 1, 16], 16_000, &encoded(|x| x.to_le_bytes().into()));
        let data = bytes.len() - size_of_val(&SAMPLES);
        for length in [u32::MAX, 0x8000_0000, 0x7FFF_F000] {
            bytes[4..8].copy_from_slice(&length.saturating_add(36).to_le_bytes());
            bytes[data - 4..data].copy_from_slice(&length.to_le_bytes());
            assert_eq!(read_bytes(&bytes).unwrap(), SAMPLES);
        }
    }

    #[test]
    fn resampling_keeps_a_tone_and_drops_what_would_alias() {
        let tone = |hertz: f64, seconds: f64| 10_000.0 * (TAU * hertz * seconds).sin();
        let sample =
            |at| tone(100.0, f64::from(at) / 44_100.0) + tone(11_000.0, f64::from(at) / 44_100.0);
        let data =
            Vec::from_iter((0..4410).flat_map(|at| (sample(at).round() as i16).to_le_bytes()));
        let samples = read_bytes(&wav([1, 1, 16], 44_100, &data)).unwrap();
        assert_eq!(samples.len(), 1600);
        for (at, &sample) in samples.iter().enumerate().take(1500).skip(100) {
            // The tone changes by up to 393 from one sample to the next.
            assert!((f64::from(sample) - tone(100.0, at as f64 / 16_000.0)).abs() < 393.0, "{at}");
        }
    }

    #[test]
    fn bad_files_are_refused_and_never_crash() {
        let good = wav([1, 1, 16], 16_000, &[7; 20]);
        for (bytes, words) in [
            (&b"ID3 and so on"[..], "cannot be read as a WAV"),
            (&good[..good.len() - 4], "ends before"),
            (&wav([1, 1, 16], 16_000, &[]), "no samples"),
            (&wav([1, 1, 16], 16, &[7; 20]), "too far from 16000"),
            (&wav([3, 1, 32], 16_000, &900_f32.to_le_bytes()), "from -1 to 1"),
        ] {
            let message = read_bytes(bytes).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
        for (at, byte) in (0..good.len() - 20).flat_map(|at| [0, 3, 0xff].map(|byte| (at, byte))) {
            let mut damaged = good.clone();
            damaged[at] = byte;
            assert!(!read_bytes(&damaged).is_ok_and(|samples| samples.is_empty()));
        }
    }
}
