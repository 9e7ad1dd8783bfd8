//! From scores to events.

use serde_json::json;

use crate::support::Sandbox;

/// Gives its input back as its scores.
const NET: &str =
    "input: 'x' input_shape { dim: [1, 3] } layer { type: 'ReLU' bottom: 'x' top: 'y' }";

const SCORES: &str = "\
    idle,up,down
    0,1,0
    0,1,0
    0,1,0
    0,1,1
    0,0.5,1
    1,0,0
    1,0,0
    1,0,1
    1,0,0.5";

#[test]
fn a_class_fires_on_its_mean_and_is_followed_by_quiet() {
    let sandbox = Sandbox::new();
    sandbox.write("net.prototxt", NET);
    sandbox.write("scores.csv", SCORES);
    sandbox.write("labels.txt", "idle\nup\ndown\n");
    let window = "[window]\ncolumns = ['idle', 'up', 'down']\nrate = 4";
    let trigger = "[trigger]\nthreshold = 0.5\naverage = 2\nquiet = 2\nclasses = ['up', 2]";
    sandbox.write("prep.toml", format!("{window}\n{trigger}"));
    sandbox.run("build net.prototxt --prep prep.toml --labels labels.txt -o image.bin");

    // Answer 0 has too few scores, both classes pass in 4, and 7 only reaches the threshold.
    let expected = json!([
        { "step": 1, "class": 1, "label": "up", "score": 1.0, "seconds": 0.5 },
        { "step": 4, "class": 2, "label": "down", "score": 1.0, "seconds": 1.25 },
        { "step": 8, "class": 2, "label": "down", "score": 0.75, "seconds": 2.25 },
    ]);
    assert_eq!(sandbox.run("run image.bin --input scores.csv --json").json()["events"], expected);
    let printed = sandbox.run("run image.bin --input scores.csv").stdout;
    assert!(printed.ends_with("2.25 s  down 0.750\n3 events in 9 answers\n"), "{printed}");
}
