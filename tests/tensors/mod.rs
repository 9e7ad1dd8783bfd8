//! Files of tensors: `convert`, `inspect` and `build --tensors`.
//!
//! Each `archives/NAME.ndict.tar.gz` was written by anglepy's `savez` and then changed as its name
//! says. `NAME.npz` is numpy's file of the same tensors, and the safetensors file is that library's.

mod commands;
mod formats;
mod limits;
mod writing;

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::support::Sandbox;

/// The header's text and the data of each array, by name.
type Arrays = BTreeMap<String, (String, Vec<u8>)>;

fn archives() -> Sandbox {
    Sandbox::with_files_of("tests/tensors/archives")
}

/// Takes an npz apart, without our own reader.
fn arrays(npz: &[u8]) -> Arrays {
    let mut zip = ZipArchive::new(Cursor::new(npz)).unwrap();
    let count = zip.len();
    let array = |index| {
        let (mut member, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        let (header, data) = bytes[10..].split_at(u16::from_le_bytes([bytes[8], bytes[9]]).into());
        let header = String::from_utf8_lossy(header).trim_end().to_owned();
        (member.name().strip_suffix(".npy").unwrap().to_owned(), (header, data.to_vec()))
    };
    (0..count).map(array).collect()
}

fn header(descr: &str, shape: &str) -> String {
    format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}")
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn npz(arrays: &Arrays) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, (header, data)) in arrays {
        zip.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        zip.write_all(&npy(header, data)).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Lists of `f64`, by name.
fn lists<const N: usize>(lists: [(&str, &[f64]); N]) -> Arrays {
    let array = |(name, values): (&str, &[f64])| {
        let data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        (name.to_owned(), (header("<f8", &format!("{},", values.len())), data))
    };
    lists.map(array).into()
}

/// The names in a folder of the sandbox.
fn listing(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = sandbox.path(folder).read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
