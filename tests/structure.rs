//! Which module may import which, read from the sources; and what a build script compiles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use proc_macro2::{TokenStream, TokenTree};

use crate::support::{expect_exit, repository};

/// The layers of `core`. Each may import only those before it, and its other modules any of them.
const CORE_ORDER: &[&str] =
    &["arithmetic", "tensor", "wire", "op", "format", "arch", "kernel", "error", "image", "model"];

/// The top-level modules of `host-tools`. Each may import only those before it.
const HOST_ORDER: &[&str] = &[
    "base",
    "ir",
    "import",
    "data",
    "target",
    "compile",
    "estimate",
    "build",
    "toolchain",
    "export",
    "device",
    "report",
    "cli",
];

/// A path, one name a segment. Those of modules start below `crate`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// Every path in its source, as written.
    paths: Vec<Segments>,
    /// What its `use` declarations bring in, by name.
    imports: BTreeMap<String, Segments>,
}

/// A crate's modules, without its tests.
#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(sources: &Path) -> Self {
        let mut modules = Self::default();
        modules.add_file(Vec::new(), &sources.join("lib.rs"), sources);
        modules
    }

    fn add_file(&mut self, name: Segments, file: &Path, folder: &Path) {
        self.0.entry(name.clone()).or_default();
        self.scan(&name, fs::read_to_string(file).unwrap().parse().unwrap(), folder);
    }

    /// Records the paths in `tokens`, and reads the modules that they declare from `folder`.
    fn scan(&mut self, name: &Segments, tokens: TokenStream, folder: &Path) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let (mut rest, mut is_test) = (&tokens[..], false);
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (TokenTree::Ident(word), [TokenTree::Ident(child), body, after @ ..])
                    if word == "mod" =>
                {
                    if !std::mem::take(&mut is_test) {
                        self.add_child(name, child.to_string(), body, folder);
                    }
                    after
                }
                (TokenTree::Ident(word), _) => {
                    let is_use = word == "use";
                    let mut paths = Vec::new();
                    let after = read_paths(if is_use { after } else { rest }, &[], &mut paths);
                    let module = self.0.get_mut(name).unwrap();
                    for path in paths.into_iter().filter(|path| path.len() > 1) {
                        if is_use {
                            module.imports.insert(path[path.len() - 1].clone(), path.clone());
                        }
                        module.paths.push(path);
                    }
                    after
                }
                (TokenTree::Group(group), _) => {
                    is_test = group.stream().to_string().replace(' ', "") == "cfg(test)";
                    self.scan(name, group.stream(), folder);
                    after
                }
                _ => after,
            };
        }
    }

    fn add_child(&mut self, parent: &Segments, child: String, body: &TokenTree, folder: &Path) {
        let folder = folder.join(&child);
        let name = [&parent[..], &[child]].concat();
        if let TokenTree::Group(body) = body {
            self.0.entry(name.clone()).or_default();
            self.scan(&name, body.stream(), &folder);
        } else {
            let files = [folder.with_extension("rs"), folder.join("mod.rs")];
            // A module with a `#[path]` has neither file.
            if let Some(file) = files.iter().find(|file| file.exists()) {
                self.add_file(name, file, &folder);
            }
        }
    }

    /// The module that defines what `path` names in the module `from`, through any re-exports.
    fn resolve(&self, from: &[String], path: &[String]) -> Segments {
        let Some((first, rest)) = path.split_first() else { return from.to_vec() };
        let child = [from, &path[..1]].concat();
        let next = match first.as_str() {
            "crate" => Vec::new(),
            "self" => from.to_vec(),
            "super" => from[..from.len() - 1].to_vec(),
            _ if self.0.contains_key(&child) => child,
            _ => match self.0[from].imports.get(first) {
                Some(import) if import[0] != *first => {
                    return self.resolve(from, &[import, rest].concat());
                }
                _ => return from.to_vec(),
            },
        };
        self.resolve(&next, rest)
    }

    /// Each pair of siblings of which the first imports the second, with an example.
    fn imports_among_siblings(&self) -> BTreeMap<(Segments, Segments), String> {
        let mut edges = BTreeMap::new();
        for (name, module) in &self.0 {
            for path in &module.paths {
                let target = self.resolve(name, path);
                if let Some(depth) = name.iter().zip(&target).position(|(a, b)| a != b) {
                    let pair = (name[..=depth].to_vec(), target[..=depth].to_vec());
                    let example = format!("{} uses {}", name.join("::"), path.join("::"));
                    edges.entry(pair).or_insert(example);
                }
            }
        }
        edges
    }

    /// The imports that lie on a cycle.
    fn cycles(&self) -> Vec<String> {
        let edges = self.imports_among_siblings();
        let leads_to = |start: &Segments, end: &Segments| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(module) = pending.pop() {
                let next = edges.keys().filter(|(from, to)| from == module && seen.insert(to));
                pending.extend(next.map(|(_, to)| to));
            }
            seen.contains(end)
        };
        let on_cycle = edges.iter().filter(|((from, to), _)| leads_to(to, from));
        on_cycle.map(|(_, example)| example.clone()).collect()
    }
}

