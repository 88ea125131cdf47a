//! What the name of a container image says about a toolchain or a database.

use proofbox_report::{Database, DatabaseKind};
use proofbox_syntax::pattern;

use super::command::Variables;

/// The last part of the name, and the tag.
fn parts(image: &str) -> (&str, &str) {
    let last = image.split('@').next().unwrap_or(image).rsplit('/').next().unwrap_or(image);
    last.split_once(':').unwrap_or((last, ""))
}

/// The tool and its release, as in `python:3.12-slim`, or a dev container's `javascript-node:1-22-bookworm`.
pub(super) fn toolchain(image: &str) -> Option<(String, String)> {
    let (name, tag) = parts(image);
    let tool = match name {
        "python" => "python",
        "node" | "javascript-node" | "typescript-node" => "node",
        "golang" | "go" => "go",
        _ => return None,
    };
    Some((tool.into(), pattern!(r"^(?:\d-)?(\d+(?:\.\d+)*)(?:-|$)").captures(tag)?[1].to_owned()))
}

/// The server that an image starts with these variables, and its major release if the tag has that.
pub(super) fn database(image: &str, env: &Variables) -> Option<(Database, Option<(String, String)>)> {
    let (name, tag) = parts(image);
    let kind = match name {
        "postgis" | "pgvector" => DatabaseKind::Postgres,
        "mariadb" => DatabaseKind::Mysql,
        "valkey" => DatabaseKind::Redis,
        _ => DatabaseKind::named(name)?,
    };
    let get = |names: &[&str]| names.iter().find_map(|name| env.get(*name)).filter(|value| !value.is_empty()).cloned();
    let mut database = Database::new(kind);
    match kind {
        DatabaseKind::Postgres => {
            database.user = get(&["POSTGRES_USER"]).unwrap_or(database.user);
            database.password = get(&["POSTGRES_PASSWORD"]).unwrap_or_default();
            database.name = get(&["POSTGRES_DB"]).unwrap_or_else(|| database.user.clone());
        }
        DatabaseKind::Mysql => {
            database.password = get(&["MYSQL_ROOT_PASSWORD", "MARIADB_ROOT_PASSWORD"]).unwrap_or_default();
            database.name = get(&["MYSQL_DATABASE", "MARIADB_DATABASE"]).unwrap_or_default();
            if let Some(user) = get(&["MYSQL_USER", "MARIADB_USER"]).filter(|user| user != "root") {
                let password = get(&["MYSQL_PASSWORD", "MARIADB_PASSWORD"]).unwrap_or_default();
                (database.user, database.root_password) = (user, std::mem::replace(&mut database.password, password));
            }
        }
        DatabaseKind::Redis => {}
    }
    let release = pattern!(r"^(?:pg)?(\d+)").captures(tag).filter(|_| !["mariadb", "valkey"].contains(&name));
    Some((database, release.map(|release| (kind.name().into(), release[1].to_owned()))))
}

/// The host's port in a mapping like `127.0.0.1:5433:5432/tcp`.
pub(super) fn published_port(mapping: &str, own: u16) -> Option<u16> {
    let mut ports = mapping.trim_end_matches("/tcp").rsplit(':').map(|port| port.parse().ok());
    ports.next()?.filter(|inner| *inner == own).and(ports.next()?)
}
