//! Reading files within limits, and writing them whole or not at all.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use crate::Result;
use crate::error::Context;

/// The largest file that is read whole.
pub const MAX_FILE_BYTES: u64 = 1 << 31;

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
