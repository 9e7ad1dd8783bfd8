//! No answer depends on where the data was cut, or on how much a poll may do.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand_mt::Mt;
use tazzina::stream::{Answer, Poll};
use tazzina::{Image, Model, Stream, kernel};
use zerocopy::IntoBytes;

use super::{CAMERA, COLUMNS, with_cases};
use crate::support::{Sandbox, aligned};

/// What an application does in one turn of its main loop.
#[derive(Clone, Copy, Debug)]
struct Turn {
    offered: usize,
    work: usize,
}

const AT_ONCE: Turn = Turn { offered: usize::MAX, work: usize::MAX };

/// Each answer, with the bytes of its outputs.
fn listen(stream: &mut Stream, mut rest: &[u8], turns: &[Turn]) -> Vec<(Answer, Vec<u8>)> {
    let mut heard = Vec::new();
    for &Turn { offered, work } in turns.iter().cycle() {
        let poll = stream.poll(work).unwrap();
        if poll == Poll::NeedsInput && rest.is_empty() {
            break;
        }
        // A push must leave the outputs of an answer as they are.
        let taken = stream.push_bytes(&rest[..offered.min(rest.len())]).unwrap();
        assert!(taken > 0 || poll != Poll::NeedsInput, "it needs input, and takes none");
        rest = &rest[taken..];
        if let Poll::Answer(answer) = poll {
            let runner = stream.runner();
            let ports = 0..runner.model().outputs().count();
            let outputs = ports.flat_map(|port| runner.output_tensor(port).unwrap().bytes());
            heard.push((answer, outputs.copied().collect()));
        }
    }
    heard
}

/// Streams enough noise for six answers, after a reset that may come at any point of other data.
fn check(sandbox: &Sandbox, arguments: &str) {
    println!("{arguments}");
    sandbox.run(&format!("build {arguments} -o image.bin"));
    let flash = aligned(&sandbox.read("image.bin"));
    let image = Image::open(flash.as_bytes()).unwrap();
    let model = Model::open(&image, kernel::ALL).unwrap();
    let with_stream = |fill: u8, call: &dyn Fn(&mut Stream) -> _| {
        let mut arena = aligned(&vec![fill; model.arena_bytes()]);
        call(&mut Stream::open(&image, model.runner(arena.as_mut_bytes()).unwrap()).unwrap())
    };
    let data = {
        let mut arena = aligned(&vec![0; model.arena_bytes()]);
        let stream = Stream::open(&image, model.runner(arena.as_mut_bytes()).unwrap()).unwrap();
        let (info, mut random) = (stream.info(), Mt::new(1));
        let bytes = (info.first + 5 * info.every) * info.frame_elements * info.dtype.size();
        // As floats, these words lie between -2 and 2.
        let words = std::iter::repeat_with(|| random.next_u32() & !(1 << 30) | 0x3C00_0000);
        Vec::from_iter(words.flat_map(u32::to_le_bytes).take(bytes))
    };
    let expected = with_stream(0, &|stream| listen(stream, &data, &[AT_ONCE]));
    assert_eq!(expected.len(), 6);
    assert!(expected.iter().any(|(_, outputs)| *outputs != expected[0].1), "all answers agree");

    let amount = |most: usize| prop_oneof![1..4_usize, 1..most, Just(usize::MAX)];
    let turn =
        (amount(700), amount(5000)).prop_map(|(offered, work)| Turn { offered, work: work - 1 });
    let cases = (vec(turn, 1..12), 0..data.len(), 0..40_usize, any::<u8>());
    let config = Config { cases: 24, rng_seed: RngSeed::Fixed(1), ..Config::default() };
    let result = TestRunner::new(config).run(&cases, |(turns, skipped, polls, fill)| {
        let found = with_stream(fill, &|stream| {
            let mut other = &data[skipped..];
            for turn in turns.iter().cycle().take(polls) {
                other = &other[stream.push_bytes(other).unwrap()..];
                stream.poll(turn.work).unwrap();
            }
            stream.reset().unwrap();
            listen(stream, &data, &turns)
        });
        prop_assert_eq!(&found, &expected);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn sound_may_be_cut_anywhere() {
    for case in ["micro-odd-window", "log-mel-tensorflow", "mfcc-tensorflow"] {
        check(&Sandbox::with_files_of(&format!("tests/audio/cases/{case}")), "--prep prep.toml");
    }
    let sandbox = Sandbox::with_files_of("tests/embedding/listen");
    for flags in ["", "--ram min", "--every 3", "--every 40"] {
        check(&sandbox, &format!("words.tflite --prep prep.toml --labels labels.txt {flags}"));
    }
}

#[test]
fn a_series_may_be_cut_anywhere() {
    let sandbox = with_cases();
    sandbox
        .write("series.toml", format!("{COLUMNS}[trigger]\nthreshold = 0\naverage = 2\nquiet = 1"));
    for flags in ["--every 8", "--every 7", "--every 70", "--every 2 --ram min"] {
        check(&sandbox, &format!("series.tflite --prep series.toml {flags}"));
    }
    check(&sandbox, "series.onnx --prep series.toml --window 16 --every 3");
}

#[test]
fn a_cameras_frames_may_be_cut_anywhere() {
    let sandbox = with_cases();
    for table in [
        CAMERA,
        "[camera]\nwidth = 30\nheight = 70\nformat = 'rgb888'\nresize = 'nearest'",
        "[camera]\nwidth = 14\nheight = 9\nformat = 'yuyv'\nresize = 'bilinear'\nfit = 'pad'",
    ] {
        sandbox.write("camera.toml", table);
        for flags in ["", "--ram min"] {
            check(&sandbox, &format!("picture.onnx --prep camera.toml --scale 0.01 {flags}"));
        }
    }
}
