//! Runs the tutorial's commands in one shell, with a copy of the binary on `PATH`, and compares what they print.

use crate::support::*;

const TUTORIAL: &str = include_str!("../../../../docs/tutorial.md");
const SEPARATOR: &str = "--- next command ---";

/// Each command, and the lines that the tutorial shows after it.
fn steps() -> Vec<(&'static str, Vec<&'static str>)> {
    let mut steps: Vec<(&str, Vec<&str>)> = Vec::new();
    let blocks = TUTORIAL.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command, Vec::new())),
            None => steps.last_mut().unwrap().1.push(line),
        }
    }
    steps
}

#[test]
fn the_tutorial_works_as_it_is_written() {
    let (repo, steps) = (Repo::new(&[]), steps());
    let script: String = steps.iter().map(|(command, _)| format!("{command}\necho '{SEPARATOR}'\n")).collect();
    let install = r#"mkdir ../bin ../home && cp "$0" ../bin/proofbox && cd ../home && PATH=${PWD%/*}/bin:$PATH"#;
    let said = run(repo.command("sh").args(["-c", &format!("{install}\n{script}")]).arg(binary()), "");
    assert_eq!(said.out.matches(SEPARATOR).count(), steps.len());
    for ((command, shown), mut output) in steps.iter().zip(said.out.split(SEPARATOR)) {
        // An ellipsis stands for any text.
        for piece in shown.iter().flat_map(|line| line.split('…')) {
            let found = output.split_once(piece);
            output = found.unwrap_or_else(|| panic!("`{command}` lacks {piece:?} in:\n{output}\n{}", said.err)).1;
        }
    }
}
