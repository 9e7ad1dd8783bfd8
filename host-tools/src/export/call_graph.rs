//! The code that a library's functions need, and a bound on their stack, read from its object.
//!
//! Each function and each constant has a section of its own, so relocations say what uses what. A
//! call through a pointer may go to any function whose address its kernel takes, within the limits
//! of [`Scope::allows`]. Nothing on the way to a kernel, or in one, is recursive.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use object::build::Id;
use object::build::elf::{Builder, SectionData, SectionId};
use object::elf::{self, STB_LOCAL};

use super::thumb::Frame;
use crate::Result;

/// The slice of kernels, which `firmware/c` names for this.
const KERNELS: &[u8] = b"chosen_kernels";

/// Functions that the stack figure leaves out. They format text, check signatures, or call the
/// program's own flash driver.
const UNBOUNDED: [&str; 4] = ["error_text", "signed", "slots", "first_pass"];

/// A function or a constant, by its place in [`CallGraph::parts`].
pub type PartId = usize;

#[derive(Default)]
struct Part {
    /// Its section's, which holds the mangled name of a function.
    name: String,
    bytes: usize,
    /// `None` for a constant.
    frame: Option<Frame>,
    calls: BTreeSet<PartId>,
    /// What it takes the address of, in order.
    addresses: Vec<PartId>,
}

pub struct CallGraph {
    parts: Vec<Part>,
    /// The header's, without `tazzina_`.
    functions: BTreeMap<String, PartId>,
    /// The entry of each kernel, in the order of the library's list.
    pub kernels: Vec<PartId>,
}

/// Where pointers may lead while one kernel is at work.
struct Scope {
    kernel: Option<PartId>,
    own: Vec<PartId>,
    runtime: Vec<PartId>,
    /// Opening a model checks each layer, and runs none.
    is_opening: bool,
}

impl CallGraph {
    pub fn read(object: &Builder<'_>) -> Result<Self> {
        // Unwinding tables, which link to their functions, shrink to almost nothing in a program.
        let own = object.sections.iter().filter(|it| it.is_alloc() && it.sh_link_section.is_none());
        let ids = Vec::from_iter(own.map(|it| it.id()));
        let places: HashMap<_, PartId> = ids.iter().map(Id::index).zip(0..).collect();
        let place = |id: Option<SectionId>| places.get(&id?.index()).copied();

        let (mut functions, mut list) = (BTreeMap::new(), None);
        // Mapping symbols say where instructions and data start.
        let mut mappings = vec![BTreeMap::new(); places.len()];
        for symbol in object.symbols.iter() {
            let Some(part) = place(symbol.section) else { continue };
            match (&*symbol.name, symbol.name.strip_prefix(b"tazzina_")) {
                ([b'$', kind, ..], _) => _ = mappings[part].insert(symbol.st_value, *kind == b't'),
                (KERNELS, _) => list = Some(part),
                (_, Some(name)) if symbol.st_bind() != STB_LOCAL => {
                    functions.insert(String::from_utf8_lossy(name).into_owned(), part);
                }
                _ => {}
            }
        }

        let part = |(id, mapping): (SectionId, BTreeMap<u64, bool>)| {
            let section = object.sections.get(id);
            let bytes = if let SectionData::Data(bytes) = &section.data { &**bytes } else { &[] };
            let is_code = |at| mapping.range(..=at as u64).next_back().is_none_or(|(_, is)| *is);
            Part {
                name: String::from_utf8_lossy(&section.name).into_owned(),
                bytes: bytes.len().next_multiple_of(section.sh_addralign.max(1) as usize),
                frame: section
                    .sh_flags
                    .contains(elf::SHF_EXECINSTR)
                    .then(|| Frame::of(bytes, is_code)),
                ..Part::default()
            }
        };
        let mut parts = Vec::from_iter(ids.into_iter().zip(mappings).map(part));
        for section in object.sections.iter() {
            let (Some(user), SectionData::Relocation(relocations)) =
                (place(section.sh_info_section), &section.data)
            else {
                continue;
            };
            for relocation in relocations {
                let used = relocation.symbol.and_then(|it| place(object.symbols.get(it).section));
                let Some(used) = used.filter(|&used| used != user) else { continue };
                match relocation.r_type {
                    elf::R_ARM_THM_PC22 | elf::R_ARM_THM_JUMP24 | elf::R_ARM_THM_JUMP19 => {
                        parts[user].calls.insert(used);
                    }
                    _ => parts[user].addresses.push(used),
                }
            }
        }

        let list = list.ok_or_else(|| error!("the C library has no list of kernels"))?;
        // Cutting the list loose leaves what the header's functions need with no kernel.
        let array = parts[list].addresses.first().copied();
        let kernels = array.map(|it| std::mem::take(&mut parts[it].addresses)).unwrap_or_default();
        array.into_iter().for_each(|it| parts[it].bytes = 0);
        Ok(Self { parts, functions, kernels })
    }

