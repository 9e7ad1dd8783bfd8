//! Datasets that are folders: a file or folder for each split, or pictures or recordings by class.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Array, Examples, TEST, TRAIN, Targets, VALID, is_recording, picture, split_called};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::import::tensors::{self, amat};

/// What a folder holds, in order of name, without what file managers hide.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).in_file(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>().in_file(folder)?;
    paths.retain(|path| !files::name(path).starts_with('.') && files::name(path) != "__MACOSX");
    paths.sort();
    Ok(paths)
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().filter(|path| path.is_dir()).collect())
}

/// The name and the path of each split in a folder. Anything that is a single split has none.
pub fn splits(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = split_folders(folder)?;
    let files: Vec<_> = entries(folder)?.into_iter().filter(|path| !path.is_dir()).collect();
    // Beside pictures or amat files, other tensors are more likely weights or features.
    let has_own = !subfolders(folder)?.is_empty() || files.iter().any(|path| amat::is_named(path));
    let is_data = if has_own { amat::is_named } else { tensors::is_named };
    let split_of = |path: &Path| {
        let name = files::name(path);
        name.rsplit(|c: char| !c.is_alphabetic()).find_map(split_called).filter(|_| is_data(path))
    };
    for split in [TRAIN, VALID, TEST] {
        let mut paths = files.iter().filter(|path| split_of(path) == Some(split));
        let Some(first) = paths.next() else { continue };
        // The same rows may be there gzipped as well, or with only the shape for a target.
        let rows =
            |path| files::name(path).to_lowercase().replace(".shape.", ".").replace(".gz", "");
        let folders = found.iter().filter(|(name, _)| split_called(name) == Some(split));
        let mut rivals = paths.chain(folders.map(|(_, path)| path));
        if let Some(other) = rivals.find(|other| rows(other) != rows(first)) {
            let error = error!(
                "both {:?} and {:?} are a {split} split",
                files::name(first),
                files::name(other)
            );
            return Err(error.in_file(folder).help("give each dataset a folder, or name the file"));
        }
        found.push((split.to_owned(), first.clone()));
    }
    let usual = [Some(TRAIN), Some(VALID), Some(TEST), None];
    found.sort_by_key(|(name, _)| usual.iter().position(|&it| it == split_called(name)));
    Ok(found)
}

/// All subfolders, if they are splits. Among `car` and `bus`, a `train` of pictures is a class.
fn split_folders(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let all: Vec<_> =
        subfolders(folder)?.into_iter().map(|path| (files::name(&path), path)).collect();
    let is_split = |(name, _): &(String, _)| split_called(name).is_some();
    let has_classes = |(_, path): &(_, PathBuf)| subfolders(path).is_ok_and(|it| !it.is_empty());
    let are_splits =
        all.iter().all(is_split) || all.iter().any(|it| is_split(it) && has_classes(it));
    Ok(if are_splits { all } else { Vec::new() })
}

/// The names of the classes in all these folders, in order of name or number.
fn class_names<'a>(folders: impl Iterator<Item = &'a Path>) -> Result<Vec<String>> {
    let lists = folders.map(subfolders).collect::<Result<Vec<_>>>()?;
    let mut names: Vec<_> = lists.iter().flatten().map(|class| files::name(class)).collect();
    names.sort();
    names.dedup();
    // Folders that are numbers go in their order, so that 10 is not class 2.
    if names.iter().all(|name| name.parse::<i64>().is_ok()) {
        names.sort_by_key(|name| name.parse::<i64>().ok());
    }
    Ok(names)
}

/// A kind of file that holds examples.
struct Kind {
    is_named: fn(&Path) -> bool,
    /// Whether a file is of this kind, in a format that is not read.
    is_foreign: fn(&Path) -> bool,
    plural: &'static str,
    formats: &'static str,
    array: fn(Arc<[PathBuf]>) -> Array,
}

const PICTURES: Kind = Kind {
    is_named: picture::is_named,
    is_foreign: picture::is_named_foreign,
    plural: "pictures",
    formats: "PNG or JPEG",
    array: Array::Pictures,
};

const RECORDINGS: Kind = Kind {
    is_named: is_recording,
    is_foreign: |path| {
        let suffixes = [".aac", ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".ogg", ".opus", ".xlsx"];
        suffixes.iter().any(|suffix| files::has_suffix(path, suffix))
    },
    plural: "recordings",
    formats: "WAV or CSV",
    array: Array::Recordings,
};

/// The files of a kind in a folder, and with `is_deep` in the folders below it.
fn files_in(folder: &Path, kind: &Kind, is_deep: bool) -> Result<Vec<PathBuf>> {
    let (mut found, mut foreign) = (Vec::new(), Vec::new());
    for path in entries(folder)? {
        if (kind.is_named)(&path) {
            found.push(path);
        } else if (kind.is_foreign)(&path) {
            foreign.push(path);
        } else if is_deep && path.is_dir() && !path.is_symlink() {
            found.extend(files_in(&path, kind, true)?);
        }
    }
    // Converters leave each original beside its copy.
    let read: HashSet<_> = found.iter().map(|path| path.with_extension("")).collect();
    foreign.retain(|path| !read.contains(&path.with_extension("")) && !read.contains(path));
    if let Some(other) = foreign.first() {
        let Kind { plural, formats, .. } = kind;
        let help = format!("save it and its like as {formats}, or move them out of the folder");
        return Err(error!("{plural} in this format are not read").in_file(other).help(help));
    }
    Ok(found)
}

/// A subfolder of pictures or recordings for each class; or those alone, with no labels. A class
/// that only the `other_splits` have keeps its number.
pub fn examples(folder: &Path, other_splits: &[&Path]) -> Result<Examples> {
    let classes = class_names(other_splits.iter().copied().chain([folder]))?;
    // A list of labels may lie beside pictures, and so those come first.
    for kind in [&PICTURES, &RECORDINGS] {
        let (labels, paths) = labelled(folder, kind, &classes)?;
        if !paths.is_empty() {
            return Ok(Examples { classes, ..of_files(paths, kind, Targets::classes(labels)) });
        }
    }
    for kind in [&PICTURES, &RECORDINGS] {
        let paths = files_in(folder, kind, false)?;
        if !paths.is_empty() {
            return Ok(of_files(paths, kind, Targets::default()));
        }
    }
    refuse!(
        "the folder holds no examples";
        "give it a subfolder of PNG, JPEG, BMP or PNM pictures, or of WAV or CSV recordings, \
         for each class; or .amat or .npz files with train, valid or test in their names"
    )
}

/// One recording, with no label.
pub fn recording(path: &Path) -> Examples {
    of_files(vec![path.to_owned()], &RECORDINGS, Targets::default())
}

fn labelled(folder: &Path, kind: &Kind, classes: &[String]) -> Result<(Vec<i64>, Vec<PathBuf>)> {
    let mut labelled = Vec::new();
    for class in subfolders(folder)? {
        let label =
            classes.iter().take_while(|other| **other != files::name(&class)).count() as i64;
        let paths = files_in(&class, kind, true)?.into_iter();
        labelled.extend(paths.zip(0..).map(|(path, turn)| (turn, label, path)));
    }
    // The classes take turns, so that the first few examples are a fair sample.
    labelled.sort();
    Ok(labelled.into_iter().map(|(_, label, path)| (label, path)).unzip())
}

fn of_files(paths: Vec<PathBuf>, kind: &Kind, targets: Targets) -> Examples {
    Examples::of(paths.len(), vec![("x".to_owned(), (kind.array)(paths.into()))], targets)
}
