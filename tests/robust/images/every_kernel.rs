//! Damage to the frozen images, which have every section and kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rand_mt::Mt;
use tazzina::Image;
use tazzina::image::SectionTag;
use tazzina::kernel::{self, Kernel};

use super::exercise::{Words, exercise, sealed};
use super::forgery::{self, RawLayer};
use crate::support::{Sandbox, repository};

/// Each frozen image, with its name.
pub fn frozen() -> Vec<(String, Words)> {
    let entries = fs::read_dir(repository().join("tests/frozen/images")).unwrap();
    let paths: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
    let images = paths.iter().filter(|path| path.extension().is_some_and(|end| end == "bin"));
    images.map(|path| (path.display().to_string(), Words::of(&fs::read(path).unwrap()))).collect()
}

#[test]
fn damage_behind_a_good_checksum_gives_an_error_or_a_result() {
    let (mut random, mut outcomes) = (Mt::new(1), [0; 2]);
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    for (name, image) in frozen() {
        println!("{name}");
        let sections: Vec<_> = Image::open(&image).unwrap().sections().collect();
        for (tag, section) in sections {
            let start = section.as_ptr().addr() - image.as_ptr().addr();
            let is_run = [SectionTag::MODEL, SectionTag::STREAM].contains(&tag);
            for _ in 0..if is_run { 100 } else { 10 } {
                // A section's structure comes before its bulk.
                let (mut copy, reach) = (image.to_vec(), section.len().min(16 << below(8)));
                for _ in 0..=below(2) {
                    let byte = [0, 1, 2, 0x7F, 0xFF, below(256) as u8][below(6)];
                    copy[start + below(reach)] = byte;
                }
                outcomes[usize::from(exercise(&sealed(&copy)).is_ok())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "errors and results: {outcomes:?}");
}

/// Forgeries for every kernel, each of which has run on the host. Those that ran to their end
/// then run with a core's tuned kernels, between the firmware's guards.
#[test]
fn on_device_forged_layers_stay_inside_the_arena() {
    const ATTEMPTS: usize = 150;
    let mut originals = BTreeMap::<_, Vec<_>>::new();
    for layer in frozen().iter().flat_map(|(_, image)| RawLayer::all(image)) {
        originals.entry(layer.kernel).or_default().push(layer);
    }
    let (mut random, mut forged) = (Mt::new(1), Vec::new());
    for kernel in kernel::ALL.iter().map(Kernel::id).filter(|&id| id != kernel::CONTROL.id()) {
        println!("{kernel}");
        let attempts = originals[&kernel].iter().cycle().take(ATTEMPTS);
        let accepted = attempts.filter_map(|layer| layer.forged(&mut random));
        let before = forged.len();
        forged.extend(accepted.filter(|it| exercise(&forgery::image([it])) == Ok(true)));
        assert!(forged.len() > before, "no forgery of {kernel} ran");
    }

    let sandbox = Sandbox::new();
    sandbox.write("x.pgm", [&b"P5 16 16 255\n"[..], &[0x83; 256]].concat());
    // Together they would not fit a board's flash.
    let mut parts = Vec::from_iter(forged.chunks(forged.len().div_ceil(4)).map(<[_]>::to_vec));
    let mut refused = 0;
    for board in ["mps2-an385", "mps2-an386", "mps3-an547"] {
        for part in &mut parts {
            while let Some(layer) = refused_layer(&sandbox, part, board) {
                part.remove(layer);
                refused += 1;
                assert!(refused < 10, "{board} refuses too many layers");
            }
        }
    }
}

/// Runs the layers on a board, unless it refuses one: a number may fit the host's 64 bits alone.
fn refused_layer(sandbox: &Sandbox, layers: &[RawLayer], board: &str) -> Option<usize> {
    sandbox.write("forged.bin", &*forgery::image(layers));
    let mut run = sandbox.command(&format!("run forged.bin --input x.pgm --qemu {board}"));
    let output = run.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let layer = || stderr.split_once("refuses: layer ")?.1.split_once(' ')?.0.parse().ok();
    (!output.status.success()).then(|| layer().unwrap_or_else(|| panic!("{board}: {stderr}")))
}
