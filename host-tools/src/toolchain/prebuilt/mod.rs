//! Firmware and C libraries with no compiler, from parts that were compiled beforehand.
//!
//! There is an object with every kernel for each [`Target`], and each of a board's programs with
//! none. A library is that object, less the kernels that are not wanted. A firmware is a program,
//! with the wanted kernels and its other settings appended.

mod appendix;
mod kernels;
mod relocation;

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use tazzina::signing::PublicKey;

use super::cargo::{self, Job, Target};
use crate::Result;
use crate::base::files;
use crate::target::board::Region;
use appendix::Appendix;
use kernels::Object;

pub const KERNELS_SETTING: &str = "TAZZINA_KERNELS";

const FEATURE: &str = "--features=prebuilt";

static STORE: OnceLock<Store> = OnceLock::new();

/// A folder of parts, each named after the job that made it.
pub struct Store {
    pub folder: PathBuf,
    /// Whether a part that is missing is compiled and added.
    pub is_filling: bool,
}

impl Store {
    /// Makes this the store of the whole process, unless it has one.
    pub fn adopt(self) {
        _ = STORE.set(self);
    }
}

impl Job {
    /// The product's bytes: from prebuilt parts if there are any, and else from cargo. `what` names
    /// it to the user.
    pub fn run(&self, what: &str) -> Result<Vec<u8>> {
        library(self, what)?.map_or_else(|| self.compile(what), Ok)
    }
}

/// The C library that `job` would compile.
fn library(job: &Job, what: &str) -> Result<Option<Vec<u8>>> {
    // It has every kernel, whatever the images.
    if job.target.triple == Target::HOST.triple {
        return stored(job, what);
    }
    let (mut lists, settings): (Vec<_>, _) =
        job.settings.iter().cloned().partition(|(name, _)| *name == KERNELS_SETTING);
    let Some(bytes) = part(Job { settings, ..job.clone() }, what)? else { return Ok(None) };
    let (_, names) = lists.pop().unwrap_or_default();
    Object::with_kernels(&bytes, &Vec::from_iter(names.split_whitespace()))?.library().map(Some)
}

/// The ELF of the program that `job` would compile if it were also given the kernels and the key.
pub fn program(
    job: &Job,
    kernels: &[&str],
    key: Option<PublicKey>,
    flash: Region,
    what: &str,
) -> Result<Option<Vec<u8>>> {
    let Some(program) = part(job.clone(), what)? else { return Ok(None) };
    let Some(object) = part(object_job(job.target), "the kernels")? else { return Ok(None) };
    let key = key.map_or([0; 32], |key| key.0);
    let build = cargo::id_of((job, FEATURE, kernels, key));
    let appendix = Appendix { build, key, object: Object::with_kernels(&object, kernels)? };
    let elf = appendix.add_to(&program, flash)?;
    cargo::keep(build, &elf);
    Ok(Some(elf))
}

/// The C library's object serves the firmware too, so the kernels are compiled once.
fn object_job(target: Target) -> Job {
    let (arguments, settings) = (Vec::new(), Vec::new());
    Job { package: "firmware/c", target, arguments, settings, product: "tazzina-c" }
}

/// What `job` makes with the feature `prebuilt`, if the store has that.
fn part(mut job: Job, what: &str) -> Result<Option<Vec<u8>>> {
    job.arguments.push(FEATURE.into());
    stored(&job, what)
}

fn stored(job: &Job, what: &str) -> Result<Option<Vec<u8>>> {
    let Some(store) = STORE.get() else { return Ok(None) };
    let path = store.folder.join(format!("{:016x}", job.id()));
    if store.is_filling && !path.exists() {
        fs::create_dir_all(&store.folder)?;
        files::write(&path, &job.compile(what)?)?;
    }
    path.exists().then(|| files::read(&path)).transpose()
}
