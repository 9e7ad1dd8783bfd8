//! State and steps through the `tazzina` crate.

use tazzina::dataset::{self, Split};
use tazzina::model::Progress;
use tazzina::{Image, Model, Runner, SelfTest, kernel};
use zerocopy::IntoBytes;

use super::{built, case};
use crate::support::{Case, read_npz};

/// Memory that holds anything but zeros.
fn used(bytes: usize) -> Vec<u64> {
    vec![0xA5A5_A5A5_A5A5_A5A5; bytes.div_ceil(8)]
}

fn image_of(case: &Case, flags: &str) -> Vec<u64> {
    built(case, flags);
    let bytes = case.sandbox.read("image.bin");
    let mut words = used(bytes.len());
    words.as_mut_bytes().copy_from_slice(&bytes);
    words
}

/// Does a run of an integer case in the shortest steps, and says whether it gives the oracle's bytes.
fn gives(case: &Case, runner: &mut Runner, run: usize) -> bool {
    let part = |file: &str, port: tazzina::model::Port| {
        let arrays = read_npz(&case.sandbox.path(file));
        let all = arrays.into_iter().find(|array| array.name == port.name).unwrap().bytes;
        all.chunks(port.range().len()).nth(run).unwrap().to_vec()
    };
    for (index, port) in runner.model().inputs().enumerate() {
        runner.input_bytes(index).unwrap().copy_from_slice(&part("input.npz", port));
    }
    while runner.step(1).unwrap() != Progress::Done {}
    let mut outputs = runner.model().outputs().enumerate();
    outputs
        .all(|(it, port)| runner.output_tensor(it).unwrap().bytes() == part("expected.npz", port))
}

#[test]
fn state_lasts_until_a_reset_or_an_abandoned_inference() {
    for case in ["lstm-sequence-kept", "variables-int8"].map(case) {
        let image = image_of(&case, "");
        let model = Model::open(&Image::open(image.as_bytes()).unwrap(), kernel::ALL).unwrap();
        let mut arena = used(model.arena_bytes());
        let runner = &mut model.runner(arena.as_mut_bytes()).unwrap();
        assert!((0..7).all(|run| gives(&case, runner, run)));
        assert!(!gives(&case, runner, 0));
        runner.reset();
        assert!(gives(&case, runner, 0) && gives(&case, runner, 1));
        assert_ne!(runner.step(1).unwrap(), Progress::Done);
        assert!(gives(&case, runner, 0));
    }
}

#[test]
fn two_models_share_all_but_their_state() {
    let cases = ["lstm-sequence-kept", "variables-int8"].map(case);
    let images = cases.each_ref().map(|case| image_of(case, ""));
    let open = |image| Model::open(&Image::open(image).unwrap(), kernel::ALL).unwrap();
    let models = images.each_ref().map(|image| open(image.as_bytes()));
    let mut states = models.map(|model| vec![0_u64; model.state_bytes() / 8]);
    let [first, second] = models.map(|model| model.arena_bytes() - model.state_bytes());
    let mut shared = used(first.max(second));
    for run in 0..7 {
        for ((case, model), state) in cases.iter().zip(&models).zip(&mut states) {
            let runner = model.runner_with_state([shared.as_mut_bytes()], state.as_mut_bytes());
            assert!(gives(case, &mut runner.unwrap(), run));
        }
    }
}

#[test]
fn a_self_test_and_a_prediction_each_start_afresh() {
    let case = case("lstm-sequence-kept");
    let words = image_of(&case, "--data input.npz");
    let image = Image::open(words.as_bytes()).unwrap();
    let model = Model::open(&image, kernel::ALL).unwrap();
    let mut arena = used(model.arena_bytes());
    let runner = &mut model.runner(arena.as_mut_bytes()).unwrap();
    assert!(gives(&case, runner, 0));
    assert!(SelfTest::open(&image).unwrap().passes(runner).unwrap());
    assert!(gives(&case, runner, 0));
    dataset::predict(runner, &mut Split::all(&image).next().unwrap().unwrap(), 0).unwrap();
    assert!(gives(&case, runner, 1));
}
