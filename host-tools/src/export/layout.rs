//! Where each build system wants the exported files, and the files that describe them to it.

use std::fs;
use std::path::Path;

use clap::ValueEnum;

use super::variant::Platform;
use crate::Result;
use crate::target::Core;

/// Every template says this, which tells it from a file of the user's that has the same name.
const MARK: &str = "Made by `tazzina export`";

/// For an example's `main` and its printing, beside what the library needs.
const EXAMPLE_STACK_BYTES: usize = 1024;

/// The copy of a public key from which CMake exports again.
pub const KEY_FILE: &str = "key.pub";

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("templates/", $name))
    };
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum BuildSystem {
    /// A Zephyr module
    Zephyr,
    /// An Arduino library
    Arduino,
    /// A PlatformIO library
    Platformio,
    /// A CMSIS software pack, for Keil and the CMSIS-Toolbox
    CmsisPack,
}

/// Each folder is empty, or ends in `/`.
pub struct Layout {
    system: Option<BuildSystem>,
    platform: Platform,
    pub headers: &'static str,
    pub sources: &'static str,
    pub libraries: String,
}

/// What the build system's files must say of an export.
pub struct Contents<'a> {
    /// The paths of the images' arrays.
    pub sources: Vec<String>,
    /// The name of the image that the example runs, and whether that has a stream.
    pub example: (&'a str, bool),
    pub stack_bytes: usize,
    pub all_kernels: bool,
    pub has_key: bool,
}

impl Layout {
    pub fn new(system: Option<BuildSystem>, platform: Platform) -> Result<Self> {
        let (headers, sources, libraries) = match (system, platform.core()) {
            (None, _) => ("", "", String::new()),
            (Some(BuildSystem::Arduino), Some(core)) => ("src/", "src/", format!("src/{core}/")),
            (Some(BuildSystem::Platformio), _) | (_, Some(_)) => {
                ("include/", "src/", "lib/".into())
            }
            (_, None) => refuse!(
                "that build system does not link libraries for a PC";
                "leave out --for and use the CMakeLists.txt, or give --core a Cortex-M"
            ),
        };
        Ok(Self { system, platform, headers, sources, libraries })
    }

    /// The paths and texts of the build files and the example. One that would replace a file of the
    /// user's in `folder` gets another name.
    pub fn files(&self, contents: &Contents, folder: &Path) -> Vec<(String, Vec<u8>)> {
        let values = self.values(contents);
        let file = |&(path, template): &(&str, &str)| {
            let fill = |text: String, (name, value): &(_, String)| text.replace(name, value);
            (unused_name(path, folder), values.iter().fold(template.into(), fill).into())
        };
        let cmake = [("CMakeLists.txt", template!("CMakeLists.txt"))];
        cmake.iter().chain(self.system.map_or(&[][..], BuildSystem::templates)).map(file).collect()
    }

    /// None of these holds a user's text, unless it was made an identifier.
    fn values(&self, contents: &Contents) -> Vec<(&'static str, String)> {
        let (platform, (image, has_stream)) = (self.platform, contents.example);
        let mut flags = platform.flags();
        if contents.all_kernels {
            flags += " --all-kernels";
        }
        if contents.has_key {
            flags += &format!(" --key \"${{CMAKE_CURRENT_FUNCTION_LIST_DIR}}/{KEY_FILE}\"");
        }
        let tuning = platform.core().map(|core| format!("--core {core}"));
        let in_pack = |path| format!("        <file category=\"source\" name=\"{path}\"/>\n");
        let example = if has_stream { template!("listen.c") } else { template!("infer.c") };
        let main_stack = (contents.stack_bytes + EXAMPLE_STACK_BYTES).next_multiple_of(1024);
        vec![
            ("@EXAMPLE@", example.into()),
            ("@IMAGE@", format!("tazzina_{image}_image")),
            ("@IMAGES@", contents.sources.join(" ")),
            ("@HEADERS@", self.headers.into()),
            ("@LIBRARIES@", self.libraries.clone()),
            ("@LIBRARY@", platform.library_name().into()),
            ("@PLATFORM@", platform.to_string()),
            ("@VERSION@", env!("CARGO_PKG_VERSION").into()),
            ("@BUILD_FLAGS@", tuning.unwrap_or_default()),
            ("@EXPORT_FLAGS@", flags),
            ("@FLOAT_ABI@", platform.linked_abi().into()),
            ("@USES_FPU@", if platform.uses_fpu() { "y" } else { "n" }.into()),
            ("@MAIN_STACK@", main_stack.to_string()),
            ("@PACK_CONDITIONS@", pack_conditions(platform)),
            ("@PACK_SOURCES@", contents.sources.iter().map(in_pack).collect()),
        ]
    }
}

impl BuildSystem {
    fn templates(self) -> &'static [(&'static str, &'static str)] {
        const PROGRAM: (&str, &str) = ("example/main.c", template!("main.c"));
        const SKETCH: (&str, &str) = ("examples/Infer/Infer.ino", template!("sketch.ino"));
        match self {
            Self::Zephyr => &[
                ("zephyr/module.yml", template!("zephyr/module.yml")),
                ("zephyr/Kconfig", template!("zephyr/Kconfig")),
                ("zephyr/CMakeLists.txt", template!("zephyr/module.cmake")),
                ("example/CMakeLists.txt", template!("zephyr/example.cmake")),
                ("example/prj.conf", template!("zephyr/prj.conf")),
                PROGRAM,
            ],
            Self::Arduino => &[("library.properties", template!("library.properties")), SKETCH],
            Self::Platformio => &[("library.json", template!("library.json")), SKETCH],
            Self::CmsisPack => &[("tazzina.tazzina.pdsc", template!("pack.pdsc")), PROGRAM],
        }
    }
}

fn unused_name(path: &str, folder: &Path) -> String {
    let theirs = folder.join(path);
    if fs::read(&theirs).ok().is_none_or(|text| String::from_utf8_lossy(&text).contains(MARK)) {
        return path.into();
    }
    let ours = format!("{path}.tazzina");
    log::warn!("{} is yours, and stays; the exported one is {ours}", theirs.display());
    ours
}

fn pack_conditions(platform: Platform) -> String {
    let core = platform.core().map(|core| match core {
        Core::CortexM0plus => "Cortex-M0+".into(),
        _ => core.to_string().replace("cortex-m", "Cortex-M"),
    });
    let fpu = if platform.uses_fpu() { "      <deny Dfpu=\"NO_FPU\"/>\n" } else { "" };
    format!("      <require Dcore=\"{}\"/>\n{fpu}", core.unwrap_or_default())
}
