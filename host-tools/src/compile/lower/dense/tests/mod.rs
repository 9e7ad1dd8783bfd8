//! Every kernel of the family against a naive reference.

mod cases;
mod reference;

use std::collections::BTreeSet;

use tazzina::kernel::{self, KernelId};

use crate::compile::testing::{Random, image_as_is, run_in_steps};
use crate::image_file::ImageFile;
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
        let image = image_as_is(cases::graph(case), None);
        let Case { op, input, expected, .. } = &case[0];
        let outputs = run_in_steps(&image, std::slice::from_ref(input), [1, usize::MAX][index % 2]);
        let kernel = kernels(&image)[0];
        assert!(outputs[0] == *expected, "case {index}: {kernel}, {op:?} on {}", input.shape());
        seen.insert(kernel);
    }
    assert_eq!(seen, family());
}
