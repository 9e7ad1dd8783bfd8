//! Measuring a firmware's ELF, and adding an image or code to it.

use std::collections::HashMap;
use std::ops::Range;

use object::elf::{self, FileHeader32, ProgramHeader32, SectionHeader32, Sym32};
use object::read::elf::{ElfFile32, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, U16, U32, pod};

use crate::Result;

const LE: LittleEndian = LittleEndian;

/// The section with what was added to a prebuilt program.
const APPENDIX: &str = ".appendix";

pub struct Function<'a> {
    pub name: &'a [u8],
    /// With the Thumb bit.
    pub address: u32,
    pub bytes: u32,
}

fn parse(bytes: &[u8]) -> Result<ElfFile32<'_, LittleEndian>> {
    ElfFile32::parse(bytes)
        .ok()
        .filter(|file| file.architecture() == object::Architecture::Arm)
        .ok_or_else(|| error!("the firmware is not an ELF file for Cortex-M"))
}

/// The flash that a program's code and constants take, without its vector table.
pub fn code_bytes(program: &[u8]) -> Result<usize> {
    let file = parse(program)?;
    let sections = [".text", ".rodata", ".data", APPENDIX].map(|name| file.section_by_name(name));
    Ok(sections.iter().flatten().map(|section| section.size() as usize).sum())
}

/// The value of each of a program's symbols, by name.
pub fn symbols(program: &[u8]) -> Result<HashMap<&[u8], u32>> {
    let file = parse(program)?;
    let defined = file.symbols().filter(|it| !it.is_undefined());
    Ok(defined.filter_map(|it| Some((it.name_bytes().ok()?, it.address() as u32))).collect())
}

/// What a flasher writes of a program: each section's load address and bytes.
pub fn loaded(program: &[u8]) -> Result<Vec<(u32, &[u8])>> {
    let file = parse(program)?;
    let is_loaded = |section: &&SectionHeader32<LittleEndian>| {
        section.sh_flags(LE).contains(elf::SHF_ALLOC)
            && section.file_range(LE).is_some_and(|it| it.1 > 0)
    };
    let load = |section: &SectionHeader32<LittleEndian>| {
        let address = file.elf_program_headers().iter().find_map(|segment| {
            let inside = section.sh_offset(LE).checked_sub(segment.p_offset(LE))?;
            let holds = segment.p_type(LE) == elf::PT_LOAD && inside < segment.p_filesz(LE);
            segment.p_paddr(LE).checked_add(inside).filter(|_| holds)
        });
        address.zip(section.data(LE, program).ok())
    };
    let sections: Option<Vec<_>> =
        file.elf_section_table().iter().filter(is_loaded).map(load).collect();
    sections
        .filter(|all| !all.is_empty())
        .ok_or_else(|| error!("the firmware is not a linked program"))
}

/// A program that loads nothing, for [`with_image`] to add to.
pub fn empty() -> Vec<u8> {
    let (format, endian) = (object::BinaryFormat::Elf, object::Endianness::Little);
    let object = object::write::Object::new(format, object::Architecture::Arm, endian);
    let mut bytes = object.write().expect("there is nothing in it to go wrong");
    let (header, _) =
        pod::from_bytes_mut::<FileHeader32<LittleEndian>>(&mut bytes).expect("as above");
    header.e_type.set(LE, elf::ET_EXEC);
    header.e_phentsize.set(LE, size_of::<ProgramHeader32<LittleEndian>>() as u16);
    bytes
}

/// The program with one more segment and section, `.image`, which loads `image` at `address`.
pub fn with_image(program: &[u8], address: u32, image: &[u8]) -> Result<Vec<u8>> {
    with_section(program, ".image", address, image, &[])
}

