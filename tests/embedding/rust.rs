use crate::project::Project;
use crate::support::expect_exit;

#[test]
fn on_device_a_project_embeds_a_model_that_fits() {
    let project = Project::copy_of("tests/embedding/model");
    let stdout = project.run().stdout;
    let answers: Vec<_> = stdout.lines().map(|line| line.split_once(", taken for ")).collect();
    assert_eq!(answers.len(), 6, "{stdout}");
    assert!(answers.into_iter().flatten().filter(|(label, answer)| label == answer).count() == 6);

    traps_unaligned_access(&project, &stdout);

    // The build script stays as it is: only a file that it read changes.
    project.edit("board.toml", "\"16 KiB\"", "\"1 KiB\"");
    let stderr = expect_exit(&mut project.cargo("build"), 101).stderr;
    assert!(stderr.contains("shapes.prototxt: the model needs"), "{stderr}");
    assert!(stderr.contains("bytes of RAM, at its peak in layer \"conv1"), "{stderr}");
}

/// With CCR.UNALIGN_TRP set, opening is refused until rustc has the flag that the error names.
fn traps_unaligned_access(project: &Project, answers: &str) {
    let trapped = "let ccr = 0xE000_ED14 as *mut u32;
        unsafe { ccr.write_volatile(ccr.read_volatile() | 8) };
        let result = classify();
        unsafe { ccr.write_volatile(ccr.read_volatile() & !8) };
        result.unwrap_or_else(|error| println!(\"{error}\"));";
    project.edit("src/main.rs", "classify().unwrap();", trapped);
    let refusal = project.run().stdout;
    assert!(refusal.starts_with("UNALIGN_TRP is set"), "{refusal}");
    assert!(refusal.contains("-C target-feature=+strict-align"), "{refusal}");

    let flags = r#"rustflags = ["-C", "target-feature=+strict-align", "#;
    project.edit(".cargo/config.toml", "rustflags = [", flags);
    assert_eq!(project.run().stdout, answers);
}

#[test]
fn on_device_a_project_embeds_tensors_and_examples_alone() {
    // numpy worked out the sums from the same two files.
    let stdout = Project::copy_of("tests/embedding/data").run().stdout;
    assert_eq!(stdout, include_str!("data/expected.txt"));
}
