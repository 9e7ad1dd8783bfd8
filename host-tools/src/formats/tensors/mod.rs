//! Files of named tensors. A file's extension names its format.

pub mod amat;
mod ndict;
mod npy;
mod npz;
mod safetensors;

use std::collections::HashSet;
use std::path::Path;

use crate::error::Context;
use crate::tensor::NamedTensors;
use crate::{Result, files};

#[derive(Clone, Copy)]
enum Format {
    Ndict,
    Npy,
    Npz,
    Safetensors,
}

const SUFFIXES: &[(&str, Format)] = &[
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
                "end it in .npz, .npy, .ndict.tar.gz or .safetensors"
            ),
        }
    }
}

/// The tensors of a file, in its own order and with no name twice. An `.npy` takes its file's name.
pub fn read(path: &Path) -> Result<NamedTensors> {
    let bytes = files::read(path)?;
    let tensors = decode(path, &bytes).in_file(path)?;
    expect_unique(&tensors).in_file(path)?;
    Ok(tensors)
}

fn decode(path: &Path, bytes: &[u8]) -> Result<NamedTensors> {
    if let Some(error) = files::wrong_kind(bytes) {
        return Err(error);
    }
    match Format::of(path)? {
        Format::Ndict => ndict::read(bytes),
        Format::Npy => {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            Ok(vec![(name.into_owned(), npy::read(&mut &*bytes, bytes.len() as u64)?)])
        }
        Format::Npz => npz::read(bytes),
        Format::Safetensors => safetensors::read(bytes),
    }
}

/// Writes tensors whole or not at all. The same tensors always give the same bytes.
pub fn write(path: &Path, tensors: &NamedTensors) -> Result<()> {
    files::write(path, &encode(path, tensors).in_file(path)?)
}

fn encode(path: &Path, tensors: &NamedTensors) -> Result<Vec<u8>> {
    expect_unique(tensors)?;
    match Format::of(path)? {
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
