use std::iter;
use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::Result;
use crate::base::files;
use crate::export::c::{BuildSystem, Export, FloatAbi, Platform, Variant};
use crate::target::Core;

/// Writes a static library, its C header, each flash image as a C array, and a CMakeLists.txt
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    tazzina export kws.bin --core cortex-m4 -o tazzina/\n  \
    tazzina export kws.bin --core cortex-m4 --float-abi soft --for arduino -o libraries/tazzina/\n  \
    tazzina export kws.bin --core host -o tests/tazzina/")]
pub struct Args {
    /// The flash images; the library gets the kernels that they need
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// The core to compile for
    #[arg(long, value_parser = core_or_host())]
    core: CoreOrHost,
    /// The program's -mfloat-abi [default: hard, if the core can have an FPU]
    #[arg(long, value_name = "ABI")]
    float_abi: Option<FloatAbi>,
    /// Makes no unaligned access, for programs that set CCR.UNALIGN_TRP; this is slower
    #[arg(long)]
    strict_align: bool,
    /// For a cortex-m33 without the DSP extension
    #[arg(long)]
    no_dsp: bool,
    /// Lays the folder out for this build system too, with an example
    #[arg(long = "for", value_name = "SYSTEM")]
    system: Option<BuildSystem>,
    /// Includes every kernel, for models that arrive later
    #[arg(long)]
    all_kernels: bool,
    /// Defines TAZZINA_KEY as this public key, for checking signatures
    #[arg(long, value_name = "KEY.pub")]
    key: Option<PathBuf>,
    /// The folder to write to
    #[arg(short, value_name = "DIR")]
    out: PathBuf,
}

/// The name keeps clap from making the flag optional.
type CoreOrHost = Option<Core>;

fn core_or_host() -> impl TypedValueParser<Value = CoreOrHost> {
    let cores = Core::value_variants().iter().filter_map(Core::to_possible_value);
    let host = PossibleValue::new("host").help("This PC, for unit tests");
    PossibleValuesParser::new(cores.chain(iter::once(host)))
        .map(|name| Core::from_str(&name, false).ok())
}

pub fn run(args: Args) -> Result<()> {
    let Args { images, core, float_abi, strict_align, no_dsp, system, all_kernels, key, out } =
        args;
    let platform = match core {
        Some(core) => Platform::CortexM(Variant { core, float_abi, strict_align, no_dsp }),
        None if float_abi.is_some() || strict_align || no_dsp => refuse!(
            "--float-abi, --strict-align and --no-dsp are for a Cortex-M";
            "leave them out with --core host"
        ),
        None => Platform::Host,
    };
    files::expect_writable_folder(&out)?;
    let written = Export { images, platform, system, all_kernels, key }.files(&out)?;
    files::write_folder(&out, &written)?;
    written.iter().for_each(|(name, _)| say!("{}", out.join(name).display()));
    Ok(())
}
