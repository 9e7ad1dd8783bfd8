//! Images from releases, which must open and give the same answers for ever.
//!
//! `images/NAME.npz` says what `images/NAME.bin` holds and computes. Neither ever changes: a new
//! kernel or section gets a new pair. The outputs come from the oracle of the test case of the same
//! name. Those of `kernel-*` were checked against the kernel tests' naive references, and those of
//! `chain-*` are what the same layers give when each runs whole.
//!
//! | Name | What it is |
//! |---|---|
//! | `input/N`, `output/N` | the model's ports, by position; with state, one run after another |
//! | `pushed`, `answers`, `events` | a stream's data, the bytes of its first output in each answer, and the `u32` step and class of each event |
//! | `tensor/KEY` | a tensor of the dictionary |
//! | `examples/N`, `labels/N` | a split section, by position |
//! | `classes` | the class names as bytes, a line each |

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use tazzina::dataset::{Dataset, Split};
use tazzina::dict::DictView;
use tazzina::image::{Header, SectionTag};
use tazzina::model::Classes;
use tazzina::signing::{Manifest, PublicKey};
use tazzina::slots::Status;
use tazzina::stream::Poll;
use tazzina::tensor::DType;
use tazzina::{Image, Model, Runner, SelfTest, Stream, kernel};
use zerocopy::IntoBytes;

use crate::support::{aligned, read_npz, repository};

/// The public key of RFC 8032's first test, whose secret half signed these images.
const KEY: &str = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";

type Arrays = BTreeMap<String, Vec<u8>>;

fn images() -> Vec<PathBuf> {
    let folder = fs::read_dir(repository().join("tests/frozen/images")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "bin")).collect()
}

/// Takes the model's ports out of `expected`.
fn check_model(image: &Image<'_>, expected: &mut Arrays) {
    let model = Model::open(image, kernel::ALL).unwrap();
    let mut arena = aligned(&vec![0xA5; model.arena_bytes()]);
    let mut runner = model.runner(arena.as_mut_bytes()).unwrap();
    let runs = expected["input/0"].len() / model.inputs().next().unwrap().range().len();
    (0..runs).for_each(|_| check_run(&mut runner, expected));
    if image.section(SectionTag::SELF_TEST).is_ok() {
        assert!(SelfTest::open(image).unwrap().passes(&mut runner).unwrap());
    }
}

/// Takes one run from the front of each port's array.
fn check_run(runner: &mut Runner<'_>, expected: &mut Arrays) {
    let mut take = |name: String, bytes: usize| {
        let mut front = expected.remove(&name).unwrap();
        let rest = front.split_off(bytes);
        expected.extend((!rest.is_empty()).then_some((name, rest)));
        front
    };
    for index in 0..runner.model().inputs().count() {
        let input = runner.input_bytes(index).unwrap();
        input.copy_from_slice(&take(format!("input/{index}"), input.len()));
    }
    runner.run().unwrap();
    for index in 0..runner.model().outputs().count() {
        let found = runner.output_tensor(index).unwrap();
        let expected = take(format!("output/{index}"), found.bytes().len());
        if found.dtype() != DType::F32 {
            assert_eq!(found.bytes(), expected);
            continue;
        }
        // A later kernel may add floats in another order.
        let expected = expected.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        for (&found, expected) in found.values::<f32>().unwrap().iter().zip(expected) {
            let is_close = (found - expected).abs() <= 1e-5 * expected.abs().max(1.0);
            let is_same = found == expected || (found.is_nan() && expected.is_nan());
            assert!(is_close || is_same, "{found}, not {expected}");
        }
    }
}

