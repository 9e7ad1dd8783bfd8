//! The README and the pages under `docs/`: their commands run, and their links lead somewhere.

use std::fs;
use std::path::PathBuf;

use crate::support::{Emulator, Sandbox, repository};

/// The port that the tutorial's board is on.
const PORT: &str = "/dev/ttyACM0";

fn text_of(page: &str) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

/// Runs a page's `tazzina` commands in one folder, and gives the number of them. What its Python
/// scripts make is among the files that it copies.
fn follow(page: &str) -> usize {
    let (text, sandbox) = (text_of(page).replace("\\\n", ""), Sandbox::new());
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let lines = blocks.flat_map(str::lines).inspect(|line| {
        let copied = line.strip_prefix("cp -R $CHECKOUT/").and_then(|it| it.strip_suffix("/. ."));
        copied.into_iter().for_each(|folder| sandbox.copy_in(folder));
    });
    let commands = lines.filter_map(|line| line.strip_prefix("tazzina "));
    let mut board: Option<Emulator> = None;
    let run = |command: &str| {
        if let Some(refused) = command.strip_suffix("# refused") {
            sandbox.refuses(refused, &[]);
        } else if command.starts_with("flash ") {
            sandbox.run(&format!("{command} -o flashed.bin"));
            let microbit = board.insert(Emulator::new(&sandbox, "-machine microbit"));
            microbit.write(0, &sandbox.read("flashed.bin"));
            microbit.reset();
        } else {
            sandbox.run(&command.replace(PORT, board.as_ref().map_or(PORT, |it| &it.port)));
        }
    };
    commands.map(run).count()
}

#[test]
fn on_device_the_readmes_commands_run() {
    assert_eq!(follow("README.md"), 3);
}

#[test]
fn on_device_the_tutorials_commands_run() {
    assert_eq!(follow("docs/tutorial.md"), 22);
}

#[test]
fn every_command_has_an_example_and_a_row_in_the_manual() {
    let (sandbox, manual) = (Sandbox::new(), text_of("docs/commands.md"));
    let help = sandbox.run("--help").stdout;
    let rows = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = rows.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names: Vec<_> = names.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"build"), "{help}");
    for name in names.into_iter().filter(|&name| name != "help") {
        let help = sandbox.run(&format!("{name} --help")).stdout;
        let examples = help.split_once("Example").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("tazzina {name}")), "{help}");
        assert!(manual.contains(&format!("| `{name}")), "docs/commands.md lacks {name}");
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    let (mut pages, mut seen) = (vec![repository().join("README.md")], Vec::<PathBuf>::new());
    while let Some(page) = pages.pop() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let broken = format!("{} links to {link}", page.display());
            let target = target.canonicalize().expect(&broken);
            if target.extension().is_some_and(|extension| extension == "md") {
                let text = fs::read_to_string(&target).unwrap();
                assert!(anchor.is_empty() || anchors(&text).any(|it| it == anchor), "{broken}");
                if !seen.contains(&target) {
                    seen.push(target.clone());
                    pages.push(target);
                }
            }
        }
    }
}

/// What a link calls each heading.
fn anchors(text: &str) -> impl Iterator<Item = String> {
    text.lines().filter(|line| line.starts_with('#')).map(|line| {
        let heading = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        heading.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    })
}
