//! The commands that create and start a suite's databases.

use proofbox_report::Database;
use proofbox_syntax::pattern;

use crate::suite::Suite;

fn command(action: &str, database: &Database) -> String {
    let Database { kind, port, user, password, name, root_password, .. } = database;
    shell_words::join([
        "proofbox-database",
        action,
        kind.name(),
        &port.to_string(),
        user,
        password,
        name,
        root_password,
    ])
}

impl Suite {
    /// Makes their data folders, once for each setup.
    pub fn create_databases(&self) -> Option<String> {
        self.databases.iter().map(|database| command("create", database)).reduce(|one, next| format!("{one} && {next}"))
    }

    /// The commands that start each on a fresh copy of its data.
    pub fn database_starts(&self) -> impl Iterator<Item = String> {
        self.databases.iter().map(|database| command("start", database))
    }

    /// Lines of shell that start them all, or else end the script.
    pub fn start_databases(&self) -> String {
        self.database_starts().map(|start| start + " || exit\n").collect()
    }

    /// False for the builds and linters that are known to read nothing but files.
    pub fn may_need_databases(&self, command: &str) -> bool {
        let reads_only_files =
            pattern!(r"^(\S*/)?(ruff|flake8|black|isort|eslint|prettier|biome|tsc|cargo fmt|go vet|cp|mkdir) [^;&|]*$");
        !self.databases.is_empty() && !reads_only_files.is_match(command)
    }
}
