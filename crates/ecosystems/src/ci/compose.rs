//! The databases of a compose file, and the variables of the application beside them.

use proofbox_report::Files;
use proofbox_syntax::data::entries;
use proofbox_syntax::path::{join, split};
use proofbox_syntax::yaml;
use serde_json::Value;

use super::command::{Variables, unquote};
use super::images;
use super::job::{Job, Step, items, text, variables};
use super::variables::expand;

const NAMES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// The compose file in a folder, or else at the root.
pub(super) fn find(files: &dyn Files, dir: &str) -> Option<String> {
    [dir, ""].into_iter().flat_map(|dir| NAMES.map(|name| join(dir, name))).find(|path| files.has(path))
}

/// If the tests run `in_container`, they find the servers at their own ports, and the job's one step has their variables.
pub(super) fn read(files: &dyn Files, path: &str, in_container: bool) -> Job {
    let file = yaml::value(&files.text(path).unwrap_or_default());
    let beside = files.text(&join(split(path).0, ".env")).unwrap_or_default();
    let assigned = beside.lines().filter_map(|line| line.trim().split_once('='));
    let known: Variables = assigned.map(|(name, value)| (name.to_owned(), unquote(value))).collect();
    let filled = |text: &str| expand(text, &known);
    let env_of = |service: &Value| -> Variables {
        let all = variables(&service["environment"]).into_iter().map(|(name, value)| (name, filled(&value)));
        all.filter(|(_, value)| !value.contains('$')).collect()
    };
    let services = || entries(&file["services"]).map(|(name, service)| (name, service, env_of(service)));
    let application =
        services().find(|(_, service, env)| in_container && !service["build"].is_null() && !env.is_empty());
    let mut job = Job { name: path.into(), ..Job::default() };
    for (name, service, env) in services() {
        let Some((mut database, release)) = images::database(&filled(text(&service["image"])), &env) else { continue };
        let published =
            items(&service["ports"]).iter().find_map(|one| images::published_port(&filled(text(one)), database.port));
        database.port = published.filter(|_| application.is_none()).unwrap_or(database.port);
        database.host = name.clone();
        job.versions.extend(release);
        job.databases.push(database);
    }
    job.steps.extend(application.map(|(.., env)| Step { env, ..Step::default() }));
    job
}
