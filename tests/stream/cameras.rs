//! Decoding and resizing against OpenCV, and rows that go straight into a model.

use std::fs;

use serde_json::{Map, Value};

use super::{BOARDS, CAMERA, build, saved, with_cases};
use crate::support::read_npz;

#[test]
fn every_format_fit_and_filter_is_within_two_levels_of_opencv() {
    let sandbox = with_cases();
    let arrays = read_npz(&sandbox.path("cameras.npz"));
    let tables: Vec<Map<String, Value>> =
        serde_json::from_slice(&sandbox.read("cameras.json")).unwrap();
    assert_eq!(arrays.len(), 2 * tables.len());
    for (table, [frame, expected]) in tables.iter().zip(arrays.as_chunks().0) {
        let keys = Vec::from_iter(table.iter().map(|(key, value)| format!("{key} = {value}")));
        sandbox.write("camera.toml", format!("[camera]\n{}", keys.join("\n")));
        sandbox.write("frames.raw", frame.bytes.repeat(2));
        let found = saved(&sandbox, "features camera.toml frames.raw").remove(0).bytes;
        let expected = expected.bytes.repeat(2);
        let worst = found.iter().zip(&expected).map(|(found, &level)| found.abs_diff(level)).max();
        assert!(found.len() == expected.len() && worst <= Some(2), "{keys:?}: {worst:?}");
    }
}

#[test]
fn rows_reach_the_layers_with_no_picture_in_ram() {
    let sandbox = with_cases();
    sandbox.write("alone.toml", format!("{CAMERA}size = [24, 20, 3]"));
    sandbox.run("features alone.toml frames.raw -o pictures.npz");
    let model = "picture.onnx --input-type u8 --scale 0.01 --layout nhwc";
    build(&sandbox, model);
    let expected = saved(&sandbox, "run image.bin --input pictures.npz");

    let [whole, least] = ["", "--ram min"].map(|ram| {
        let arena = build(&sandbox, &format!("picture.onnx --scale 0.01 --prep camera.toml {ram}"));
        assert!(saved(&sandbox, "run image.bin --input frames.raw") == expected, "{ram}");
        arena
    });
    let float_picture = 24 * 20 * 3 * 4;
    assert!(least < float_picture && float_picture < whole, "{least} and {whole} bytes");
}

#[test]
fn a_picture_comes_back_from_each_format_when_it_is_shown() {
    let sandbox = with_cases();
    fs::create_dir_all(sandbox.path("pictures/0")).unwrap();
    sandbox.write("pictures/0/orange.ppm", "P3 1 1 255 247 130 16\n");
    for (format, colour) in [
        ("gray", [152; 3]),
        ("rgb888", [247, 130, 16]),
        ("rgb565", [247, 130, 16]),
        ("rgb565-be", [247, 130, 16]),
        ("yuyv", [247, 130, 16]),
    ] {
        sandbox.write("camera.toml", CAMERA.replace("rgb565", format));
        build(&sandbox, "picture.onnx --scale 0.01 --prep camera.toml");
        sandbox.run("show pictures --model image.bin -o sheet.png");
        let sheet = image::load_from_memory(&sandbox.read("sheet.png")).unwrap().into_rgb8();
        let is_near = |pixel: &[u8; 3]| (0..3).all(|at| pixel[at].abs_diff(colour[at]) <= 1);
        assert!(sheet.pixels().filter(|pixel| is_near(&pixel.0)).count() > 1000, "{format}");
    }
}

#[test]
fn on_device_a_camera_gives_the_answers_of_the_host() {
    let sandbox = with_cases();
    let int8 = "picture.onnx --scale 0.01 --calibrate frames.raw";
    for board in BOARDS {
        build(&sandbox, &format!("{int8} --prep camera.toml --ram min --board {board}"));
        let run = |device| saved(&sandbox, &format!("run image.bin --input frames.raw {device}"));
        assert_eq!(run(format!("--qemu {board}")), run(String::new()));
    }
}
