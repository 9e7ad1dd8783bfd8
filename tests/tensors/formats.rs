use std::io::Read;

use flate2::read::GzDecoder;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tazzina::dict::{Dict, Tensors};
use tazzina::tensor::TensorView;

use super::{archives, arrays, header, listing, lists, npy, npz};
use crate::support::{Sandbox, expect_exit};

#[test]
fn archives_give_what_numpy_saved() {
    let sandbox = archives();
    let files = listing(&sandbox, ".");
    let cases: Vec<_> = files.iter().filter_map(|file| file.strip_suffix(".npz")).collect();
    assert_eq!(cases.len(), 19);
    for case in cases {
        sandbox.run(&format!("convert {case}.ndict.tar.gz -o out.npz"));
        let expected = arrays(&sandbox.read(&format!("{case}.npz")));
        assert_eq!(arrays(&sandbox.read("out.npz")), expected, "{case}");
    }
    sandbox.run("convert int-dtypes.safetensors -o out.npz");
    assert_eq!(arrays(&sandbox.read("out.npz")), arrays(&sandbox.read("int-dtypes.npz")));
}

#[test]
fn faulty_archives_are_refused() {
    let sandbox = archives();
    for (case, words) in [
        ("name-count", &["names.txt", "5 names", "4 arrays"][..]),
        ("pickled-object", &["history", "objects"]),
        ("truncated", &["is truncated"]),
    ] {
        sandbox.refuses(&format!("convert refuse-{case}.ndict.tar.gz -o out.npz"), words);
    }
    assert!(!sandbox.path("out.npz").exists());
}

/// `loadz` takes the two members by position, and drops the last byte of each line.
#[test]
fn an_ndict_is_laid_out_as_anglepy_needs() {
    let sandbox = Sandbox::new();
    sandbox.write("in.npz", npz(&lists([("w2", &[2.0]), ("w10", &[10.0]), ("W", &[0.0])])));
    sandbox.run("convert in.npz -o out.ndict.tar.gz");
    let gzip = sandbox.read("out.ndict.tar.gz");
    let mut tar = tar::Archive::new(GzDecoder::new(&*gzip));
    let members = tar.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    });
    let [(first, zip), (second, names)] = Vec::from_iter(members).try_into().unwrap();
    assert_eq!((&*first, &*second, &*names), ("arrays.npz", "names.txt", &b"W\nw10\nw2\n"[..]));
    assert_eq!(arrays(&zip), lists([("arr_0", &[0.0]), ("arr_1", &[10.0]), ("arr_2", &[2.0])]));

    sandbox.write("in.npz", npz(&lists([("two\nlines", &[])])));
    sandbox.refuses("convert in.npz -o out.ndict.tar.gz", &["two\\nlines", ".npz"]);
}

#[test]
fn the_host_and_the_device_write_the_same_image() {
    let (sandbox, mut dict) = (Sandbox::new(), Dict::<64>::new());
    let tensors: [(_, &[f64]); 2] = [("gain", &[1.0, 0.5]), ("bias", &[-3.0])];
    for (key, values) in tensors {
        dict.insert(key, TensorView::new(&[values.len()], values).unwrap()).unwrap();
    }
    sandbox.write("in.npz", npz(&lists(tensors)));
    sandbox.run("convert in.npz -o out.bin");
    assert_eq!(sandbox.read("out.bin"), dict.write_image(&mut [0; 128]).unwrap());
}

#[test]
fn text_has_a_file_for_each_tensor_inside_its_folder() {
    let sandbox = Sandbox::new();
    let mut tensors = lists([("../up", &[0.1, f64::NAN]), ("W", &[1e300])]);
    tensors.insert("w".into(), (header("|i1", "2, 1, 2"), vec![1, 2, 3, 255]));
    sandbox.write("in.npz", npz(&tensors));
    sandbox.run("convert in.npz -o text/");
    assert_eq!(listing(&sandbox, "text"), ["W.txt", "___up.txt", "w_3.txt"]);
    assert_eq!(sandbox.read("text/___up.txt"), b"# \"../up\": f64 2\n0.1\nNaN\n");
    assert_eq!(sandbox.read("text/w_3.txt"), b"# \"w\": i8 2x1x2\n1 2\n3 -1\n");
    sandbox.run("convert in.npz -o net.txt");
    assert_eq!(sandbox.read("net_W.txt"), b"# \"W\": f64 1\n1e300\n");
}

#[test]
fn names_may_have_capitals_spaces_and_accents() {
    let (sandbox, expected) = (Sandbox::new(), lists([("Caffè lungo", &[0.5])]));
    let (header, data) = &expected["Caffè lungo"];
    sandbox.write("Caffè lungo.NPY", npy(header, data));
    expect_exit(sandbox.command("convert -o OUT.NPZ").arg("Caffè lungo.NPY"), 0);
    assert_eq!(arrays(&sandbox.read("OUT.NPZ")), expected);
}

/// Any bits of any type, so NaNs with payloads too.
fn array() -> impl Strategy<Value = (String, Vec<u8>)> {
    const TYPES: [&str; 12] =
        ["|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"];
    (select(&TYPES), vec(0..4usize, 0..5)).prop_flat_map(|(descr, lengths)| {
        let bytes = lengths.iter().product::<usize>() * descr[2..].parse::<usize>().unwrap();
        let shape = Vec::from_iter(lengths.iter().map(usize::to_string)).join(", ");
        let comma = if lengths.len() == 1 { "," } else { "" };
        (Just(header(descr, &(shape + comma))), vec(any::<u8>(), bytes))
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_format_keeps_every_bit(tensors in btree_map("[aZ0 ./:\"è茶]{0,9}", array(), 0..13)) {
        let sandbox = Sandbox::new();
        sandbox.write("in.npz", npz(&tensors));
        let files = ["in.npz", "a.ndict.tar.gz", "b.safetensors", "c.bin", "out.npz"];
        for [from, to] in files.array_windows() {
            sandbox.run(&format!("convert {from} -o {to}"));
        }
        prop_assert_eq!(arrays(&sandbox.read("out.npz")), tensors);
    }

    #[test]
    fn an_npy_keeps_every_bit(array in array()) {
        let (sandbox, tensors) = (Sandbox::new(), [("x".to_owned(), array)].into());
        sandbox.write("in.npz", npz(&tensors));
        sandbox.run("convert in.npz -o x.npy");
        sandbox.run("convert x.npy -o out.npz");
        prop_assert_eq!(arrays(&sandbox.read("out.npz")), tensors);
    }

    #[test]
    fn an_amat_keeps_every_number(numbers in vec(any::<f64>(), 12)) {
        let (sandbox, mut tensors) = (Sandbox::new(), lists([("x", &numbers[..9]), ("y", &numbers[9..])]));
        tensors.get_mut("x").unwrap().0 = header("<f8", "3, 3");
        sandbox.write("in.npz", npz(&tensors));
        sandbox.run("convert in.npz -o a.amat.gz");
        sandbox.run("convert a.amat.gz -o out.npz");
        prop_assert_eq!(arrays(&sandbox.read("out.npz")), tensors);
    }
}
