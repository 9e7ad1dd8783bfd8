//! numpy's file of several arrays: a zip with a member `NAME.npy` for each.

use std::io::{self, Cursor};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{gzip, npy};
use crate::error::Context;
use crate::tensor::{NamedTensors, Tensor};
use crate::{Error, Result};

/// The most that the arrays in a file of this length may unpack to.
pub fn unpacked_limit(file_bytes: usize) -> u64 {
    const FREE_BYTES: u64 = 1 << 26;
    const MAX_BYTES: u64 = 1 << 30;
    let file_bytes = file_bytes as u64;
    (FREE_BYTES + gzip::MAX_RATIO * file_bytes).min(MAX_BYTES).max(file_bytes)
}

/// The refusal of arrays that are past [`unpacked_limit`].
pub fn too_large(bytes: u64, limit: u64) -> Error {
    error!("the arrays would unpack to {bytes} bytes, and the limit for this file is {limit}")
        .help("if they are really data, save them with numpy.savez, in files of up to 2 GiB")
}

/// A zip whose members together are within the limit.
pub struct Archive<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8], limit: u64) -> Result<Self> {
        if !bytes.starts_with(b"PK") {
            refuse!("this is not a zip of numpy arrays"; "save them with numpy.savez");
        }
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut total = 0u64;
        for index in 0..zip.len() {
            total = total.saturating_add(zip.by_index_raw(index).map_err(damaged)?.size());
        }
        if total > limit { Err(too_large(total, limit)) } else { Ok(Self(zip)) }
    }

    /// The arrays' names, in the order stored.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for member in self.0.file_names().filter(|member| !member.starts_with("__MACOSX/")) {
            match member.strip_suffix(".npy") {
                Some(name) => names.push(name.to_owned()),
                None if member.ends_with('/') => {}
                None => log::warn!("skipped the member {member:?}, which is not an array"),
            }
        }
        names
    }

    pub fn array(&mut self, name: &str) -> Result<Tensor> {
        let mut member = self.0.by_name(&format!("{name}.npy")).map_err(|error| match error {
            ZipError::FileNotFound => error!("the member {name}.npy is missing"),
            _ => damaged(error),
        })?;
        let length = member.size();
        let tensor = npy::read(&mut member, length)?;
        // The member's checksum is compared on reading past its end.
        match io::Read::read(&mut member, &mut [0]).map_err(damaged)? {
            0 => Ok(tensor),
            _ => Err(damaged("a member is longer than the directory says")),
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!("the zip is truncated or damaged ({cause})").help("copy or save the file again")
}

pub fn read(bytes: &[u8]) -> Result<NamedTensors> {
    let mut archive = Archive::open(bytes, unpacked_limit(bytes.len()))?;
    let names = archive.names();
    let array = |name: String| {
        let tensor = archive.array(&name).at(|| format!("array {name:?}"))?;
        Ok((name, tensor))
    };
    names.into_iter().map(array).collect()
}

/// Stores the members as `numpy.savez` does, but with no date, so the bytes are always the same.
pub fn encode<'t>(tensors: impl Iterator<Item = (String, &'t Tensor)>) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, tensor) in tensors {
        let member = format!("{name}.npy");
        // Python's zipfile ends a name at its first NUL.
        if member.contains('\0') || member.len() > u16::MAX.into() {
            refuse!("a zip cannot hold the name {name:?}"; "write a .safetensors file instead");
        }
        zip.start_file(member, options).map_err(Error::new)?;
        npy::write(tensor, &mut zip)?;
    }
    Ok(zip.finish().map_err(Error::new)?.into_inner())
}
