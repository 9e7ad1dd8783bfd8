//! Case folders: a model, an input, and what an independent runtime made of them.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::{Sandbox, repository};

/// A member of an `.npz`.
#[derive(Debug, PartialEq)]
pub struct Array {
    pub name: String,
    /// As numpy writes it, such as `<f4`.
    pub dtype: String,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Array {
    pub fn floats(&self) -> Vec<f32> {
        assert_eq!(self.dtype, "<f4", "{}", self.name);
        self.bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
    }
}

/// Reads an `.npz` without the product's own reader.
pub fn read_npz(path: &Path) -> Vec<Array> {
    let mut zip = zip::ZipArchive::new(File::open(path).unwrap()).unwrap();
    let members = zip.len();
    let array = |index| {
        let (mut member, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        let data = bytes.split_off(10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
        let header = String::from_utf8_lossy(&bytes[10..]);
        assert!(header.contains("'fortran_order': False"), "{header}");
        let between = |start, end| header.split_once(start).unwrap().1.split_once(end).unwrap().0;
        Array {
            name: member.name().trim_end_matches(".npy").to_owned(),
            dtype: between("'descr': '", '\'').to_owned(),
            shape: between("(", ')').split(',').filter_map(|n| n.trim().parse().ok()).collect(),
            bytes: data,
        }
    };
    (0..members).map(array).collect()
}

/// Every case in a folder of the repository.
pub fn cases_in(folder: &str) -> impl Iterator<Item = Case> {
    let entries = fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap);
    let cases: Vec<_> = entries.filter(|entry| entry.path().is_dir()).collect();
    assert!(!cases.is_empty(), "no cases in {folder}");
    cases
        .into_iter()
        .map(move |case| Case::open(&format!("{folder}/{}", case.file_name().display())))
}

/// Builds and runs each of them on the host.
pub fn check_cases(folder: &str) {
    cases_in(folder).for_each(|case| case.check());
}

/// A copy of a case's folder, and its `case.json`.
pub struct Case {
    pub sandbox: Sandbox,
    pub facts: Value,
    folder: String,
}

impl Case {
    pub fn open(folder: &str) -> Self {
        println!("case {folder}");
        let sandbox = Sandbox::with_files_of(folder);
        let facts = serde_json::from_slice(&sandbox.read("case.json")).unwrap();
        Self { sandbox, facts, folder: folder.to_owned() }
    }

    /// The model's file, with the flags that complete it.
    pub fn source(&self) -> String {
        let exists = |name: &&str| self.sandbox.path(name).exists();
        let model = ["model.prototxt", "model.onnx", "model.tflite"].into_iter().find(exists);
        let weights = ["model.caffemodel", "weights.ndict.tar.gz"].into_iter().filter(exists);
        let mut words = vec![model.unwrap().to_owned()];
        words.extend(weights.map(|weights| format!("--weights {weights}")));
        for (key, flag, joint) in
            [("bindings", "--bind", ","), ("input_shapes", "--input-shape", "x")]
        {
            for (name, list) in self.facts[key].as_object().into_iter().flatten() {
                words.push(format!("{flag} {name}={}", texts(list).join(joint)));
            }
        }
        words.extend(self.facts.get("flags").map(texts).unwrap_or_default());
        words.join(" ")
    }

    pub fn inputs(&self) -> Vec<Array> {
        read_npz(&self.sandbox.path("input.npz"))
    }

    pub fn check(&self) {
        let build = format!("build {} -o image.bin", self.source());
        if self.facts["expect"] == "refuse" {
            let words = texts(&self.facts["mentions"]);
            self.sandbox.refuses(&build, &words.iter().map(String::as_str).collect::<Vec<_>>());
            assert!(!self.sandbox.path("image.bin").exists());
        } else {
            self.sandbox.run(&build);
            self.check_outputs("image.bin");
        }
    }

    /// The operator and the type of each layer of the model's image, such as `Convolution i8`.
    pub fn layers(&self) -> Vec<String> {
        self.sandbox.run(&format!("build {} -o image.bin", self.source()));
        let report = self.sandbox.run("inspect image.bin --json").json();
        let word = |layer: &Value, key: &str| layer[key].as_str().unwrap().to_owned();
        let layers = report["layers"].as_array().unwrap().iter();
        layers.map(|layer| format!("{} {}", word(layer, "op"), word(layer, "dtype"))).collect()
    }

    /// Runs `image`, which may go on with a device's flags, and compares with the oracle.
    pub fn check_outputs(&self, image: &str) {
        self.sandbox.run(&format!("run {image} --input input.npz -o out.npz"));
        self.compare_outputs();
    }

    /// Compares `out.npz` with the oracle.
    pub fn compare_outputs(&self) {
        let [mut found, mut expected] =
            ["out.npz", "expected.npz"].map(|name| read_npz(&self.sandbox.path(name)));
        if self.facts["outputs_by_position"] != true {
            [&mut found, &mut expected]
                .into_iter()
                .for_each(|arrays| arrays.sort_by_key(|array| array.name.clone()));
            assert!(
                found.iter().map(|array| &array.name).eq(expected.iter().map(|array| &array.name))
            );
        }
        assert_eq!(found.len(), expected.len());
        let [relative, absolute] =
            ["rtol", "atol"].map(|key| self.facts[key].as_f64().unwrap_or(1e-4) as f32);
        for (found, expected) in found.iter().zip(&expected) {
            let place = format!("{}, output {}", self.folder, expected.name);
            assert_eq!((&found.dtype, &found.shape), (&expected.dtype, &expected.shape), "{place}");
            if expected.dtype != "<f4" {
                assert_eq!(found.bytes, expected.bytes, "{place}");
                continue;
            }
            for (found, expected) in found.floats().into_iter().zip(expected.floats()) {
                let is_close = (found - expected).abs() <= absolute + relative * expected.abs();
                let is_same = found == expected || (found.is_nan() && expected.is_nan());
                assert!(is_close || is_same, "{place}: {found}, not {expected}");
            }
        }
    }
}

fn texts(list: &Value) -> Vec<String> {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(text).collect()
}
