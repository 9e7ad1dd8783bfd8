//! Pooling, depthwise, Add, Mul and Mean against naive loops, on the host and on each kind of core.
//!
//! They share images, so that each board starts few times.

mod cases;

use std::collections::BTreeSet;

use tazzina::kernel;

use crate::base::engine::Engine;
use crate::base::tensor::Tensor;
use crate::compile::testing::{CORTEX_M0, image_as_is, run_in_steps};
use crate::device::Device;
use crate::ir::Rounding;
use crate::target::Core;
use crate::target::board::Board;
use cases::{Cases, MAKERS};

/// So many seeds, each with both roundings.
fn seeds(count: u32) -> impl Iterator<Item = (u32, Rounding)> {
    (0..count).flat_map(|seed| [(seed, Rounding::Double), (seed, Rounding::NearestEven)])
}

fn expect_right(cases: &Cases, outputs: &[Tensor], place: &str) {
    for ((node, found), expected) in cases.graph.nodes.iter().zip(outputs).zip(&cases.expected) {
        let same = match (found.values::<f32>(), expected.values::<f32>()) {
            (Ok(found), Ok(expected)) => {
                found.iter().zip(expected).all(|(a, b)| a == b || a.is_nan() && b.is_nan())
            }
            _ => found == expected,
        };
        assert!(
            same,
            "{place}: {:?}, {:?} on {}",
            node.rounding, node.op, cases.graph[node.inputs[0]].shape
        );
    }
}

/// A layer alone lets its output overlap its input as far as it may.
#[test]
fn every_kernel_is_right_in_place_and_in_steps() {
    let mut seen = BTreeSet::new();
    for (maker, count) in MAKERS.into_iter().zip([40, 100, 40, 150, 30, 20, 30]) {
        for (seed, rounding) in seeds(count) {
            let cases = Cases::new(seed, rounding, [maker]);
            let core = [Core::CortexM55, Core::CortexM4][seed as usize % 2];
            let image = image_as_is(cases.graph.clone(), Some(core));
            let work = [1, 3000, usize::MAX][seed as usize % 3];
            let outputs = run_in_steps(&image, &cases.inputs, work);
            expect_right(&cases, &outputs, &format!("seed {seed}"));
            seen.extend(image.model().unwrap().footprints().map(|layer| layer.kernel));
        }
    }
    let is_covered = |name: String| {
        ["POOLING_F32", "POOLING_I8", "DEPTHWISE", "DIRECT", "ADD", "MEAN"]
            .iter()
            .any(|it| name.starts_with(it))
            && !["_ASYMMETRIC", "_I4", "_HYBRID", "_I16"].iter().any(|other| name.ends_with(other))
    };
    let mut family =
        kernel::ALL.iter().map(|each| each.id()).filter(|id| is_covered(id.to_string()));
    assert_eq!(family.find(|id| !seen.contains(id)), None);
}

/// Runs layers on a board, packed for its own core and then for another.
fn check_on(board: &str, images: u32, other: Core) {
    let board = Board::find(board).unwrap();
    for (seed, rounding) in seeds(images) {
        let cases = Cases::new(
            seed,
            rounding,
            [0, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3, 4, 5, 6].map(|kind| MAKERS[kind]),
        );
        let image =
            image_as_is(cases.graph.clone(), Some(if seed == 0 { other } else { board.core }));
        let outputs = Device::emulated(&board, &image).unwrap().infer(&cases.inputs).unwrap();
        expect_right(&cases, &outputs, &format!("{}, seed {seed}", board.name));
    }
}

#[test]
fn on_device_every_kernel_is_right_on_a_cortex_m0() {
    check_on(CORTEX_M0, 10, Core::CortexM55);
}

#[test]
fn on_device_every_kernel_is_right_on_a_cortex_m3() {
    check_on("mps2-an385", 10, Core::CortexM55);
}

#[test]
fn on_device_every_kernel_is_right_on_a_cortex_m4() {
    check_on("mps2-an386", 10, Core::CortexM55);
}

#[test]
fn on_device_every_kernel_is_right_on_a_cortex_m55() {
    check_on("mps3-an547", 10, Core::CortexM4);
}

#[test]
fn on_device_every_kernel_is_right_on_a_cortex_m33() {
    check_on("mps2-an505", 3, Core::CortexM55);
}