    /// Those of the header's functions whose names, without `tazzina_`, are wanted.
    pub fn functions(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PartId> {
        self.functions.iter().filter(|(name, _)| is_wanted(name)).map(|(_, &part)| part).collect()
    }

    pub fn bytes(&self, part: PartId) -> usize {
        self.parts[part].bytes
    }

    /// All that a linker keeps for `roots`, but for kernels that are not among them.
    pub fn needed_by(&self, roots: &[PartId]) -> BTreeSet<PartId> {
        let (mut needed, mut pending) = (BTreeSet::new(), roots.to_vec());
        while let Some(part) = pending.pop() {
            if needed.insert(part) {
                pending.extend(self.parts[part].calls.iter().chain(&self.parts[part].addresses));
            }
        }
        needed
    }

    /// The most stack that a call on a handle, a split or perhaps a stream takes with these kernels.
    pub fn stack_bytes(&self, kernels: &[PartId], with_streams: bool) -> usize {
        let roots = self.functions(|name| {
            !UNBOUNDED.iter().any(|word| name.contains(word))
                && (with_streams || !name.starts_with("stream"))
        });
        let scope = |kernel: Option<PartId>| Scope {
            kernel,
            own: self.pointed_to(kernel.as_slice()),
            runtime: self.pointed_to(&roots),
            is_opening: false,
        };
        let mut deepest = 0;
        for mut scope in kernels.iter().copied().map(Some).chain([None]).map(scope) {
            for &root in &roots {
                scope.is_opening = self.functions.get("open") == Some(&root);
                deepest = deepest.max(self.depth(root, &scope, &mut Vec::new()));
            }
        }
        deepest
    }

    fn pointed_to(&self, roots: &[PartId]) -> Vec<PartId> {
        let taken = self.needed_by(roots).into_iter().flat_map(|it| &self.parts[it].addresses);
        let functions = taken.copied().filter(|&it| self.parts[it].frame.is_some());
        Vec::from_iter(BTreeSet::from_iter(functions))
    }

    fn depth(&self, function: PartId, scope: &Scope, callers: &mut Vec<PartId>) -> usize {
        let Part { frame: Some(frame), calls, .. } = &self.parts[function] else { return 0 };
        if callers.contains(&function) {
            return 0;
        }
        callers.push(function);
        let mut callees = Vec::from_iter(calls.iter().copied());
        if frame.calls_through_pointers {
            let is_in_kernel = scope.kernel.is_some_and(|kernel| callers.contains(&kernel));
            let targets = if is_in_kernel { &scope.own } else { &scope.runtime };
            callees.extend(targets.iter().chain(&scope.kernel).filter(|&&callee| {
                let is_entry = scope.kernel == Some(callee);
                scope.allows(&self.parts[function].name, &self.parts[callee].name, is_entry)
            }));
        }
        let below = callees.into_iter().map(|callee| self.depth(callee, scope, callers)).max();
        callers.pop();
        frame.bytes + below.unwrap_or(0)
    }
}

impl Scope {
    /// What `core` says of its pointers: only `perform_units` has a `dyn Routine`, and `take_call`
    /// calls no kernel but `CONTROL`.
    fn allows(&self, caller: &str, callee: &str, is_entry: bool) -> bool {
        if callee.contains("Routine") {
            return caller.contains("perform_units")
                && !(self.is_opening && callee.contains("3run"));
        }
        !is_entry || !caller.contains("take_call") || callee.contains("steer")
    }
}
