//! The `tazzina` command.

fn main() -> std::process::ExitCode {
    tazzina_tools::cli::main()
}
