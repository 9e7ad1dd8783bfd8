use clap::CommandFactory;
use clap_complete::Shell;

use crate::Result;

/// Prints a script that completes this command's arguments in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(tazzina completions bash)
  tazzina completions fish > ~/.config/fish/completions/tazzina.fish")]
pub struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub fn run(args: Args) -> Result<()> {
    // Written straight to a closed pipe, it would panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Command::command(), "tazzina", &mut script);
    say!("{}", String::from_utf8_lossy(&script).trim_end());
    Ok(())
}
