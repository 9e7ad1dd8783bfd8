use crate::project::Project;
use crate::support::expect_exit;

#[test]
fn a_project_embeds_a_model_that_fits() {
    let project = Project::copy_of("tests/embedding/model");
    let stdout = project.run().stdout;
    let answers: Vec<_> = stdout.lines().map(|line| line.split_once(", taken for ")).collect();
    assert_eq!(answers.len(), 6, "{stdout}");
    assert!(answers.into_iter().flatten().filter(|(label, answer)| label == answer).count() == 6);

    // The build script stays as it is: only a file that it read changes.
    project.edit("board.toml", "\"16 KiB\"", "\"1 KiB\"");
    let stderr = expect_exit(&mut project.cargo("build"), 101).stderr;
    assert!(stderr.contains("shapes.prototxt: the model needs"), "{stderr}");
    assert!(stderr.contains("bytes of RAM, at its peak in layer \"conv1\""), "{stderr}");
}

#[test]
fn a_project_embeds_tensors_and_examples_alone() {
    // numpy worked out the sums from the same two files.
    let stdout = Project::copy_of("tests/embedding/data").run().stdout;
    assert_eq!(stdout, include_str!("data/expected.txt"));
}
