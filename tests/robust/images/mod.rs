//! Damaged images.

mod control;
mod every_kernel;
mod exercise;
mod forgery;

use rand_mt::Mt;
use tazzina::image::Header;
use tazzina::{Error, Image, Model, kernel};

use super::{capped, with_net};
use crate::support::Sandbox;
use exercise::{Words, exercise, sealed};

/// Holds `small.bin`, which has one section of every kind.
fn with_small_image() -> (Sandbox, Words) {
    let sandbox = with_net();
    sandbox.write("labels.txt", "red\ngreen\nblue\n");
    sandbox.write("x.pgm", "P2 1 1 255 7\n");
    sandbox.run("keygen -o key");
    sandbox.run(
        "build net.prototxt --tensors test.amat --cast u8 --data test.amat --labels labels.txt \
         --sign key -o small.bin",
    );
    let image = Words::of(&sandbox.read("small.bin"));
    assert_eq!(Image::open(&image).unwrap().sections().count(), 8);
    (sandbox, image)
}

fn flipped(image: &[u8], bit: usize) -> Words {
    let mut copy = Words::of(image);
    copy.bytes_mut()[bit / 8] ^= 1 << (bit % 8);
    copy
}

#[test]
fn every_truncation_and_every_flipped_bit_is_refused() {
    let (_, image) = with_small_image();
    for length in 0..image.len() {
        let needed = if length < Header::SIZE { Header::SIZE } else { image.len() };
        let truncated = Error::Truncated { needed, found: length };
        let expected = if length < 4 { Error::NotAnImage } else { truncated };
        assert_eq!(Image::open(&image[..length]).unwrap_err(), expected);
    }
    for bit in 0..8 * image.len() {
        let damaged = flipped(&image, bit);
        assert!(Image::open(&damaged).is_err(), "bit {bit}");
        _ = exercise(&sealed(&damaged));
    }
}

#[test]
fn a_misaligned_image_and_a_short_arena_are_told_what_they_need() {
    let (_, image) = with_small_image();
    let shifted = Words::of(&[&[0; 4], &*image].concat());
    assert!(Image::open(&shifted[4..]).unwrap_err().to_string().contains("aligned to 8 bytes"));

    let model = Model::open(&Image::open(&image).unwrap(), kernel::ALL).unwrap();
    let mut arena = Words::of(&[0; 64]);
    let mut refusal = |range| model.runner(&mut arena.bytes_mut()[range]).unwrap_err().to_string();
    assert_eq!(refusal(0..47), "the arena needs 48 bytes and has 47");
    assert!(refusal(1..64).contains("aligned to 8 bytes"));
}

/// The commands also read what no device does, such as the layer notes.
#[test]
fn no_command_crashes_on_damage_behind_a_good_checksum() {
    let ((sandbox, image), mut random) = (with_small_image(), Mt::new(1));
    for command in ["inspect", "run --input x.pgm", "eval", "show", "report -o out.html"].repeat(30)
    {
        let bit = random.next_u32() as usize % (8 * image.len());
        sandbox.write("damaged.bin", &*sealed(&flipped(&image, bit)));
        let output = sandbox.command(&format!("{command} damaged.bin")).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{command}, bit {bit}: {stderr}");
    }
}

#[test]
fn a_damaged_image_is_named() {
    let (sandbox, image) = with_small_image();
    for (bytes, reason) in [(&image[..40], "truncated"), (&flipped(&image, 999), "checksum")] {
        sandbox.write("damaged.bin", bytes);
        let stderr = capped(&sandbox, "eval damaged.bin", 1).stderr;
        assert!(stderr.contains("damaged.bin") && stderr.contains(reason), "{stderr}");
    }
}
