//! Which instructions a library may use, and the compiler target that follows.

use std::fmt;

use clap::ValueEnum;

use crate::Result;
use crate::target::Core;
use crate::toolchain::cargo::Target;

/// How floats are passed and computed. Each is the `-mfloat-abi` of the same name.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FloatAbi {
    /// With the FPU, and in its registers
    Hard,
    /// Without the FPU; this links with -mfloat-abi=softfp too
    Soft,
}

/// What a library runs on.
#[derive(Clone, Copy)]
pub enum Platform {
    CortexM(Variant),
    /// The PC that this tool runs on.
    Host,
}

#[derive(Clone, Copy)]
pub struct Variant {
    pub core: Core,
    /// Hard unless it is given, if the core can have an FPU.
    pub float_abi: Option<FloatAbi>,
    pub strict_align: bool,
    pub no_dsp: bool,
}

impl Platform {
    pub fn core(self) -> Option<Core> {
        if let Self::CortexM(variant) = self { Some(variant.core) } else { None }
    }

    pub fn uses_fpu(self) -> bool {
        matches!(self, Self::CortexM(variant) if variant.is_hard())
    }

    /// The float ABI of the programs that can link the library.
    pub fn linked_abi(self) -> &'static str {
        match self {
            Self::CortexM(Variant { strict_align: true, .. }) => "either",
            _ if self.uses_fpu() => "hard",
            _ => "soft",
        }
    }

    pub fn library_name(self) -> &'static str {
        match self {
            Self::Host if cfg!(target_env = "msvc") => "tazzina.lib",
            _ => "libtazzina.a",
        }
    }

    /// The flags of `export` that ask for it.
    pub fn flags(self) -> String {
        let Self::CortexM(Variant { core, strict_align, no_dsp, .. }) = self else {
            return "--core host".into();
        };
        let options = [
            (!self.uses_fpu(), " --float-abi soft"),
            (strict_align, " --strict-align"),
            (no_dsp, " --no-dsp"),
        ];
        let options = options.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag));
        format!("--core {core}{}", String::from_iter(options))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CortexM(variant) => variant.fmt(f),
            Self::Host => write!(f, "host, {}", Target::HOST.triple),
        }
    }
}

impl Variant {
    /// Every choice of flags that `core` allows.
    pub fn all_of(core: Core) -> impl Iterator<Item = Self> {
        let options = [(false, false), (false, true), (true, false), (true, true)];
        let with = move |float_abi| {
            options.map(|(strict_align, no_dsp)| Self { core, float_abi, strict_align, no_dsp })
        };
        let all = [None, Some(FloatAbi::Soft)].into_iter().flat_map(with);
        all.filter(|variant| variant.target().is_ok())
    }

    fn is_hard(self) -> bool {
        Target::of(self.core).fpu && self.float_abi != Some(FloatAbi::Soft)
    }

    pub fn target(self) -> Result<Target> {
        let (core, mut target) = (self.core, Target::of(self.core));
        match self.float_abi {
            Some(FloatAbi::Hard) if !target.fpu => {
                refuse!("a {core} has no FPU"; "give --float-abi soft")
            }
            Some(FloatAbi::Soft) => {
                (target.triple, target.fpu) = (target.triple.trim_end_matches("hf"), false);
            }
            _ => {}
        }
        if self.no_dsp && target.dsp && core != Core::CortexM33 {
            refuse!("every {core} has the DSP extension"; "leave out --no-dsp");
        }
        target.dsp &= !self.no_dsp;
        // Helium works in the FPU's registers, and its kernels load unaligned. Without it, an M55
        // has the instructions of an M33.
        if core == Core::CortexM55 && (self.strict_align || !target.fpu) {
            target.cpu = Some(Core::CortexM33);
        }
        if self.strict_align {
            // Only for this target is Rust's own precompiled code strictly aligned too. Naming the
            // core gives the rest its instructions; an M7 has those of an M4.
            target.triple = Target::of(Core::CortexM0).triple;
            target.cpu = target.cpu.or(Some(Core::CortexM4));
        }
        Ok(target)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} float ABI", self.core, if self.is_hard() { "hard" } else { "soft" })?;
        let options = [(self.strict_align, "strict alignment"), (self.no_dsp, "no DSP")];
        options.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, name)| write!(f, ", {name}"))
    }
}
