//! The files of `tazzina export`: a header, a library, and a C array for each image.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tazzina::kernel::{self, Kernel};
use tazzina::signing::PublicKey;

pub use super::variant::Variant;
use super::{Array, ImageConstants, library};
use crate::Result;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::base::names::SafeNames;
use crate::build::keys;
use crate::target::embedded_sources::C_HEADER;

/// An array of these has the alignment of an image or an arena.
const WORD_BYTES: usize = size_of::<u64>();

pub struct Export {
    pub images: Vec<PathBuf>,
    pub variant: Variant,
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
}

impl Export {
    /// The names and bytes of the files.
    pub fn files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        // Flags that do not go together are the first thing to report.
        self.variant.target()?;
        let key = self.key.as_deref().map(keys::read_public).transpose()?;
        let mut names = SafeNames::default();
        let named = |path: &PathBuf| {
            let name = names.name(&path.file_stem().unwrap_or_default().to_string_lossy());
            let file = ImageFile::read(path)?;
            Ok(Named { name, facts: ImageConstants::of(&file.image()).in_file(path)?, file })
        };
        let images = self.images.iter().map(named).collect::<Result<Vec<_>>>()?;

        let kernels: BTreeSet<_> = if self.all_kernels {
            kernel::ALL.iter().map(Kernel::id).filter_map(|id| id.name()).collect()
        } else {
            images.iter().flat_map(|image| image.facts.kernels.iter().copied()).collect()
        };
        let kernels = Vec::from_iter(kernels).join(" ");
        let mut files = vec![
            ("tazzina.h".to_owned(), self.header(&images, key).into()),
            ("libtazzina.a".to_owned(), library::build(self.variant, kernels)?),
        ];
        files.extend(images.iter().map(|it| (format!("{}_image.c", it.name), it.array().into())));
        Ok(files)
    }

    fn header(&self, images: &[Named], key: Option<PublicKey>) -> String {
        let most = |bytes: fn(&ImageConstants) -> usize| {
            images.iter().map(|image| bytes(&image.facts)).max().unwrap_or(0)
        };
        let arena = buffer_size("TAZZINA_ARENA", most(|it| it.arena_bytes));
        let shared = buffer_size("TAZZINA_SHARED", most(|it| it.arena_bytes - it.state_bytes));
        let declarations = String::from_iter(images.iter().map(Named::declarations));
        let key = key.map(key_definition).unwrap_or_default();
        let variant = self.variant;
        format!(
            r#"{C_HEADER}
/* The images that `tazzina export` was given. The library is for the {variant}. */

#ifndef TAZZINA_IMAGES_H
#define TAZZINA_IMAGES_H

#ifdef __cplusplus
extern "C" {{
#endif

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

impl Named {
    fn declarations(&self) -> String {
        let (name, bytes) = (&self.name, self.file.bytes().len());
        let (prefix, words) = (format!("TAZZINA_{}", name.to_uppercase()), bytes / WORD_BYTES);
        // Tensors are read in place, so the program needs no buffer for them.
        let needs_buffer = |array: &&Array| !array.label.starts_with("TENSOR");
        let sizes = self.facts.arrays.iter().filter(needs_buffer).map(|array| {
            let Array { label, dtype, shape, .. } = array;
            let (elements, bytes) = (shape.elements(), shape.elements() * dtype.size());
            format!(
                "#define {prefix}_{label}_ELEMENTS {elements} /* {dtype} {shape} */\n\
                 #define {prefix}_{label}_BYTES {bytes}\n"
            )
        });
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
