//! Datasets on the SPI flash chip of the emulated ast1030-evb.

use super::{build, workshop};

const BOARD: &str = "--board ast1030-evb";
const DEVICE: &str = "--qemu ast1030-evb";

#[test]
fn the_device_scores_each_split_on_its_chip_as_the_host_does() {
    let sandbox = workshop();
    sandbox.run("shapeset --rows 200 -o shapeset");
    build(&sandbox, &format!("--data shapeset {BOARD} -o all.bin"));
    for split in ["--split train --limit 20", "--split valid --limit 20", "--split test"] {
        let scored = |device| sandbox.run(&format!("eval all.bin {split} --json {device}")).json();
        assert_eq!(scored(DEVICE), scored(""), "{split}");
    }
    sandbox.run(&format!("verify all.bin {DEVICE}"));
}
