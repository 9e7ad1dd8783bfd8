use super::read_image;
use crate::support::Sandbox;

const PIXELS: usize = 1024;

fn rows(sandbox: &Sandbox, name: &str) -> Vec<Vec<f32>> {
    let text = String::from_utf8(sandbox.read(name)).unwrap();
    let row = |line: &str| line.split_whitespace().map(|word| word.parse().unwrap()).collect();
    text.lines().skip(1).map(row).collect()
}

/// The figures are those of the test sets that the original generator drew.
#[test]
fn the_original_seeds_draw_the_original_polygons() {
    let sandbox = Sandbox::new();
    // A row, its properties, and the count and the sum of the indices of its shape's pixels.
    let first = [
        (0, [2, 5, 126, 99, 78, 72, 128], (326, 160_925)),
        (199, [0, 6, 126, 153, 34, 42, 128], (177, 89_856)),
    ];
    let second = [
        (2, [0, 1, 106, 162, 20, 64, 152], (287, 123_959)),
        (199, [2, 0, 110, 146, 217, 55, 89], (232, 101_160)),
    ];
    for (set, originals) in [("shapeset1", first), ("shapeset2", second)] {
        sandbox.run(&format!("shapeset {set} --rows 200 -o test.amat"));
        let rows = rows(&sandbox, "test.amat");
        for (index, properties, covered) in originals {
            let (pixels, targets) = rows[index].split_at(PIXELS);
            assert_eq!(targets, properties.map(|property: u8| f32::from(property)));
            let inside = (0..PIXELS).filter(|&at| (7.0 * pixels[at]).round() == targets[1]);
            assert_eq!((inside.clone().count(), inside.sum()), covered);
        }
    }
}

#[test]
fn a_folder_gives_three_splits_in_three_bits_a_pixel() {
    let sandbox = Sandbox::new();
    sandbox.run("shapeset --rows 40 -o shapes");
    sandbox.run("build --data shapes -o shapes.bin");
    assert!(sandbox.read("shapes.bin").len() < 3 * 40 * (PIXELS * 3 / 8 + 1) + 200);

    let (classes, splits) = read_image(&sandbox, "shapes.bin");
    assert_eq!(classes, ["rectangle", "ellipse", "triangle"]);
    assert_eq!(
        splits.iter().map(|split| &split.name).collect::<Vec<_>>(),
        ["train", "valid", "test"]
    );
    for split in splits {
        assert_eq!((&*split.form, split.examples.len()), ("u8 [32, 32]", 40));
        let rows = rows(&sandbox, &format!("shapes/shapeset1_1cspo_2_3.40.{}.amat", split.name));
        for ((example, label), row) in split.examples.into_iter().zip(split.labels).zip(rows) {
            let bytes = row[..PIXELS].iter().map(|pixel| (255.0 * pixel).round() as u8);
            assert_eq!((example, label), (bytes.collect(), Some(row[PIXELS] as usize)));
        }
    }

    sandbox.run("build --data shapes --split valid -o valid.bin");
    sandbox.run("build --data shapes.bin --split valid -o again.bin");
    assert_eq!(read_image(&sandbox, "valid.bin").1.len(), 1);
    assert_eq!(sandbox.read("valid.bin"), sandbox.read("again.bin"));
    sandbox.refuses("build --data shapes --split tset -o x.bin", &["tset", "train, valid, test"]);
}

#[test]
fn limit_fit_fills_the_board() {
    const ROOM: usize = 47 * 1024;
    let sandbox = Sandbox::new();
    sandbox.run("shapeset --rows 100 -o shapes");
    let build = "build --data shapes -o shapes.bin";
    sandbox.refuses(&format!("{build} --board microbit"), &["300 examples", "--limit fit"]);
    sandbox.refuses(&format!("{build} --limit fit"), &["--board"]);
    sandbox.run(&format!("{build} --board microbit --limit fit"));
    assert!((ROOM - 3 * 400..=ROOM).contains(&sandbox.read("shapes.bin").len()));
    for split in read_image(&sandbox, "shapes.bin").1 {
        let counts =
            [0, 1, 2].map(|class| split.labels.iter().filter(|&&l| l == Some(class)).count());
        // A third of the room holds 41 records of 385 bytes.
        assert_eq!(counts.iter().sum::<usize>(), 41);
        assert!(counts.iter().all(|count| (13..=14).contains(count)), "{counts:?}");
    }
}
