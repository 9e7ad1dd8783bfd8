//! The object with every kernel, and what is left of it when only some are listed.
//!
//! Each function and each constant has a section of its own, so what a kernel needs is what its
//! relocations lead to.

use std::collections::{HashMap, HashSet};

use object::build::Id;
use object::build::elf::{Builder, Relocation, SectionData, SectionId, Symbol};
use object::elf::STB_LOCAL;
use tazzina::kernel;

use crate::{Error, Result};

/// The names that `firmware/c/src/prebuilt.rs` defines and uses. Both stand for a slice: the
/// address of an array of kernels, and its length.
const ALL: &[u8] = b"all_kernels";
const CHOSEN: &[u8] = b"chosen_kernels";

pub struct Object<'a> {
    pub elf: Builder<'a>,
    /// The section that holds the slice.
    pub slice: SectionId,
    /// By the index of each section that has relocations, the one that lists them.
    lists: HashMap<usize, SectionId>,
}

impl<'a> Object<'a> {
    /// The object in `bytes`, whose list has only the kernels of these names, in their order.
    pub fn with_kernels(bytes: &'a [u8], names: &[&str]) -> Result<Self> {
        let mut elf = Builder::read32(bytes).map_err(Error::new)?;
        let all = elf.symbols.iter().find(|it| *it.name == *ALL);
        let slice = all.and_then(|it| it.section).ok_or_else(damaged)?;
        for symbol in elf.symbols.iter_mut().filter(|it| *it.name == *CHOSEN) {
            symbol.section = Some(slice);
        }
        let lists =
            elf.sections.iter().filter_map(|it| Some((it.sh_info_section?.index(), it.id())));
        let mut object = Self { lists: lists.collect(), elf, slice };
        object.shorten_list(names).ok_or_else(damaged)?;
        Ok(object)
    }

    fn shorten_list(&mut self, names: &[&str]) -> Option<()> {
        let array = self.targets(self.slice).next()?.section?;
        let entry_bytes = self.bytes(array).len() / kernel::ALL.len();
        let (mut entries, mut relocations) = (Vec::new(), Vec::new());
        for name in names {
            let start =
                entry_bytes * kernel::ALL.iter().position(|it| it.id().name() == Some(name))?;
            let offset_in_entry = |it: &Relocation| {
                it.r_offset.checked_sub(start as u64).filter(|&at| at < entry_bytes as u64)
            };
            relocations.extend(self.relocations(array).iter().filter_map(|it| {
                Some(Relocation { r_offset: entries.len() as u64 + offset_in_entry(it)?, ..*it })
            }));
            entries.extend_from_slice(&self.bytes(array)[start..][..entry_bytes]);
        }
        let slice = [0, names.len() as u32].map(u32::to_le_bytes).concat();
        for symbol in self.elf.symbols.iter_mut().filter(|it| it.section == Some(array)) {
            symbol.st_size = symbol.st_size.min(entries.len() as u64);
        }
        let sections = &mut self.elf.sections;
        sections.get_mut(self.slice).data = SectionData::Data(slice.into());
        sections.get_mut(array).data = SectionData::Data(entries.into());
        sections.get_mut(*self.lists.get(&array.index())?).data =
            SectionData::Relocation(relocations);
        Some(())
    }

    /// The bytes of an object with only what the header's functions need.
    pub fn library(mut self) -> Result<Vec<u8>> {
        let is_in_header =
            |it: &&Symbol<'_>| it.name.starts_with(b"tazzina_") && it.st_bind() != STB_LOCAL;
        let functions = self.elf.symbols.iter().filter(is_in_header).filter_map(|it| it.section);
        let code = self.reached(functions.collect(), |_| false);
        // An unwinding table is linked to its function, which does not refer to it.
        let tables = self.elf.sections.iter().filter(|it| {
            it.is_alloc() && it.sh_link_section.is_some_and(|function| code.contains(&function))
        });
        let roots = code.iter().copied().chain(tables.map(|it| it.id())).collect();
        let kept = self.reached(roots, |_| false);

        for section in self.elf.sections.iter_mut() {
            let owner = section.sh_info_section.or(section.is_alloc().then(|| section.id()));
            section.delete = owner.is_some_and(|owner| !kept.contains(&owner));
        }
        self.elf.delete_orphans();
        let mut bytes = Vec::new();
        self.elf.write(&mut bytes).map_err(Error::new)?;
        Ok(bytes)
    }

    /// `roots`, and then the sections that they lead to without using a symbol that `is_elsewhere`.
    pub fn reached(
        &self,
        mut roots: Vec<SectionId>,
        is_elsewhere: impl Fn(&Symbol<'_>) -> bool,
    ) -> Vec<SectionId> {
        let (mut seen, mut done) = (HashSet::<_>::from_iter(roots.iter().map(Id::index)), 0);
        while let Some(&section) = roots.get(done) {
            let next = self.targets(section).filter(|it| !is_elsewhere(it));
            roots.extend(next.filter_map(|it| it.section).filter(|it| seen.insert(it.index())));
            done += 1;
        }
        roots
    }

    pub fn bytes(&self, section: SectionId) -> &[u8] {
        match &self.elf.sections.get(section).data {
            SectionData::Data(bytes) => bytes,
            _ => &[],
        }
    }

    pub fn relocations(&self, section: SectionId) -> &[Relocation] {
        let list = self.lists.get(&section.index());
        match list.map(|&list| &self.elf.sections.get(list).data) {
            Some(SectionData::Relocation(relocations)) => relocations,
            _ => &[],
        }
    }

    fn targets(&self, section: SectionId) -> impl Iterator<Item = &Symbol<'a>> {
        self.relocations(section).iter().filter_map(|it| Some(self.elf.symbols.get(it.symbol?)))
    }
}

pub fn damaged() -> Error {
    error!("the prebuilt firmware is damaged").help("install tazzina again")
}
