//! Reading files within limits, and writing them whole or not at all.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crate::error::Context;
use crate::{Error, Result};

/// The largest file that is read whole.
pub const MAX_FILE_BYTES: u64 = 1 << 31;

/// The most that the tensors of one compressed file may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 1 << 30;

/// A file's bytes.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).in_file(path)?;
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
pub fn write_all(files: &[(&Path, &[u8])]) -> Result<()> {
    let stage = |&(path, bytes): &(&Path, &[u8])| {
        let mut staged =
            tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).in_file(path)?;
        staged.write_all(bytes).in_file(path)?;
        Ok(staged)
    };
    let staged = files.iter().map(stage).collect::<Result<Vec<_>>>()?;
    staged.into_iter().zip(files).try_for_each(|(staged, (path, _))| {
        staged.persist(path).map(drop).map_err(|e| e.error).in_file(path)
    })
}
