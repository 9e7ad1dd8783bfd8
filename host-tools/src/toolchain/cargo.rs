//! Running cargo on the embedded sources, in the tool's cache.
//!
//! ```text
//! lock       held by whoever builds
//! sources/   the embedded files, as in the repository, and a workspace round them
//! target/    one for all builds, so that each dependency compiles once for each core
//! products/  what was built, named after everything that went into it
//! ```

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, io};

use crate::base::error::Context;
use crate::base::{files, progress};
use crate::target::{Core, embedded_sources};
use crate::{Error, Result};

/// What rustc compiles for.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Target {
    pub triple: &'static str,
    /// Given as `target-cpu`, from which `core` also learns of the DSP extension and Helium.
    pub cpu: Option<Core>,
    /// Whether the code may use the FPU.
    pub fpu: bool,
    /// Whether it may use the DSP extension.
    pub dsp: bool,
}

impl Target {
    /// The PC that this tool runs on.
    pub const HOST: Self = Self { triple: env!("HOST_TRIPLE"), cpu: None, fpu: false, dsp: false };

    /// With the hard float ABI, if the core can have an FPU.
    pub fn of(core: Core) -> Self {
        let triple = match core {
            Core::CortexM0 | Core::CortexM0plus => "thumbv6m-none-eabi",
            Core::CortexM3 => "thumbv7m-none-eabi",
            Core::CortexM4 | Core::CortexM7 => "thumbv7em-none-eabihf",
            Core::CortexM33 | Core::CortexM55 => "thumbv8m.main-none-eabihf",
        };
        let cpu = match core {
            // Naming it would assume double precision, which many lack.
            Core::CortexM7 => None,
            // The instructions are the same, and so they share what is compiled.
            Core::CortexM0plus => Some(Core::CortexM0),
            _ => Some(core),
        };
        // The cores that can have the one can have the other.
        let fpu = triple.ends_with("hf");
        Self { triple, cpu, fpu, dsp: fpu }
    }
}

/// One `cargo build --release`.
#[derive(Clone, Debug, Hash)]
pub struct Job {
    /// The folder of the embedded sources to run in.
    pub package: &'static str,
    pub target: Target,
    pub arguments: Vec<String>,
    /// Environment variables for the build. It also gets its [`id`](Self::id) as `TAZZINA_BUILD`.
    pub settings: Vec<(&'static str, String)>,
    /// The name of the file that cargo makes.
    pub product: &'static str,
}

impl Job {
    /// Stands for the job and the sources.
    pub fn id(&self) -> u64 {
        id_of(self)
    }

    /// The product's bytes, from the cache if they are there. `what` names it to the user.
    pub(super) fn compile(&self, what: &str) -> Result<Vec<u8>> {
        let (cache, id) = (cache()?, self.id());
        let kept = kept_at(&cache, id);
        if !kept.exists() {
            let _spinner = progress::spinner(&format!("Building {what}"));
            let _lock = lock(&cache).in_file(&cache).help(OTHER_CACHE)?;
            // Whoever had the lock may have built the same.
            if !kept.exists() {
                unpack(&cache.join("sources")).in_file(&cache).help(OTHER_CACHE)?;
                let built = self.build(&cache).at(|| format!("building {what}"))?;
                files::write(&kept, &files::read(&built)?)?;
            }
        }
        files::read(&kept)
    }

