//! Database servers that a job starts on its own machine, and not in a container.

use proofbox_report::{Database, DatabaseKind};
use proofbox_syntax::pattern;

use super::command::{Command, unquote};
use super::job::Job;

fn add(job: &mut Job, database: Database, release: Option<&str>) {
    if job.databases.iter().all(|known| known.kind != database.kind) {
        job.versions.extend(release.map(|release| (database.kind.name().into(), release.into())));
        job.databases.push(database);
    }
}

/// Adds the servers of `systemctl start` and `service … start`, and of `apt-get install`, which starts them too.
/// Returns whether the command does nothing else.
pub(super) fn add_started_by(job: &mut Job, command: &Command) -> bool {
    let words: Vec<String> = command.words.iter().map(|word| unquote(word)).collect();
    let words: Vec<&str> =
        words.iter().map(String::as_str).filter(|word| *word != "sudo" && !word.starts_with('-')).collect();
    let names = match &words[..] {
        ["apt" | "apt-get", "install", names @ ..] | ["systemctl", "start" | "restart", names @ ..] => names,
        ["service", _, "start" | "restart"] => &words[1..2],
        _ => return false,
    };
    let server = pattern!(r"^(?:(postgres)ql(?:-(\d+))?|(redis|mysql)(?:-server)?)(?:\.service)?$");
    let mut is_all = true;
    for name in names {
        let parts: Vec<&str> = server
            .captures(name)
            .map_or(Vec::new(), |found| found.iter().skip(1).flatten().map(|part| part.as_str()).collect());
        let Some(kind) = parts.first().and_then(|name| DatabaseKind::named(name)) else {
            is_all = false;
            continue;
        };
        // The MySQL of GitHub's runners has this password.
        let password = if kind == DatabaseKind::Mysql { "root" } else { "" };
        add(job, Database { password: password.into(), ..Database::new(kind) }, parts.get(1).copied());
    }
    is_all
}

/// Adds the server of a public action. `input` gives the value of one of the action's inputs.
pub(super) fn add_of_action(job: &mut Job, action: &str, input: impl Fn(&str) -> Option<String>) -> bool {
    let (mut database, port, release) = match action {
        "supercharge/redis-github-action" | "shogo82148/actions-setup-redis" => {
            (Database::new(DatabaseKind::Redis), input("redis-port"), None)
        }
        "ikalnytskyi/action-setup-postgres" => {
            let [user, password, name] =
                ["username", "password", "database"].map(|key| input(key).unwrap_or("postgres".into()));
            (
                Database { user, password, name, ..Database::new(DatabaseKind::Postgres) },
                input("port"),
                input("postgres-version"),
            )
        }
        _ => return false,
    };
    database.port = port.and_then(|port| port.parse().ok()).unwrap_or(database.port);
    add(job, database, release.as_deref());
    true
}
