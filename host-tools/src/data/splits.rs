//! The splits of a dataset: finding them, and choosing one for calibration or scoring.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arrays::{self, Convention};
use super::split_names::{TEST, TRAIN, VALID, split_called, split_in_name};
use super::{Examples, folder, is_recording, stored};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::import::tensors::{self, LazyTensors, amat};

/// The position of the name that is `asked`, or else of one that means the same.
pub fn find(names: &[&str], asked: &str) -> Result<usize> {
    let means_it =
        |name: &&str| split_called(name).is_some_and(|it| split_called(asked) == Some(it));
    let exact = names.iter().position(|name| *name == asked);
    exact.or_else(|| names.iter().position(means_it)).ok_or_else(|| {
        error!("there is no split {asked:?}")
            .help(format!("give --split one of: {}", names.join(", ")))
    })
}

/// What the examples are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Scoring,
    Calibration,
}

enum Content {
    Path(PathBuf),
    Tensors(LazyTensors, Convention),
    Stored(Arc<ImageFile>),
}

/// A file or folder of examples, none of which has been read yet.
pub struct Dataset {
    path: PathBuf,
    /// There is at least one.
    splits: Vec<(String, Content)>,
    /// Whether it is one set of examples, whose name is only a guess.
    pub is_lone: bool,
}

impl Dataset {
    pub fn open(path: &Path) -> Result<Self> {
        if stored::is_image(path) {
            return Self::of_image(Arc::new(ImageFile::read(path)?), path);
        }
        let (mut splits, whole) = if path.is_dir() {
            let splits = folder::splits(path)?.into_iter();
            let splits = splits.map(|(name, path)| (name, Content::Path(path)));
            (splits.collect(), Content::Path(path.to_owned()))
        } else if is_recording(path) {
            (Vec::new(), Content::Path(path.to_owned()))
        } else {
            let (tensors, convention) = open_tensors(path).in_file(path)?;
            let splits = by_split(&tensors).into_iter();
            let splits = splits.map(|(name, own)| (name, Content::Tensors(own, convention)));
            (Vec::from_iter(splits), Content::Tensors(tensors, convention))
        };
        let is_lone = splits.is_empty();
        if is_lone {
            splits.push((split_in_name(path).unwrap_or(TEST).to_owned(), whole));
        }
        Ok(Self { path: path.to_owned(), splits, is_lone })
    }

    /// The examples that a flash image holds. `path` is its file.
    pub fn of_image(file: Arc<ImageFile>, path: &Path) -> Result<Self> {
        let names = stored::names(&file.image()).in_file(path)?.into_iter();
        let splits = names.map(|name| (name, Content::Stored(file.clone()))).collect();
        Ok(Self { path: path.to_owned(), splits, is_lone: false })
    }

    /// The splits' own names.
    pub fn names(&self) -> Vec<&str> {
        self.splits.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The name that a flash image gives a split, so that firmware finds `val` as `valid`. Other
    /// folders that lie beside the splits have none.
    pub fn usual_name(&self, split: usize) -> Option<&str> {
        match &self.splits[split] {
            (name, Content::Stored(_)) => Some(name),
            (name, _) => split_called(name),
        }
    }

    /// The split that is `asked` for, or else the one that suits the purpose best.
    pub fn choose(&self, asked: Option<&str>, purpose: Purpose) -> Result<Examples> {
        let order = match purpose {
            Purpose::Scoring => [Some(TEST), Some(VALID), None, Some(TRAIN)],
            Purpose::Calibration => [Some(TRAIN), Some(VALID), None, Some(TEST)],
        };
        let names = self.names();
        let rank = |&split: &usize| {
            let usual = split_called(names[split]);
            let rank = order.iter().position(|&it| it == usual);
            (self.usual_name(split).is_none(), rank, usual != Some(names[split]))
        };
        self.examples(match asked {
            Some(asked) => find(&names, asked).in_file(&self.path)?,
            None => (0..names.len()).min_by_key(rank).unwrap_or_default(),
        })
    }

    /// The split at this place among the [`names`](Self::names).
    pub fn examples(&self, split: usize) -> Result<Examples> {
        let (name, content) = &self.splits[split];
        let origin = if let Content::Path(path) = content { path } else { &self.path };
        let read = || match content {
            Content::Stored(file) => stored::open(file, name),
            Content::Tensors(tensors, convention) => arrays::examples(tensors.clone(), *convention),
            Content::Path(path) if path.is_dir() => folder::examples(path, &self.folders()),
            Content::Path(path) if is_recording(path) => Ok(folder::recording(path)),
            Content::Path(path) => {
                let (tensors, convention) = open_tensors(path)?;
                arrays::examples(tensors, convention)
            }
        };
        Ok(Examples { origin: origin.clone(), split: name.clone(), ..read().in_file(origin)? })
    }

    /// The folders of the usual splits, which share their classes.
    fn folders(&self) -> Vec<&Path> {
        let folders = self.splits.iter().filter_map(|(name, content)| match content {
            Content::Path(path) if path.is_dir() => split_called(name).map(|_| path.as_path()),
            _ => None,
        });
        folders.collect()
    }
}

fn open_tensors(path: &Path) -> Result<(LazyTensors, Convention)> {
    if amat::is_named(path) {
        let convention = Convention { axis: 0, has_class_first: true };
        return Ok((tensors::in_memory(amat::read_narrow(path)?), convention));
    }
    if !tensors::is_named(path) {
        files::reader(path)?;
        refuse!(
            "this is not the name of a file of examples";
            "give an .amat, .amat.gz, .npy, .npz or .ndict.tar.gz file, a flash image, \
             a Shapeset folder, a .wav or .csv file, or a folder of pictures or recordings by class"
        );
    }
    let convention = Convention { axis: tensors::is_ndict(path).into(), has_class_first: false };
    Ok((tensors::open(path)?, convention))
}

/// The splits of a file whose keys are such as `x_train` or `val_labels`, each with its own arrays.
fn by_split(tensors: &LazyTensors) -> Vec<(String, LazyTensors)> {
    const SEPARATORS: [char; 4] = ['_', '-', '.', '/'];
    let mut splits = Vec::<(String, LazyTensors)>::new();
    if super::main_array(tensors).is_some() {
        return splits;
    }
    for (key, tensor) in tensors {
        let suffixed = key.rsplit_once(SEPARATORS).map(|(rest, word)| (word, rest));
        let mut parts = [suffixed, key.split_once(SEPARATORS)].into_iter().flatten();
        let Some((word, rest)) = parts.find(|(word, _)| split_called(word).is_some()) else {
            continue;
        };
        let array = (rest.to_owned(), tensor.clone());
        match splits.iter_mut().find(|(name, _)| name == word) {
            Some((_, arrays)) => arrays.push(array),
            None => splits.push((word.to_owned(), vec![array])),
        }
    }
    splits
}
