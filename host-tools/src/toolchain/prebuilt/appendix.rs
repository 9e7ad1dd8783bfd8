//! Completing a prebuilt program: its settings and its kernels go just after its end in flash.

use std::collections::HashMap;

use object::build::Id;
use object::build::elf::Symbol;
use object::elf::{SHF_WRITE, STB_LOCAL, STT_FUNC};

use super::kernels::{Object, damaged};
use super::relocation;
use crate::Result;
use crate::target::board::Region;
use crate::toolchain::cargo;
use crate::toolchain::elf::{self, Function};

/// In the order of `firmware/appendix.x`.
pub struct Appendix<'a> {
    pub build: u64,
    pub key: [u8; 32],
    pub object: Object<'a>,
}

impl Appendix<'_> {
    /// The ELF of `program` with this appendix, if both fit `flash`.
    pub fn add_to(&self, program: &[u8], flash: Region) -> Result<Vec<u8>> {
        let (object, symbols) = (&self.object, elf::symbols(program)?);
        let start = *symbols.get(&b"_appendix"[..]).ok_or_else(damaged)?;
        // Such as `memcpy`. A local function of the same name may take other arguments by now.
        let in_program = |symbol: &Symbol<'_>| {
            symbols.get(&*symbol.name).copied().filter(|_| symbol.st_bind() != STB_LOCAL)
        };
        let sections = object.reached(vec![object.slice], |it| in_program(it).is_some());

        let mut bytes = [&self.build.to_le_bytes()[..], &self.key].concat();
        let mut offsets = HashMap::new();
        for &id in &sections {
            let section = object.elf.sections.get(id);
            if section.sh_flags.contains(SHF_WRITE) {
                refuse!("the kernels need {} in RAM, and cannot be appended", section.name);
            }
            let end = start as usize + bytes.len();
            let offset =
                end.next_multiple_of(section.sh_addralign.max(1) as usize) - start as usize;
            bytes.resize(offset, 0);
            bytes.extend_from_slice(object.bytes(id));
            offsets.insert(id.index(), offset as u32);
        }
        if let excess @ 1.. = (u64::from(start) + bytes.len() as u64).saturating_sub(flash.end()) {
            return Err(cargo::overflow(excess as usize));
        }

        let appended = |symbol: &Symbol<'_>| {
            Some(start + offsets.get(&symbol.section?.index())? + symbol.st_value as u32)
        };
        for id in &sections {
            for entry in object.relocations(*id) {
                let symbol = object.elf.symbols.get(entry.symbol.ok_or_else(damaged)?);
                let target = in_program(symbol).or_else(|| appended(symbol)).ok_or_else(damaged)?;
                let offset = offsets[&id.index()] + entry.r_offset as u32;
                let place = bytes.get_mut(offset as usize..).ok_or_else(damaged)?;
                relocation::apply(entry.r_type, place, start + offset, target).ok_or_else(
                    || error!("cannot apply relocation {} against {}", entry.r_type.0, symbol.name),
                )?;
            }
        }

        let functions = object.elf.symbols.iter().filter(|it| it.st_type() == STT_FUNC);
        let functions = functions.filter_map(|it| {
            Some(Function { name: &it.name, address: appended(it)?, bytes: it.st_size as u32 })
        });
        elf::with_appendix(program, start, &bytes, &Vec::from_iter(functions))
    }
}
