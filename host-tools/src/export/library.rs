//! The static library: `firmware/c` as one object, in which only the header's names are visible.

use object::build::elf::{Builder, SectionData};
use object::elf::STB_LOCAL;
use tazzina::kernel;

use super::call_graph::CallGraph;
use super::variant::Variant;
use crate::toolchain::cargo::{Job, Target};
use crate::{Error, Result};

/// GNU ld warns when only some objects have the note, and its plugins may abort on newer bitcode.
const UNWANTED_SECTIONS: [&str; 3] = [".note.GNU-stack", ".llvmbc", ".llvmcmd"];

/// Tag_ABI_VFP_args, with the value for code that suits both float ABIs.
const EITHER_FLOAT_ABI: [u8; 2] = [28, 3];

pub struct Library {
    pub archive: Vec<u8>,
    pub graph: CallGraph,
}

/// `kernels` is the names of their constants, parted by spaces.
pub fn build(variant: Variant, kernels: String) -> Result<Library> {
    let target = variant.target()?;
    let job = Job {
        package: "firmware/c",
        target,
        arguments: Vec::new(),
        settings: vec![("TAZZINA_KERNELS", kernels)],
        product: "tazzina-c",
    };
    let linked = job.run("the C library")?;
    let mut builder = Builder::read32(&*linked).map_err(Error::new)?;
    let graph = CallGraph::read(&builder)?;
    let mut visible = Vec::new();
    for symbol in builder.symbols.iter_mut().filter(|symbol| symbol.section.is_some()) {
        if symbol.name.starts_with(b"tazzina_") && symbol.st_bind() != STB_LOCAL {
            visible.push([&*symbol.name, b"\0"].concat());
        } else {
            symbol.set_st_info(STB_LOCAL, symbol.st_type());
        }
    }
    for section in builder.sections.iter_mut() {
        section.delete = UNWANTED_SECTIONS.iter().any(|name| *section.name == *name.as_bytes());
        // Strict alignment is compiled with the soft ABI. No function of the header takes a float.
        if let (true, SectionData::Attributes(attributes)) =
            (variant.strict_align, &mut section.data)
        {
            let public = attributes.subsections.iter_mut().filter(|it| *it.vendor == *b"aeabi");
            for tags in public.flat_map(|it| &mut it.subsubsections) {
                tags.data.to_mut().extend(EITHER_FLOAT_ABI);
            }
        }
    }
    let mut object = Vec::new();
    builder.write(&mut object).map_err(Error::new)?;
    Ok(Library { archive: archive(&object, &visible), graph })
}

/// The names of all kernels' constants, parted by spaces.
pub fn every_kernel() -> String {
    Vec::from_iter(kernel::ALL.iter().filter_map(|it| it.id().name())).join(" ")
}

/// An ordinary Rust static library. Size matters little on a PC, so one serves every model.
pub fn for_host() -> Result<Vec<u8>> {
    let job = Job {
        package: "firmware/c",
        target: Target::HOST,
        arguments: vec!["--lib".into(), "--crate-type=staticlib".into()],
        settings: vec![("TAZZINA_KERNELS", every_kernel())],
        product: if cfg!(target_env = "msvc") { "tazzina_c.lib" } else { "libtazzina_c.a" },
    };
    job.run("the C library for this PC")
}

/// A GNU archive of one object. Its index is a count, where the member with each symbol starts,
/// and the symbols' names, each of which ends in a NUL.
fn archive(object: &[u8], symbols: &[Vec<u8>]) -> Vec<u8> {
    const MAGIC: &[u8] = b"!<arch>\n";
    let index = |offset: usize| {
        let [count, offset] = [symbols.len(), offset].map(|number| (number as u32).to_be_bytes());
        member("/", &[&count[..], &offset.repeat(symbols.len()), &symbols.concat()].concat())
    };
    [MAGIC, &index(MAGIC.len() + index(0).len()), &member("tazzina.o/", object)].concat()
}

/// With no date and no owner, and padded to an even length.
fn member(name: &str, bytes: &[u8]) -> Vec<u8> {
    let header = format!("{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, bytes.len());
    [header.as_bytes(), bytes, &b"\n"[..bytes.len() % 2]].concat()
}
