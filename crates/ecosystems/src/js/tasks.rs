//! The statuses of the commands that a JavaScript task runner ran, as `launchers.cjs` records them.

use std::collections::BTreeMap;

/// Each command's name and status, in the order of the names. A name is the package's folder, `: ` and the command.
pub(super) fn read(files: impl Iterator<Item = String>, run_succeeded: bool) -> Vec<(String, i32)> {
    let mut statuses = BTreeMap::new();
    for text in files {
        // The task runner exited with the failure, and the test command ignored it, as in `pnpm -r lint || true`.
        let is_ignored = run_succeeded && text.lines().any(|line| line == "end");
        for (status, name) in text.lines().filter_map(|line| line.split_once(' ')) {
            let worst = statuses.entry(name.to_owned()).or_insert(0);
            *worst = if is_ignored { 0 } else { status.parse().unwrap_or(1) }.max(*worst);
        }
    }
    statuses.into_iter().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failure_counts_unless_the_test_command_saw_it_and_succeeded() {
        let status = |text: &str, succeeded| super::read([text.to_owned()].into_iter(), succeeded)[0].1;
        assert_eq!(status("2 a: lint\n0 a: lint\nend\n", false), 2);
        assert_eq!(status("2 a: lint\nend\n", true), 0);
        assert_eq!(status("2 a: lint\n", true), 2);
    }
}
