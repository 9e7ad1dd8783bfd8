//! The `tazzina` command.

fn main() -> std::process::ExitCode {
    tazzina_tools::cli::main(std::env::args_os()).into()
}
