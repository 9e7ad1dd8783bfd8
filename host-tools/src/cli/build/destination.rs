//! Writing a built image, as it is or in a flasher's format.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::DEPLOYING;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::Format;
use crate::device::deploy::contents::Contents;
use crate::device::deploy::uf2;
use crate::target::board::Board;
use crate::{Built, Result};

#[derive(clap::Args)]
pub struct DestinationArgs {
    /// Where a .hex, .uf2 or .elf file puts the flash image [default: the board's image area]
    #[arg(long, value_parser = address, help_heading = DEPLOYING)]
    address: Option<u32>,
    /// Writes a rule for Make, Ninja or CMake that names the files which went into the flash image
    #[arg(long, value_name = "FILE.d", help_heading = DEPLOYING)]
    depfile: Option<PathBuf>,
}

impl DestinationArgs {
    /// Refuses what can be told before any work is done.
    pub fn check(&self, out: &Path, board: Option<&Path>) -> Result<()> {
        self.depfile.as_deref().map(files::expect_writable).transpose()?;
        match Format::of(out) {
            Format::Uf2 => {
                uf2::family(board.map(Board::find).transpose()?.as_ref()).in_file(out)?;
            }
            Format::Hex | Format::Elf if self.address.is_none() && board.is_none() => {
                refuse!("{} needs the image's address", out.display(); "give --board or --address");
            }
            _ => {}
        }
        Ok(())
    }

    pub fn write(&self, out: &Path, built: &Built, inputs: &BTreeSet<PathBuf>) -> Result<()> {
        let mut written = vec![(out, self.encode(out, built)?)];
        if let Some(depfile) = &self.depfile {
            written.push((depfile, rule(out, inputs)?.into_bytes().into()));
        }
        files::write_all(&written)
    }

    fn encode<'b>(&self, out: &Path, built: &'b Built) -> Result<Cow<'b, [u8]>> {
        let (board, image, format) = (built.board.as_ref(), built.bytes(), Format::of(out));
        // Other commands read the raw image, so it never has slot records after it.
        if format == Format::Raw {
            return Ok(image.into());
        }
        let mut contents = Contents::default();
        match (board, self.address) {
            (Some(board), Some(address)) => contents.install_at(board, address, image)?,
            (Some(board), None) => contents.install(board, image)?,
            (None, address) => contents.add(address.unwrap_or(0), image)?,
        }
        Ok(format.encode(&contents, board).in_file(out)?.into())
    }
}

/// As a C compiler's `-MD` writes it. The inputs are absolute, since CMake would look for others in
/// its build folder.
fn rule(out: &Path, inputs: &BTreeSet<PathBuf>) -> Result<String> {
    let word = |path: &Path| {
        let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        text.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ")
    };
    let line = |path| Ok(format!(" \\\n  {}", word(&std::path::absolute(path)?)));
    Ok(format!("{}:{}\n", word(out), inputs.iter().map(line).collect::<Result<String>>()?))
}

fn address(text: &str) -> Result<u32, &'static str> {
    let text = text.replace('_', "").to_lowercase();
    let number =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
    number.map_err(|_| "expected a 32-bit address, such as 0x08040000")
}
