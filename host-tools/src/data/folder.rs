//! Datasets that are folders: Shapeset's three files, or pictures by class.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Array, Examples, TEST, TRAIN, picture};
use crate::Result;
use crate::error::Context;
use crate::formats::tensors::amat;

/// Each split, and the words for it in the name of a file or folder.
const SPLITS: [(&str, &[&str]); 3] = [
    (TRAIN, &["train", "training"]),
    ("valid", &["valid", "val", "validation"]),
    (TEST, &["test", "testing"]),
];

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The split that a file's name mentions.
pub fn split_in_name(path: &Path) -> Option<&'static str> {
    let name = name(path).to_lowercase();
    name.rsplit(|c: char| !c.is_alphabetic()).find_map(split_called)
}

fn split_called(word: &str) -> Option<&'static str> {
    SPLITS.iter().find(|(_, words)| words.contains(&word)).map(|&(split, _)| split)
}

/// What a folder holds, in order of name, without what file managers hide.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).in_file(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>().in_file(folder)?;
    paths.retain(|path| !name(path).starts_with('.') && name(path) != "__MACOSX");
    paths.sort();
    Ok(paths)
}

/// The name and the path of each split in a folder. Anything that is a single split has none.
pub fn splits(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let split_of = |path: &Path| match path.is_dir() {
        true => split_called(&name(path).to_lowercase()),
        false => split_in_name(path).filter(|_| amat::is_named(path)),
    };
    let (entries, mut found) = (entries(folder)?, Vec::new());
    for (split, _) in SPLITS {
        let mut paths = entries.iter().filter(|path| split_of(path) == Some(split));
        let Some(first) = paths.next() else { continue };
        // The same rows may be there gzipped as well, or with only the shape for a target.
        let rows = |path| name(path).to_lowercase().replace(".shape.", ".").replace(".gz", "");
        if let Some(other) = paths.find(|other| rows(other) != rows(first)) {
            let error = error!("both {:?} and {:?} are a {split} split", name(first), name(other));
            return Err(error.in_file(folder).help("give each dataset a folder, or name the file"));
        }
        found.push((split.to_owned(), first.clone()));
    }
    Ok(found)
}

/// A subfolder of pictures for each class, in order of name; or pictures alone, with no labels.
pub fn pictures(folder: &Path) -> Result<Examples> {
    let in_folder = |folder: &Path| -> Result<Vec<_>> {
        let all = entries(folder)?.into_iter();
        let (pictures, others): (Vec<_>, Vec<_>) = all.partition(|path| picture::is_named(path));
        if let Some(other) = others.iter().find(|path| picture::is_named_foreign(path)) {
            log::warn!("{} and its like are left out: save them as PNG or JPEG", other.display());
        }
        Ok(pictures)
    };
    let mut classes: Vec<_> = entries(folder)?.into_iter().filter(|path| path.is_dir()).collect();
    // Folders that are numbers go in their order, so that 10 is not class 2.
    if classes.iter().all(|class| name(class).parse::<usize>().is_ok()) {
        classes.sort_by_key(|class| name(class).parse::<usize>().ok());
    }
    let mut labelled = Vec::new();
    for (label, class) in classes.iter().enumerate() {
        labelled.extend(in_folder(class)?.into_iter().zip(0..).map(|(path, n)| (n, label, path)));
    }
    // The classes take turns, so that the first few examples are a fair sample.
    labelled.sort();
    let (labels, mut paths): (Vec<_>, Vec<_>) =
        labelled.into_iter().map(|(_, label, path)| (label, path)).unzip();
    let labels = (!paths.is_empty()).then_some(labels);
    if labels.is_none() {
        (paths, classes) = (in_folder(folder)?, Vec::new());
    }
    if paths.is_empty() {
        refuse!(
            "the folder holds no examples";
            "give it a subfolder of PNG, JPEG, BMP or PNM pictures for each class, \
             or .amat files with train, valid or test in their names"
        );
    }
    let (len, shape) = (paths.len(), picture::natural_shape(&paths)?);
    let examples = Examples::of(len, vec![("x".to_owned(), Array::Pictures(paths, shape))], labels);
    Ok(Examples { classes: classes.iter().map(|class| name(class)).collect(), ..examples })
}