/// Reads a path such as `a::{b, c::d}` into `paths`, and gives the tokens after it.
fn read_paths<'a>(
    tokens: &'a [TokenTree],
    prefix: &[String],
    paths: &mut Vec<Segments>,
) -> &'a [TokenTree] {
    let is = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(p) if p.as_char() == mark);
    match tokens {
        [TokenTree::Ident(name), rest @ ..] => {
            let mut path = prefix.to_vec();
            path.extend((name != "self" || prefix.is_empty()).then(|| name.to_string()));
            match rest {
                [a, b, rest @ ..] if is(a, ':') && is(b, ':') => read_paths(rest, &path, paths),
                _ => {
                    paths.push(path);
                    rest
                }
            }
        }
        [TokenTree::Group(group), rest @ ..] => {
            let inner: Vec<_> = group.stream().into_iter().collect();
            for branch in inner.split(|token| is(token, ',')).filter(|branch| !branch.is_empty()) {
                read_paths(branch, prefix, paths);
            }
            rest
        }
        _ => {
            paths.push(prefix.to_vec());
            tokens
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    for sources in ["core/src", "host-tools/src"] {
        let cycles = Crate::read(&repository().join(sources)).cycles();
        assert!(cycles.is_empty(), "these imports in {sources} form cycles: {cycles:#?}");
    }
}

#[test]
fn the_core_flows_one_way() {
    let place = |module: &Segments| CORE_ORDER.iter().position(|name| *name == module[0]);
    let mut edges = Crate::read(&repository().join("core/src")).imports_among_siblings();
    edges.retain(|(from, to), _| {
        place(from).is_some_and(|from| place(to).is_none_or(|to| to > from))
    });
    assert!(edges.is_empty(), "these imports go against the order: {:#?}", edges.values());
}

#[test]
fn only_arch_and_arithmetic_depend_on_the_core() {
    const CFGS: [&str; 9] = [
        "thumb1",
        "thumb2",
        "dsp",
        "helium",
        "unaligned",
        "fpu",
        "target_abi",
        "target_arch",
        "target_feature",
    ];
    let mut pending = vec![repository().join("core/src")];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            let children = fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path());
            pending.extend(
                children
                    .filter(|child| !child.ends_with("arch") && !child.ends_with("arithmetic.rs")),
            );
            continue;
        }
        for line in fs::read_to_string(&path).unwrap().lines() {
            let tests_one = line.contains("cfg") && CFGS.iter().any(|name| line.contains(name));
            assert!(!tests_one && !line.contains("cfg_select!"), "{}: {line}", path.display());
        }
    }
}

#[test]
fn the_host_flows_one_way() {
    let place = |module: &Segments| {
        let place = HOST_ORDER.iter().position(|name| *name == module[0]);
        place.unwrap_or_else(|| panic!("give {module:?} a place in HOST_ORDER"))
    };
    let mut edges = Crate::read(&repository().join("host-tools/src")).imports_among_siblings();
    edges.retain(|(from, to), _| place(to) > place(from));
    assert!(edges.is_empty(), "these imports go against the order: {:#?}", edges.values());
}

#[test]
fn a_cycle_is_found_through_lists_re_exports_and_macros() {
    let source = "
        pub use c::C;
        mod a { use crate::{b::{self}, d::D}; }
        mod b { fn f() { println!(\"{}\", super::C); } }
        mod c { mod inner { use crate::a::*; use super::C; } }
        mod d { #[cfg(test)] mod tests { use crate::a; } }";
    let mut modules = Crate([(Vec::new(), Module::default())].into());
    modules.scan(&Vec::new(), source.parse().unwrap(), Path::new(""));
    assert_eq!(modules.cycles(), ["a uses crate::b", "b uses super::C", "c::inner uses crate::a"]);
}

#[test]
fn a_build_script_compiles_nothing_of_the_command() {
    let crates = |features: &[&str]| -> BTreeSet<String> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args("tree --locked -p tazzina-tools -e no-dev --prefix none".split(' '));
        let tree = expect_exit(cargo.args(features).current_dir(repository()), 0).stdout;
        tree.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
    };
    let (lean, full) = (crates(&["--no-default-features"]), crates(&[]));
    for name in ["clap", "serialport", "defmt-decoder", "object"] {
        assert!(full.contains(name) && !lean.contains(name), "{name} in {lean:?}");
    }
    let docs = fs::read_to_string(repository().join("docs/library.md")).unwrap();
    let dependency = docs.lines().find(|line| line.starts_with("tazzina-tools = ")).unwrap();
    assert!(dependency.contains("default-features = false"), "{dependency}");
}