    fn build(&self, cache: &Path) -> Result<PathBuf> {
        let (Target { triple, cpu, fpu, dsp }, folder) = (self.target, cache.join("sources"));
        let (folder, products) = (folder.join(self.package), cache.join("target"));
        expect_target(triple, &folder)?;

        let mut cargo = Command::new("cargo");
        // Only `cargo rustc` can choose a crate's type, as the host's C library needs.
        cargo.arg(if triple == Target::HOST.triple { "rustc" } else { "build" });
        // Not `--locked`: cargo keeps the lockfile's versions, but drops the packages of the host.
        cargo.args(["--release", "--features=device", "--quiet", "--target", triple]);
        cargo.arg("--target-dir").arg(&products).args(&self.arguments).current_dir(folder);
        // The cache key covers only the job, so other settings must not reach cargo.
        for (name, _) in env::vars_os() {
            let has_prefix = |start| name.to_string_lossy().starts_with(start);
            if ["CARGO_BUILD_TARGET", "CARGO_PROFILE_", "TAZZINA_", "DEFMT_"]
                .into_iter()
                .any(has_prefix)
            {
                cargo.env_remove(name);
            }
        }
        // Signatures need SHA-512, which otherwise unrolls into 27 KB.
        let mut flags = String::from(r#"--cfg=sha2_backend_soft="compact""#);
        flags.extend(cpu.map(|cpu| format!("\x1f-Ctarget-cpu={cpu}")));
        if matches!(cpu, Some(Core::CortexM4 | Core::CortexM33)) {
            // Naming these cores turns on their options, which this one may lack.
            let absent = [(fpu, "fpregs"), (dsp, "dsp")].into_iter().filter(|(has, _)| !has);
            flags.extend(absent.map(|(_, name)| format!("\x1f-Ctarget-feature=-{name}")));
        }
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags).env("TAZZINA_BUILD", self.id().to_string());
        let output = output_of(cargo.envs(self.settings.iter().cloned()))?;
        if !output.status.success() {
            return Err(failure(&String::from_utf8_lossy(&output.stderr)));
        }
        Ok(products.join(triple).join("release").join(self.product))
    }
}

/// Stands for `recipe` and the sources.
pub(super) fn id_of(recipe: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    (embedded_sources::DIGEST, recipe).hash(&mut hasher);
    hasher.finish()
}

/// The error for a program that is this many bytes too long.
pub(super) fn overflow(bytes: usize) -> Error {
    error!("memory.program is {} bytes too small", progress::count(bytes))
        .help("enlarge it in the board's file, or list fewer `kernels` there")
}

/// The linker buries the two failures that a board file can cause in a long report.
fn failure(report: &str) -> Error {
    let overflows = report.lines().filter_map(|line| {
        line.split_once("region 'FLASH': overflowed by ")?.1.strip_suffix(" bytes")?.parse().ok()
    });
    if let Some(bytes) = overflows.max() {
        return overflow(bytes);
    }
    match report.lines().find_map(|line| line.split_once("error: memory.")) {
        Some((_, rest)) => error!("memory.{rest}").help("enlarge it in the board's file"),
        None => error!("cargo failed:\n{}", report.trim_end()),
    }
}

/// `core` is no member, so what only its tests need is not looked for.
const WORKSPACE: &str = r#"[workspace]
resolver = "3"
members = ["firmware", "firmware/c"]
exclude = ["core"]
"#;

const OTHER_CACHE: &str = "set TAZZINA_CACHE to a folder that you can write to";

/// What the job with this id made, if that is in the cache.
pub fn cached(id: u64) -> Option<Vec<u8>> {
    fs::read(kept_at(&cache().ok()?, id)).ok()
}

/// Adds a program to the cache, if that can be written. Without it, only a board's log is lost.
pub(super) fn keep(id: u64, program: &[u8]) {
    if let Ok(cache) = cache()
        && fs::create_dir_all(cache.join("products")).is_ok()
    {
        _ = files::write(&kept_at(&cache, id), program);
    }
}

fn cache() -> Result<PathBuf> {
    let chosen = env::var_os("TAZZINA_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("tazzina")));
    let folder = folder.ok_or_else(|| error!("there is no cache folder").help(OTHER_CACHE))?;
    Ok(std::path::absolute(folder)?)
}

fn kept_at(cache: &Path, id: u64) -> PathBuf {
    cache.join("products").join(format!("{id:016x}"))
}

fn lock(cache: &Path) -> io::Result<File> {
    fs::create_dir_all(cache.join("products"))?;
    let file = File::create(cache.join("lock"))?;
    file.lock()?;
    Ok(file)
}

/// Makes `folder` hold this tool's sources. If it does already, cargo must see no change.
fn unpack(folder: &Path) -> io::Result<()> {
    let (stamp, digest) = (folder.join("digest"), embedded_sources::DIGEST.to_string());
    if fs::read_to_string(&stamp).is_ok_and(|found| found == digest) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    for (name, bytes) in embedded_sources::FILES {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, bytes)?;
    }
    let profile = fs::read_to_string(folder.join("firmware/profile.toml"))?;
    fs::write(folder.join("Cargo.toml"), format!("{WORKSPACE}{profile}"))?;
    fs::write(stamp, digest)
}

/// rustup picks the toolchain by folder, so this asks from where the build will run.
fn expect_target(triple: &str, folder: &Path) -> Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--print", "target-libdir", "--target", triple]).current_dir(folder);
    let output = output_of(&mut rustc)?;
    if output.status.success()
        && !Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists()
    {
        refuse!("the Rust target {triple} is not installed"; "run `rustup target add {triple}`");
    }
    Ok(())
}

fn output_of(command: &mut Command) -> Result<Output> {
    command.output().map_err(|error| {
        error!("cannot run {}: {error}", command.get_program().display()).help(
            "install cargo and rustc with `rustup default stable`; rustup is at https://rustup.rs. \
             The Python wheel needs them only for firmware for a board file of your own",
        )
    })
}
