//! Writing files whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use crate::Result;
use crate::base::error::Context;

const NO_FOLDER: &str = "give a path in a folder that exists and can be written";
const NO_ROOM: &str = "make room on the disk, or write to another";

/// Fails now if [`write()`] would for want of a folder or of permission, so that no work is wasted.
pub fn expect_writable(path: &Path) -> Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => {
            Err(error!("this is a folder").in_file(path).help("give the name of a file"))
        }
        // Opening a pipe would wait for its reader, and closing it would end that reader's input.
        Ok(found) if !found.is_file() => Ok(()),
        _ => stage(path, &[]).map(drop).in_file(path),
    }
}

/// The same for [`write_folder`], which makes the folders that are missing.
pub fn expect_writable_folder(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(existing).map(drop).help(NO_FOLDER).in_file(folder)
}

/// Replaces a file with `bytes`, or leaves it as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_all(&[(path, bytes)])
}

/// As [`write()`], for files that belong together: none is replaced until all are written.
pub fn write_all(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<()> {
    let mut staged = Vec::new();
    for (path, bytes) in files {
        staged.push(stage(path.as_ref(), bytes.as_ref()).in_file(path)?);
    }
    let _all_or_none = temporaries();
    staged.into_iter().flatten().try_for_each(|(temporary, path)| {
        temporary.persist(&path).map_err(|failure| failure.error).in_file(path)
    })
}

/// As [`write_all`], for files by their paths in a folder. Folders that are missing are made.
pub fn write_folder(folder: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
    let files: Vec<_> = files.iter().map(|(name, bytes)| (folder.join(name), bytes)).collect();
    let parents = files.iter().flat_map(|(path, _)| path.ancestors().skip(1)).chain([folder]);
    // In this order, each comes before those inside it.
    let new = BTreeSet::from_iter(parents.filter(|it| *it != Path::new("") && !it.exists()));
    temporaries().extend(new.iter().map(|it| it.to_path_buf()));
    let made = new.iter().try_for_each(|it| fs::create_dir_all(it).in_file(it));
    made.and_then(|()| write_all(&files))
        .inspect_err(|_| new.iter().rev().for_each(|it| _ = fs::remove_dir(it)))
}

/// Makes Ctrl-C remove any half-written files before it ends the process.
#[cfg(feature = "cli")]
pub fn tidy_when_interrupted() {
    const INTERRUPTED: i32 = 130;
    // This declines where a signal is meant to be ignored, as it is under `nohup`.
    _ = ctrlc::try_set_handler(|| {
        let temporaries = temporaries();
        for path in temporaries.iter().rev() {
            _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
        std::process::exit(INTERRUPTED);
    });
}

/// Every temporary file and new folder so far. Ctrl-C waits for whoever holds the list.
fn temporaries() -> MutexGuard<'static, Vec<PathBuf>> {
    static TEMPORARIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    TEMPORARIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes `bytes` beside the file that `path` leads to, and gives both names. A device or a pipe
/// cannot be replaced, and takes them at once.
fn stage(path: &Path, bytes: &[u8]) -> Result<Option<(TempPath, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return Ok(fs::write(path, bytes).map(|()| None)?);
    }
    #[cfg(unix)]
    expect_within_quota(bytes.len())?;
    let path = if existing.is_some() { fs::canonicalize(path)? } else { path.to_owned() };
    let folder = path.parent().unwrap_or(&path);
    // A temporary file would be its owner's alone; this one gets the usual permissions.
    let staged = tempfile::Builder::new().make_in(folder, |name| {
        let mut temporaries = temporaries();
        File::create_new(name).inspect(|_| temporaries.push(name.to_owned()))
    });
    let (mut file, temporary) = staged.help(NO_FOLDER)?.into_parts();
    file.write_all(bytes).help(NO_ROOM)?;
    if let Some(found) = existing {
        file.set_permissions(found.permissions())?;
        // A network disk may not say that it is full until now, and the old file is at stake.
        file.sync_data().help(NO_ROOM)?;
    }
    Ok(Some((temporary, path)))
}

/// A write beyond `ulimit -f` would end the process on the spot, and leave its temporary file.
#[cfg(unix)]
fn expect_within_quota(length: usize) -> Result<()> {
    match rustix::process::getrlimit(rustix::process::Resource::Fsize).current {
        Some(quota) if length as u64 > quota => refuse!(
            "it would have {length} bytes, and files may have {quota}";
            "make room with `ulimit -f`"
        ),
        _ => Ok(()),
    }
}
