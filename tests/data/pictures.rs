use std::fs;

use image::{DynamicImage, GrayImage, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use super::{read_image, write_mirror};
use crate::support::Sandbox;

fn save(sandbox: &Sandbox, name: &str, picture: impl Into<DynamicImage>) {
    fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    picture.into().save(sandbox.path(name)).unwrap();
}

fn plain(colour: [u8; 3]) -> RgbImage {
    RgbImage::from_pixel(2, 2, Rgb(colour))
}

#[test]
fn a_folder_as_people_keep_it_gives_the_models_channels() {
    let sandbox = Sandbox::new();
    save(&sandbox, "pets/big cat/a.PNG", RgbaImage::from_pixel(6, 4, Rgba([1, 2, 3, 255])));
    save(&sandbox, "pets/big cat/b.bmp", plain([4, 5, 6]));
    save(&sandbox, "pets/élan/a.png", GrayImage::from_pixel(2, 2, Luma([9])));
    for clutter in [".DS_Store", "big cat/._a.PNG", "élan/Thumbs.db"] {
        sandbox.write(&format!("pets/{clutter}"), "clutter");
    }
    write_mirror(&sandbox, &[1, 3, 2, 2]);
    sandbox.run("build net.prototxt --input-type u8 --data pets -o net.bin");
    let (classes, splits) = read_image(&sandbox, "net.bin");
    assert_eq!(classes, ["big cat", "élan"]);
    assert_eq!(splits[0].labels, [0, 1, 0].map(Some));
    let planes = [[1, 2, 3], [9, 9, 9], [4, 5, 6]].map(|pixel| pixel.map(|it| [it; 4]).concat());
    assert_eq!(splits[0].examples, planes);

    sandbox.write("pets/élan/b.jpg", "clutter");
    sandbox.refuses("build --data pets -o net.bin", &["b.jpg", "PNG"]);
}

#[test]
fn classes_are_matched_by_name() {
    let sandbox = Sandbox::new();
    for name in ["train/ant", "train/bee", "train/cat", "val/cat"] {
        save(&sandbox, &format!("pets/{name}/0.png"), plain([0; 3]));
    }
    let labels = |flags: &str| {
        sandbox.run(&format!("build --data pets {flags} -o pets.bin"));
        let splits = read_image(&sandbox, "pets.bin").1;
        Vec::from_iter(splits.into_iter().flat_map(|split| split.labels).flatten())
    };
    assert_eq!(labels(""), [0, 1, 2, 2]);
    sandbox.write("labels.txt", "Cat\nAnt\nBee\n");
    assert_eq!(labels("--labels labels.txt"), [1, 2, 0, 0]);
    sandbox.write("labels.txt", "cat\nant\ndog\n");
    sandbox
        .refuses("build --data pets --labels labels.txt -o x.bin", &["\"bee\"", "cat, ant, dog"]);
}

#[test]
fn a_picture_that_claims_too_many_pixels_is_refused() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("huge")).unwrap();
    sandbox.write("huge/a.pgm", "P5 1048576 1048576 255\n");
    sandbox.refuses("show huge", &["a.pgm", "limit"]);
}

#[test]
fn a_sheet_has_shapesets_pictures_the_right_way_round() {
    let sandbox = Sandbox::new();
    sandbox.run("shapeset --rows 1 -o test.amat");
    sandbox.run("show test.amat -o sheet.png");
    let sheet = image::open(sandbox.path("sheet.png")).unwrap().into_luma8();
    // The original's first row is a triangle of level 5, centred on 126 and 99 in 256ths.
    let picture = image::imageops::crop_imm(&sheet, 16, 16, 128, 128).to_image();
    let inside: Vec<_> = picture.enumerate_pixels().filter(|(.., pixel)| pixel[0] == 181).collect();
    let (x, y) = inside.iter().fold((0, 0), |sum, (x, y, _)| (sum.0 + 2 * x, sum.1 + 2 * y));
    let centre = [x, y].map(|sum| sum / inside.len() as u32);
    assert!(centre[0].abs_diff(126) <= 8 && centre[1].abs_diff(99) <= 8, "{centre:?}");

    sandbox.write("flat.amat", "1 2 3 0\n");
    sandbox.refuses("show flat.amat", &["flat.amat", "not pictures"]);
    sandbox.refuses("show test.amat -o sheet.jpg", &[".png"]);
}