/// Takes the stream's arrays out of `expected`.
fn check_stream(image: &Image<'_>, expected: &mut Arrays) {
    let model = Model::open(image, kernel::ALL).unwrap();
    let mut arena = aligned(&vec![0xA5; model.arena_bytes()]);
    let mut stream = Stream::open(image, model.runner(arena.as_mut_bytes()).unwrap()).unwrap();
    let [pushed, answers, events] =
        ["pushed", "answers", "events"].map(|name| expected.remove(name).unwrap());
    let (mut rest, mut outputs, mut fired) = (&*pushed, Vec::<u8>::new(), Vec::new());
    loop {
        rest = &rest[stream.push_bytes(rest).unwrap()..];
        match stream.poll(usize::MAX).unwrap() {
            Poll::NeedsInput if rest.is_empty() => break,
            Poll::NeedsInput | Poll::Working => {}
            Poll::Answer(answer) => {
                outputs.extend(stream.runner().output_tensor(0).unwrap().bytes());
                fired.extend(answer.event.map(|event| [answer.step, event.class as u32]));
            }
        }
    }
    assert_eq!((outputs, fired.as_bytes()), (answers, &*events));
}

/// The tensors, splits and class names, as an `.npz` has them.
fn stored_arrays(image: &Image<'_>) -> Arrays {
    let mut arrays = Arrays::new();
    if image.section(SectionTag::TENSORS).is_ok() {
        for (key, tensor) in DictView::open(image).unwrap().iter() {
            arrays.insert(format!("tensor/{key}"), tensor.bytes().to_vec());
        }
    }
    for (number, mut split) in Split::all(image).map(Result::unwrap).enumerate() {
        let mut example = aligned(&vec![0; split.example_bytes()]);
        let example = &mut example.as_mut_bytes()[..split.example_bytes()];
        for index in 0..split.len() {
            if let Some(label) = split.read_bytes(index, example).unwrap() {
                let labels = arrays.entry(format!("labels/{number}")).or_default();
                labels.extend((label as u32).to_le_bytes());
            }
            arrays.entry(format!("examples/{number}")).or_default().extend(&*example);
        }
    }
    for name in Classes::open(image).unwrap().iter() {
        arrays.entry("classes".to_owned()).or_default().extend(format!("{name}\n").bytes());
    }
    arrays
}

#[test]
fn released_images_give_their_answers() {
    let key = PublicKey(hex::decode(KEY).unwrap().try_into().unwrap());
    let (mut kernels, mut sections) = (BTreeSet::new(), BTreeSet::new());
    for path in images() {
        println!("{}", path.display());
        let words = aligned(&fs::read(&path).unwrap());
        let image = Image::open(words.as_bytes()).unwrap();
        let arrays = read_npz(&path.with_extension("npz")).into_iter();
        let mut expected: Arrays = arrays.map(|array| (array.name, array.bytes)).collect();
        if image.section(SectionTag::MODEL).is_ok() {
            let check = if expected.contains_key("pushed") { check_stream } else { check_model };
            check(&image, &mut expected);
            let model = Model::open(&image, kernel::ALL).unwrap();
            kernels.extend(model.kernels());
        }
        if image.section(SectionTag::SIGNATURE).is_ok() {
            assert_eq!(key.verify(&image), Ok(7));
        }
        if image.section(SectionTag::MANIFEST).is_ok() {
            let manifest = Manifest::find(image.bytes()).unwrap();
            assert_eq!(manifest.verify(&key, Header::parse(image.bytes()).unwrap()), Ok(()));
            assert!(manifest.describes(&image));
        }
        if image.section(SectionTag::NAME).is_ok() {
            let Status { name, version, .. } = Status::of(&image);
            assert_eq!((name, version), (Some("caffè"), Some("1.2")));
        }
        assert_eq!(stored_arrays(&image), expected);
        sections.extend(image.sections().map(|(tag, _)| tag.0));
    }

    let lacking = kernel::ALL.iter().map(|kernel| kernel.id()).filter(|id| !kernels.contains(id));
    assert_eq!(lacking.map(|id| id.to_string()).collect::<Vec<_>>(), [""; 0], "need an image");
    let known = (0..256).filter(|&tag| !SectionTag(tag).to_string().starts_with("number"));
    assert_eq!(sections, known.collect());
}
