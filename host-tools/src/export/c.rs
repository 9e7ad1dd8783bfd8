//! The files of `tazzina export`: a header, a library, a C array for each image, and what build
//! systems need.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tazzina::model::Classes;
use tazzina::signing::PublicKey;
use tazzina::tensor::Quantisation;

pub use super::layout::BuildSystem;
use super::layout::{Contents, KEY_FILE, Layout};
use super::library::Library;
pub use super::variant::{FloatAbi, Platform, Variant};
use super::{Array, ImageConstants, library};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::base::names::SafeNames;
use crate::base::stream::has_stream;
use crate::build::keys;
use crate::target::embedded_sources::C_HEADER;

/// An array of these has the alignment of an image or an arena.
const WORD_BYTES: usize = size_of::<u64>();

/// Ample, and not measured. It lets a PC compile code that sizes a stack from the header.
const HOST_STACK_BYTES: usize = 64 * 1024;

const HELPERS: &str = include_str!("templates/quantise.h");

pub struct Export {
    pub images: Vec<PathBuf>,
    pub platform: Platform,
    /// What to lay the folder out for, beside CMake.
    pub system: Option<BuildSystem>,
    /// Whether the library has even the kernels that these images do not need.
    pub all_kernels: bool,
    /// The file of a public key to put in the header.
    pub key: Option<PathBuf>,
}

struct Named {
    /// From the file's name, and fit for an identifier once it has a prefix.
    name: String,
    file: ImageFile,
    facts: ImageConstants,
    /// The image's named classes, or else the elements of its first output.
    classes: usize,
}

impl Export {
    /// The paths and bytes of the files that are to go in `folder`.
    pub fn files(&self, folder: &Path) -> Result<Vec<(String, Vec<u8>)>> {
        // Flags that do not go together are the first thing to report.
        if let Platform::CortexM(variant) = self.platform {
            variant.target()?;
        }
        let layout = Layout::new(self.system, self.platform)?;
        let key = self.key.as_deref().map(keys::read_public).transpose()?;
        let mut names = SafeNames::default();
        let named = |path: &PathBuf| {
            let name = names.name(&path.file_stem().unwrap_or_default().to_string_lossy());
            Named::new(name, ImageFile::read(path)?).in_file(path)
        };
        let images = self.images.iter().map(named).collect::<Result<Vec<_>>>()?;

        let (library, stack_bytes) = match self.platform {
            Platform::CortexM(variant) => {
                let Library { archive, graph } = library::build(variant, self.kernels(&images))?;
                let may_stream =
                    self.all_kernels || images.iter().any(|it| has_stream(&it.file.image()));
                (archive, graph.stack_bytes(&graph.kernels, may_stream))
            }
            Platform::Host => (library::for_host()?, HOST_STACK_BYTES),
        };
        let source = |image: &Named| format!("{}{}_image.c", layout.sources, image.name);
        let example = images.iter().find(|it| it.file.model().is_ok()).unwrap_or(&images[0]);
        let contents = Contents {
            sources: images.iter().map(source).collect(),
            example: (&example.name, has_stream(&example.file.image())),
            stack_bytes,
            all_kernels: self.all_kernels,
            has_key: key.is_some(),
        };
        let mut written = vec![
            (format!("{}tazzina.h", layout.headers), self.header(&images, key, stack_bytes).into()),
            (format!("{}{}", layout.libraries, self.platform.library_name()), library),
        ];
        written.extend(images.iter().map(|image| (source(image), image.array().into())));
        written.extend(layout.files(&contents, folder));
        if let Some(path) = &self.key {
            written.push((KEY_FILE.into(), files::read(path)?));
        }
        Ok(written)
    }

    fn kernels(&self, images: &[Named]) -> String {
        if self.all_kernels {
            return library::every_kernel();
        }
        let needed = images.iter().flat_map(|image| image.facts.kernels.iter().copied());
        Vec::from_iter(BTreeSet::from_iter(needed)).join(" ")
    }

    fn header(&self, images: &[Named], key: Option<PublicKey>, stack_bytes: usize) -> String {
        let most = |bytes: fn(&ImageConstants) -> usize| {
            images.iter().map(|image| bytes(&image.facts)).max().unwrap_or(0)
        };
        let arena = buffer_size("TAZZINA_ARENA", most(|it| it.arena_bytes));
        let shared = buffer_size("TAZZINA_SHARED", most(|it| it.arena_bytes - it.state_bytes));
        let declarations = String::from_iter(images.iter().map(Named::declarations));
        let key = key.map(key_definition).unwrap_or_default();
        let platform = self.platform;
        format!(
            r#"{C_HEADER}
/* The images that `tazzina export` was given. The library is for the {platform}. */

#ifndef TAZZINA_IMAGES_H
#define TAZZINA_IMAGES_H

#ifdef __cplusplus
extern "C" {{
#endif

{HELPERS}
/* No call takes more stack than this, whatever its image. It leaves out your own frames and
 * interrupts, the functions for error texts, signatures and slots, and those for streams unless
 * an image has one or the library has all kernels. */
#define TAZZINA_STACK_BYTES {stack_bytes}

/* An arena that serves each of them in turn: static uint64_t arena[TAZZINA_ARENA_WORDS]; */
{arena}
/* The same without any state, for when each model has had tazzina_set_state. */
{shared}{key}{declarations}
#ifdef __cplusplus
}}
#endif

#endif
"#
        )
    }
}

