//! The databases of a compose file, and the variables of the application beside them.

use proofbox_report::Files;
use proofbox_syntax::data::entries;
use proofbox_syntax::path::{join, split, tidy};
use proofbox_syntax::{pattern, yaml};
use serde_json::Value;

use super::command::{Command, Variables, values_of};
use super::job::{Job, Step, items, text, variables};
use super::variables::expand;
use super::{dotenv, images};
use crate::mounts::WORK;

const NAMES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// Where the tests run.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// They find the servers at the published ports.
    Host,
    /// In the first service that is built from the repository, if there is one.
    Application,
    Service(&'a str),
}

/// The compose file in a folder, or else at the root.
pub(super) fn find(files: &dyn Files, dir: &str) -> Option<String> {
    [dir, ""].into_iter().flat_map(|dir| NAMES.map(|name| join(dir, name))).find(|path| files.has(path))
}

/// The toolchains that a service's image, or the stages of its Dockerfile, start from.
fn toolchains(files: &dyn Files, service: &Value, context: &str) -> Vec<(String, String)> {
    let name =
        service["build"]["dockerfile"].as_str().map_or("Dockerfile".into(), |name| expand(name, &Variables::new()));
    let dockerfile =
        files.text(&tidy(&join(context, &name))).filter(|_| !service["build"].is_null()).unwrap_or_default();
    let arguments = pattern!(r#"(?m)^ARG +(\w+)="?([^"\s]+)"#).captures_iter(&dockerfile);
    let arguments: Variables = arguments.map(|found| (found[1].to_owned(), found[2].to_owned())).collect();
    let stages = pattern!(r"(?mi)^FROM +(?:--\S+ +)?(\S+)").captures_iter(&dockerfile);
    let all = stages.map(|found| expand(&found[1], &arguments)).chain([text(&service["image"]).to_owned()]);
    all.filter_map(|image| images::toolchain(&image)).collect()
}

/// If the tests run in a service, the job's one step has that service's folder and variables.
pub(super) fn read(files: &dyn Files, path: &str, place: Place<'_>) -> Job {
    let file = yaml::value(&files.text(path).unwrap_or_default());
    let beside = |name: &str| tidy(&join(split(path).0, name));
    let known = dotenv::read(files, &beside(".env"));
    let filled = |text: &str| expand(text, &known);
    let env_of = |service: &Value| -> Variables {
        let of_files = items(&service["env_file"]).iter().map(|one| one["path"].as_str().unwrap_or(text(one)));
        let all =
            of_files.flat_map(|name| dotenv::read(files, &beside(name))).chain(variables(&service["environment"]));
        all.map(|(name, value)| (name, filled(&value))).filter(|(_, value)| !value.contains('$')).collect()
    };
    let services = || entries(&file["services"]).map(|(name, service)| (name, service, env_of(service)));
    let database_of = |service: &Value, env: &Variables| images::database(&filled(text(&service["image"])), env);
    let application = services().find(|(name, service, env)| match place {
        Place::Host => false,
        Place::Application => !service["build"].is_null() && !env.is_empty(),
        Place::Service(wanted) => *name == wanted && database_of(service, env).is_none(),
    });
    let mut job = Job { name: path.into(), ..Job::default() };
    for (name, service, env) in services() {
        let Some((mut database, release)) = database_of(service, &env) else { continue };
        let published =
            items(&service["ports"]).iter().find_map(|one| images::published_port(&filled(text(one)), database.port));
        database.port = published.filter(|_| application.is_none()).unwrap_or(database.port);
        database.host = name.clone();
        job.versions.extend(release);
        job.databases.push(database);
    }
    if let Some((_, service, mut env)) = application {
        let dir = beside(service["build"]["context"].as_str().unwrap_or(text(&service["build"])));
        job.versions.extend(toolchains(files, service, &dir));
        // Variables may name the place where the container has the repository.
        let mounts = items(&service["volumes"]).iter().filter_map(|one| text(one).split_once(':'));
        for (_, rest) in mounts.filter(|(from, _)| beside(from) == dir && from.starts_with('.')) {
            let inside = rest.split(':').next().unwrap_or(rest);
            for value in env.values_mut() {
                if let Some(rest) = value.strip_prefix(inside).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                    *value = format!("{WORK}/{dir}").trim_end_matches('/').to_owned() + rest;
                }
            }
        }
        job.steps.push(Step { dir, env, ..Step::default() });
    }
    job
}

/// What `docker compose up`, `run` or `exec` starts. The job's step is the command that it gives to a service.
pub(super) fn started_by(files: &dyn Files, command: &Command) -> Option<Job> {
    let words = command.words();
    let (["docker", "compose", ..] | ["docker-compose", ..]) = words[..] else { return None };
    let action = words.iter().position(|word| ["up", "run", "exec"].contains(word))?;
    let named = values_of(&words[..action], &["-f", "--file"]).into_iter().map(|path| tidy(&join(&command.dir, &path)));
    let path = named.rev().find(|path| files.has(path)).or_else(|| find(files, &command.dir))?;
    if words[action] == "up" {
        return Some(read(files, &path, Place::Host));
    }
    let with_value = pattern!(r"^(-[evuwpl]|--(env|volume|user|workdir|publish|label|name|entrypoint|index))$");
    let mut at = action + 1;
    while let Some(flag) = words.get(at).filter(|word| word.starts_with('-')) {
        at += 1 + usize::from(with_value.is_match(flag));
    }
    let mut job = read(files, &path, Place::Service(words.get(at)?));
    let step = job.steps.first_mut()?;
    step.script = words[at + 1..].join(" ");
    for given in values_of(&words[action..at], &["-e", "--env"]) {
        let own = given.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        step.env.extend(own.or_else(|| Some((given.clone(), command.env.get(&given)?.clone()))));
    }
    Some(job).filter(|_| at + 1 < words.len())
}
