//! Every GEMM kernel against a naive reference.

mod cases;
mod int16;
mod reference;

use std::collections::BTreeSet;

use tazzina::image::SectionTag;
use tazzina::kernel::{self, KernelId};
use zerocopy::IntoBytes;

use crate::base::engine::Engine;
use crate::base::image_file::ImageFile;
use crate::compile::testing::{CORTEX_M0, Random, image_as_is, run_in_steps};
use crate::device::Device;
use crate::ir::Rounding;
use crate::target::Core;
use crate::target::board::Board;
use cases::Case;

/// A float layer, then four int8 ones that round twice and two that round to even, and so on.
fn random_cases(seed: u32, count: usize) -> Vec<Case> {
    let mut random = Random::new(seed);
    let case = |index| match index % 7 {
        0 => Case::float(&mut random),
        1..=4 => Case::int8(&mut random, Rounding::Double),
        _ => Case::int8(&mut random, Rounding::NearestEven),
    };
    (0..count).map(case).collect()
}

fn kernels(image: &ImageFile) -> Vec<KernelId> {
    image.model().unwrap().footprints().map(|layer| layer.kernel).collect()
}

/// The kernels that a float or int8 layer gets, if its weights are symmetric and its output has the
/// type of its input.
fn family() -> BTreeSet<KernelId> {
    let is_gemm = |name: String| {
        (name.contains("CONVOLUTION") || name.starts_with("INNER_PRODUCT"))
            && !["POOLED", "_TO_F32", "_ASYMMETRIC", "_I4", "_HYBRID", "_I16"]
                .iter()
                .any(|other| name.contains(other))
    };
    kernel::ALL.iter().map(|kernel| kernel.id()).filter(|id| is_gemm(id.to_string())).collect()
}

#[test]
fn every_kernel_matches_the_reference_in_place_and_in_steps() {
    let mut seen = BTreeSet::new();
    for (index, case) in random_cases(1, 2100).chunks(1).enumerate() {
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
    let cases = random_cases(2, 1200);
    let (board, mut seen) = (Board::find(board).unwrap(), BTreeSet::new());
    for (index, cases) in cases.chunks(100).enumerate() {
        // Every core must read the packings of every other.
        let core = if index < 8 { Core::CortexM4 } else { Core::CortexM55 };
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

/// The image with noise for the weights, biases and scales of every other layer.
fn with_lies(image: &ImageFile) -> ImageFile {
    let lengths: Vec<_> = image.model().unwrap().footprints().map(|it| it.data_bytes).collect();
    let mut sections: Vec<_> =
        image.image().sections().map(|(tag, bytes)| (tag, bytes.to_vec())).collect();
    let (_, model) = sections.iter_mut().find(|(tag, _)| *tag == SectionTag::MODEL).unwrap();
    let (mut start, mut random) = (model.len() - lengths.iter().sum::<usize>(), Random::new(3));
    for (index, length) in lengths.into_iter().enumerate() {
        if index % 2 == 1 {
            model[start..][..length].copy_from_slice(random.bytes(length).as_bytes());
        }
        start += length;
    }
    ImageFile::assemble(&sections).unwrap()
}

#[test]
fn on_device_layers_that_lie_about_their_shortcuts_spoil_only_their_own_outputs() {
    ["mps2-an386", "mps2-an385", CORTEX_M0].into_iter().for_each(lie_on);
}

fn lie_on(board: &str) {
    let (cases, board) = (random_cases(4, 100), Board::find(board).unwrap());
    let image = with_lies(&image_as_is(cases::graph(&cases), Some(board.core)));
    let inputs: Vec<_> = cases.iter().map(|case| case.input.clone()).collect();
    let on_the_board = Device::emulated(&board, &image).unwrap().infer(&inputs).unwrap();
    for outputs in [on_the_board, run_in_steps(&image, &inputs, usize::MAX)] {
        let right: Vec<_> =
            cases.iter().zip(outputs).map(|(case, output)| output == case.expected).collect();
        assert!(right.iter().step_by(2).all(|&right| right));
        assert!(right.iter().filter(|&&right| !right).count() > 30);
    }
}

#[test]
fn on_device_every_kernel_matches_the_reference_on_a_cortex_m4() {
    check_on("mps2-an386");
}

#[test]
fn on_device_every_kernel_matches_the_reference_on_a_cortex_m3() {
    check_on("mps2-an385");
}

#[test]
fn on_device_every_kernel_matches_the_reference_on_a_cortex_m55() {
    check_on("mps3-an547");
}

#[test]
fn on_device_every_kernel_matches_the_reference_on_a_cortex_m0() {
    check_on(CORTEX_M0);
}

/// Two pixels share a product there, so their halves must stay apart at every extreme.
#[test]
fn on_device_the_extreme_bytes_of_two_pixels_stay_apart() {
    let cases = [Case::extreme(&[-128, 127]), Case::extreme(&[-127, 127])];
    let inputs = cases.each_ref().map(|case| case.input.clone());
    for board in [CORTEX_M0, "mps2-an385"].map(|name| Board::find(name).unwrap()) {
        for core in [board.core, Core::CortexM4] {
            let image = image_as_is(cases::graph(&cases), Some(core));
            let is_unpaired = kernels(&image)[1] == kernel::CONVOLUTION_I8_UNPAIRED.id();
            assert_eq!(is_unpaired, core == board.core);
            let outputs = Device::emulated(&board, &image).unwrap().infer(&inputs).unwrap();
            assert!(outputs.iter().eq(cases.iter().map(|case| &case.expected)), "{}", board.name);
        }
    }
}