/// The macros for an array of `uint64_t` that has so many bytes.
fn buffer_size(prefix: &str, bytes: usize) -> String {
    // C has no empty arrays.
    let words = bytes.div_ceil(WORD_BYTES).max(1);
    format!("#define {prefix}_BYTES {bytes}\n#define {prefix}_WORDS {words}\n")
}

fn key_definition(PublicKey(bytes): PublicKey) -> String {
    let line = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!(" {byte:#04x},")));
    let lines = String::from_iter(bytes.chunks(16).map(|bytes| format!("   {} \\\n", line(bytes))));
    format!("\n#define TAZZINA_KEY {{{{ \\\n{lines}}}}}\n")
}

/// An input's, an output's or an example's macros.
fn array_macros(prefix: &str, Array { label, dtype, shape, quantisation, .. }: &Array) -> String {
    let Quantisation { scale, zero_point } = quantisation.unwrap_or(Quantisation::IDENTITY);
    // C has no empty arrays.
    let lengths = if shape.is_empty() { "1".into() } else { format!("{shape}").replace('x', ", ") };
    let macros = [
        ("ELEMENTS", shape.elements().to_string()),
        ("BYTES", (shape.elements() * dtype.size()).to_string()),
        ("TYPE", format!("TAZZINA_{}", dtype.name().to_uppercase())),
        ("RANK", shape.rank().to_string()),
        ("SHAPE", format!("{{{lengths}}}")),
        ("SCALE", format!("{scale:?}f")),
        ("ZERO_POINT", format!("({zero_point})")),
    ];
    macros.map(|(name, value)| format!("#define {prefix}_{label}_{name} {value}\n")).concat()
}

impl Named {
    fn new(name: String, file: ImageFile) -> Result<Self> {
        let facts = ImageConstants::of(&file.image())?;
        let scores = file.model().ok().and_then(|model| model.outputs().next());
        let classes = match Classes::open(&file.image())?.iter().count() {
            0 => scores.map_or(0, |port| port.shape.elements()),
            named => named,
        };
        Ok(Self { name, file, facts, classes })
    }

    fn declarations(&self) -> String {
        let (name, bytes) = (&self.name, self.file.bytes().len());
        let (prefix, words) = (format!("TAZZINA_{}", name.to_uppercase()), bytes / WORD_BYTES);
        // Tensors are read in place, so the program needs no buffer for them.
        let needs_buffer = |array: &&Array| !array.label.starts_with("TENSOR");
        let sizes =
            self.facts.arrays.iter().filter(needs_buffer).map(|it| array_macros(&prefix, it));
        let sizes = sizes.chain([format!("#define {prefix}_CLASSES {}\n", self.classes)]);
        let ImageConstants { arena_bytes, state_bytes, ref region_bytes, .. } = self.facts;
        let parts = [("ARENA".to_owned(), arena_bytes), ("STATE".to_owned(), state_bytes)];
        let regions = region_bytes.iter().enumerate().map(|(n, &it)| (format!("REGION_{n}"), it));
        let buffers = parts.into_iter().chain(regions);
        let buffers = buffers.map(|(part, bytes)| buffer_size(&format!("{prefix}_{part}"), bytes));
        format!(
            "\nextern const uint64_t tazzina_{name}_image[{words}];\n\
             #define {prefix}_IMAGE_BYTES {bytes}\n{}",
            String::from_iter(buffers.chain(sizes))
        )
    }

    fn array(&self) -> String {
        let (words, _) = self.file.bytes().as_chunks::<WORD_BYTES>();
        let line = |words: &[_]| {
            let words = words.iter().map(|&word| format!(" {:#018x},", u64::from_le_bytes(word)));
            format!("   {}\n", String::from_iter(words))
        };
        format!(
            "/* Made by `tazzina export`: an image, as little-endian words. */\n\n\
             #include \"tazzina.h\"\n\n\
             const uint64_t tazzina_{}_image[{}] = {{\n{}}};\n",
            self.name,
            words.len(),
            String::from_iter(words.chunks(4).map(line))
        )
    }
}
