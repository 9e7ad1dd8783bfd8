//! Every kernel of the family against a naive reference.

mod cases;
mod reference;

use std::collections::BTreeSet;

use tazzina::kernel::{self, KernelId};

use crate::board::Board;
use crate::compile::testing::{Random, image_as_is, run_in_steps};
use crate::device::Device;
use crate::engine::Engine;
use crate::image_file::ImageFile;
use crate::target::Core;
use cases::Case;

/// A float layer, then four int8 ones, and so on.
fn random_cases(seed: u32, count: usize) -> Vec<Case> {
    let mut random = Random::new(seed);
    let case =
        |index| if index % 5 == 0 { Case::float(&mut random) } else { Case::int8(&mut random) };
    (0..count).map(case).collect()
}

fn kernels(image: &ImageFile) -> Vec<KernelId> {
    image.model().unwrap().footprints().map(|layer| layer.kernel).collect()
}

fn family() -> BTreeSet<KernelId> {
    kernel::ALL.iter().map(|kernel| kernel.id()).filter(|id| id.0 < 24).collect()
}

#[test]
fn every_kernel_matches_the_reference_in_place_and_in_steps() {
    let mut seen = BTreeSet::new();
    for (index, case) in random_cases(1, 1500).chunks(1).enumerate() {
        let image = image_as_is(cases::graph(case), (index % 3 == 2).then_some(Core::CortexM55));
        let Case { op, input, expected, .. } = &case[0];
        let outputs = run_in_steps(&image, std::slice::from_ref(input), [1, usize::MAX][index % 2]);
        let kernel = kernels(&image)[0];
        assert!(outputs[0] == *expected, "case {index}: {kernel}, {op:?} on {}", input.shape());
        seen.insert(kernel);
    }
    assert_eq!(seen, family());
}

/// The cases side by side in one image, between guard bytes.
fn check_on(board: &str) {
    let cases = random_cases(2, 900);
    let (board, mut seen) = (Board::find(board).unwrap(), BTreeSet::new());
    for (index, cases) in cases.chunks(100).enumerate() {
        // Every core must read the packings of every other.
        let core = if index < 6 { Core::CortexM4 } else { Core::CortexM55 };
        let image = image_as_is(cases::graph(cases), Some(core));
        let inputs: Vec<_> = cases.iter().map(|case| case.input.clone()).collect();
        let outputs = Device::emulated(&board, &image).unwrap().infer(&inputs).unwrap();
        for ((case, output), kernel) in cases.iter().zip(outputs).zip(kernels(&image)) {
            let Case { op, input, expected, .. } = case;
            assert!(output == *expected, "{kernel}, {op:?} on {}", input.shape());
            seen.insert(kernel);
        }
    }
    assert_eq!(seen, family());
}

#[test]
fn every_kernel_matches_the_reference_on_a_cortex_m4() {
    check_on("mps2-an386");
}

#[test]
fn every_kernel_matches_the_reference_on_a_cortex_m3() {
    check_on("mps2-an385");
}

#[test]
fn every_kernel_matches_the_reference_on_a_cortex_m55() {
    check_on("mps3-an547");
}
