//! Files of named tensors. A file's extension names its format.

pub mod amat;
mod gzip;
mod image;
mod merge;
mod ndict;
mod npy;
mod npz;
mod safetensors;
mod text;

use std::collections::HashSet;
use std::io::BufRead;
use std::path::Path;

pub use merge::{Prefixed, section};
use tazzina::image::Header;

use crate::error::Context;
use crate::tensor::NamedTensors;
use crate::{Result, files};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Amat,
    Image,
    Ndict,
    Npy,
    Npz,
    Safetensors,
}

const SUFFIXES: &[(&str, Format)] = &[
    (".amat", Format::Amat),
    (".amat.gz", Format::Amat),
    (".bin", Format::Image),
    (".img", Format::Image),
    (".tar.gz", Format::Ndict),
    (".tgz", Format::Ndict),
    (".ndict", Format::Ndict),
    (".npy", Format::Npy),
    (".npz", Format::Npz),
    (".safetensors", Format::Safetensors),
];

impl Format {
    fn of(path: &Path) -> Result<Self> {
        match SUFFIXES.iter().find(|(suffix, _)| files::has_suffix(path, suffix)) {
            Some(&(_, format)) => Ok(format),
            None => refuse!(
                "this is not the name of a file of tensors";
                "end it in .npz, .npy, .ndict.tar.gz, .safetensors, .amat or, for an image, .bin"
            ),
        }
    }
}

/// Whether the file's name is that of a file of tensors, other than an image.
pub fn is_named(path: &Path) -> bool {
    Format::of(path).is_ok_and(|format| format != Format::Image)
}

/// Whether the file's name is that of an ndict archive.
pub fn is_ndict(path: &Path) -> bool {
    Format::of(path).is_ok_and(|format| format == Format::Ndict)
}

/// The tensors of a file, in its own order and with no name twice. An `.npy` takes its file's name.
pub fn read(path: &Path) -> Result<NamedTensors> {
    let tensors = decode(path).in_file(path)?;
    expect_unique(&tensors).in_file(path)?;
    Ok(tensors)
}

fn decode(path: &Path) -> Result<NamedTensors> {
    let whole = || files::read(path);
    match Format::of(path) {
        Ok(Format::Amat) => amat::read(path),
        Ok(Format::Image) => image::read(&whole()?),
        Ok(Format::Ndict) => ndict::read(&whole()?),
        Ok(Format::Npy) => {
            let (name, bytes) = (path.file_stem().unwrap_or_default().to_string_lossy(), whole()?);
            Ok(vec![(name.into_owned(), npy::read(&mut &*bytes, bytes.len() as u64)?)])
        }
        Ok(Format::Npz) => npz::read(&whole()?),
        Ok(Format::Safetensors) => safetensors::read(&whole()?),
        // An image may have any name.
        Err(_) if Header::parse(files::reader(path)?.fill_buf()?).is_ok() => image::read(&whole()?),
        Err(unknown) => Err(unknown),
    }
}

/// Writes tensors whole or not at all. The same tensors always give the same bytes.
pub fn write(path: &Path, tensors: &NamedTensors) -> Result<()> {
    if text::is_named(path) {
        return text::write(path, tensors);
    }
    files::write(path, &encode(path, tensors).in_file(path)?)
}

fn encode(path: &Path, tensors: &NamedTensors) -> Result<Vec<u8>> {
    expect_unique(tensors)?;
    match Format::of(path)? {
        Format::Amat => amat::pack(path, amat::encode(tensors)?),
        Format::Image => image::encode(tensors),
        Format::Ndict => ndict::encode(tensors),
        Format::Npy => {
            let [(_, tensor)] = &tensors[..] else {
                refuse!("an .npy holds one array, and there are {}", tensors.len(); "write an .npz");
            };
            let mut bytes = Vec::new();
            npy::write(tensor, &mut bytes).map(|()| bytes)
        }
        Format::Npz => npz::encode(tensors.iter().map(|(name, tensor)| (name.clone(), tensor))),
        Format::Safetensors => safetensors::encode(tensors),
    }
}

fn expect_unique(tensors: &NamedTensors) -> Result<()> {
    let mut seen = HashSet::new();
    match tensors.iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => refuse!("the key {name:?} is repeated"; "give each tensor its own name"),
        None => Ok(()),
    }
}
