//! Reading files within limits, and writing them whole or not at all.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

use crate::error::Context;
use crate::{Error, Result};

/// The largest file that is read whole.
pub const MAX_FILE_BYTES: u64 = 1 << 31;

/// The most that the tensors of one compressed file may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;

thread_local! {
    static OPENED: RefCell<Option<Vec<PathBuf>>> = const { RefCell::new(None) };
}

/// The result of `work`, and the files that it [`open`]ed. One file may name others, so a build
/// script has no other way to know them all.
pub fn watching<T>(work: impl FnOnce() -> T) -> (T, Vec<PathBuf>) {
    OPENED.set(Some(Vec::new()));
    (work(), OPENED.take().unwrap_or_default())
}

/// Opens one of the user's files for reading.
pub fn open(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    OPENED.with_borrow_mut(|opened| opened.iter_mut().for_each(|all| all.push(path.to_owned())));
    Ok(file)
}

/// A file's bytes.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = open(path).in_file(path)?;
    let length = file.metadata().in_file(path)?.len();
    if length > MAX_FILE_BYTES {
        return Err(
            error!("the file has {length} bytes, and the limit is {MAX_FILE_BYTES}").in_file(path)
        );
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).in_file(path)?;
    Ok(bytes)
}

/// A file's text: UTF-8, unless a byte-order mark says otherwise.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into_owned())
}

/// Whether the file's name ends in `suffix`, in either case.
pub fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(suffix)
}

/// Names a file that people often bring and nothing here reads, with the way to convert it.
pub fn wrong_kind(bytes: &[u8]) -> Option<Error> {
    let start = &bytes[..bytes.len().min(256)];
    let mentions = |word: &[u8]| start.windows(word.len()).any(|window| window == word);
    let is_pickle = matches!(start, [0x80, 2..=5, 0x8a | 0x95 | b'}' | b']' | b'(' | b'c', ..]);
    let (kind, next_step) = if start.starts_with(b"version https://git-lfs.") {
        ("a Git LFS pointer, not the file that it stands for", "fetch the file with `git lfs pull`")
    } else if start.starts_with(b"\x89HDF\r\n\x1a\n") {
        (
            "an HDF5 file",
            "convert a Keras model to .tflite with tf.lite.TFLiteConverter; \
             read arrays with h5py and save them with numpy.savez",
        )
    } else if is_pickle || (start.starts_with(b"PK") && mentions(b"/data.pkl")) {
        (
            "a PyTorch checkpoint or another Python pickle, which is a program and is never run",
            "export a model with torch.onnx.export; \
             save tensors with safetensors.torch.save_file or numpy.savez",
        )
    } else {
        return None;
    };
    Some(error!("this is {kind}").help(next_step))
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

/// As [`write_all`], for files by their names in a folder, which is made if it is not there.
pub fn write_folder(folder: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
    let is_new = !folder.exists();
    fs::create_dir_all(folder).in_file(folder)?;
    let files: Vec<_> = files.iter().map(|(name, bytes)| (folder.join(name), bytes)).collect();
    write_all(&files).inspect_err(|_| {
        if is_new {
            _ = fs::remove_dir(folder);
        }
    })
}

/// Makes Ctrl-C remove any half-written files before it ends the process.
pub fn tidy_when_interrupted() {
    const INTERRUPTED: i32 = 130;
    // This declines where a signal is meant to be ignored, as it is under `nohup`.
    _ = ctrlc::try_set_handler(|| {
        let temporaries = temporaries();
        temporaries.iter().for_each(|path| _ = fs::remove_file(path));
        std::process::exit(INTERRUPTED);
    });
}

/// Every temporary file made so far. Ctrl-C waits for whoever holds the list.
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
    let path = if existing.is_some() { fs::canonicalize(path)? } else { path.to_owned() };
    let folder = path.parent().unwrap_or(&path);
    // A temporary file would be its owner's alone; this one gets the usual permissions.
    let staged = tempfile::Builder::new().make_in(folder, |name| {
        let mut temporaries = temporaries();
        File::create_new(name).inspect(|_| temporaries.push(name.to_owned()))
    });
    let (mut file, temporary) =
        staged.help("give a path in a folder that exists and can be written")?.into_parts();
    file.write_all(bytes).help("make room on the disk, or write to another")?;
    existing.map_or(Ok(()), |found| file.set_permissions(found.permissions()))?;
    Ok(Some((temporary, path)))
}