/// As [`with_image`], for code. Faults and profiles can then name its `functions`.
pub fn with_appendix(
    program: &[u8],
    address: u32,
    code: &[u8],
    functions: &[Function<'_>],
) -> Result<Vec<u8>> {
    with_section(program, APPENDIX, address, code, functions)
}

/// Nothing moves: the contents and longer copies of the tables are appended.
fn with_section(
    program: &[u8],
    name: &str,
    address: u32,
    contents: &[u8],
    functions: &[Function<'_>],
) -> Result<Vec<u8>> {
    let file = parse(program)?;
    let mut header: FileHeader32<LittleEndian> = *file.elf_header();
    let mut segments = file.elf_program_headers().to_vec();
    let mut sections: Vec<_> = file.elf_section_table().iter().copied().collect();
    let mut out = program.to_vec();
    let mut append = |bytes: &[u8]| {
        out.resize(out.len().next_multiple_of(8), 0);
        out.extend_from_slice(bytes);
        (word(out.len() - bytes.len()), word(bytes.len()))
    };

    // Gives the table's old length, which is where the addition starts.
    let mut lengthen = |table: &str, addition: &[u8]| -> Result<u32> {
        let found = file.section_by_name(table).and_then(|it| Some((it.index(), it.data().ok()?)));
        let (index, old) = found.ok_or_else(|| error!("the firmware's ELF has no {table}"))?;
        let header = &mut sections[index.0];
        (header.sh_offset, header.sh_size) = append(&[old, addition].concat());
        Ok(old.len() as u32)
    };
    let sh_name = U32::new(LE, lengthen(".shstrtab", &[name.as_bytes(), b"\0"].concat())?);
    let (mut p_flags, mut sh_flags) = (elf::PF_R, elf::SHF_ALLOC);
    if !functions.is_empty() {
        (p_flags, sh_flags) = (p_flags | elf::PF_X, sh_flags | elf::SHF_EXECINSTR);
        let names = Vec::from_iter(functions.iter().flat_map(|it| [it.name, b"\0"])).concat();
        let symbols =
            symbols_of(functions, lengthen(".strtab", &names)?, file.elf_section_table().len());
        lengthen(".symtab", pod::bytes_of_slice(&symbols))?;
    }

    let ((offset, size), address) = (append(contents), U32::new(LE, address));
    let alignment = word(tazzina::image::ALIGNMENT);
    segments.push(ProgramHeader32 {
        p_type: U32::new(LE, elf::PT_LOAD),
        p_offset: offset,
        p_vaddr: address,
        p_paddr: address,
        p_filesz: size,
        p_memsz: size,
        p_flags: U32::new(LE, p_flags),
        p_align: alignment,
    });
    // Loadable segments must come in the order of their addresses.
    segments.sort_by_key(|it| (it.p_type.get(LE) != elf::PT_LOAD, it.p_vaddr.get(LE)));
    sections.push(SectionHeader32 {
        sh_name,
        sh_type: U32::new(LE, elf::SHT_PROGBITS),
        sh_flags: U32::new_u64_truncate(LE, sh_flags),
        sh_addr: address,
        sh_offset: offset,
        sh_size: size,
        sh_link: word(0),
        sh_info: word(0),
        sh_addralign: alignment,
        sh_entsize: word(0),
    });

    header.e_phoff = append(pod::bytes_of_slice(&segments)).0;
    header.e_shoff = append(pod::bytes_of_slice(&sections)).0;
    header.e_phnum.set(LE, segments.len() as u16);
    header.e_shnum.set(LE, sections.len() as u16);
    out[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    Ok(out)
}

/// Symbols for the functions of a section, whose names follow each other from `first_name` on.
fn symbols_of(
    functions: &[Function<'_>],
    first_name: u32,
    section: usize,
) -> Vec<Sym32<LittleEndian>> {
    let mut next_name = first_name;
    let symbol = |function: &Function<'_>| {
        let st_name = U32::new(LE, next_name);
        next_name += function.name.len() as u32 + 1;
        Sym32 {
            st_name,
            st_value: U32::new(LE, function.address),
            st_size: U32::new(LE, function.bytes),
            // Local symbols must come first in the table.
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_other: elf::SymbolOther(0),
            st_shndx: U16::new(LE, elf::SymbolSection(section as u16)),
        }
    };
    functions.iter().map(symbol).collect()
}

/// The program, with the segments that load at these addresses turned off.
pub fn without_segments_in(program: &[u8], addresses: Range<u64>) -> Result<Vec<u8>> {
    let file = parse(program)?;
    let mut segments = file.elf_program_headers().to_vec();
    for segment in segments.iter_mut().filter(|it| addresses.contains(&it.p_paddr(LE).into())) {
        segment.p_type.set(LE, elf::PT_NULL);
    }
    let (table, start) = (pod::bytes_of_slice(&segments), file.elf_header().e_phoff.get(LE));
    let mut out = program.to_vec();
    out.iter_mut().skip(start as usize).zip(table).for_each(|(byte, new)| *byte = *new);
    Ok(out)
}

fn word(value: usize) -> U32<LittleEndian> {
    U32::new(LE, value as u32)
}

/// The name of the function that holds `address`, as the linker knows it.
pub fn function_at(program: &[u8], address: u32) -> Option<String> {
    let (file, address) = (parse(program).ok()?, u64::from(address | 1));
    let symbol =
        file.symbols().find(|it| (it.address()..it.address() + it.size()).contains(&address))?;
    Some(symbol.name().ok()?.to_owned())
}
