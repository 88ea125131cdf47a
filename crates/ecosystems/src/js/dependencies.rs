//! What package.json and the lock files of npm, pnpm, yarn and bun name, and how to fetch it with scripts off.

use proofbox_syntax::data::entries;
use proofbox_syntax::path::split;
use proofbox_syntax::{data, pattern, yaml};
use serde_json::Value;

use super::managers::{is_berry, manager};
use crate::project::Project;
use crate::shell::quote;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch};

fn source_of(wanted: &str) -> Option<String> {
    if let Some(folder) = wanted.strip_prefix("file:").or(wanted.strip_prefix("link:")).or(wanted.starts_with(['.', '/']).then_some(wanted)) {
        Some(format!("path {folder}"))
    } else if pattern!(r"^(git|github:|gitlab:|bitbucket:|gist:|ssh:|exec:|[\w.-]+/[\w.-]+(#|$))|\.git(#|$)|^https?://(github|gitlab|bitbucket)\.\w+/[^/]+/[^/]+$").is_match(wanted) {
        Some(format!("git {wanted}"))
    } else {
        wanted.contains("://").then(|| format!("url {wanted}"))
    }
}

fn declared(name: &str, wanted: &Value, found: &mut Vec<Dependency>) {
    let Some(wanted) = wanted.as_str() else {
        return entries(wanted)
            .for_each(|(inner, wanted)| declared(if inner == "." { name } else { inner }, wanted, found));
    };
    // `npm:other@1` installs another package under this name.
    let (name, wanted) = wanted.strip_prefix("npm:").map_or((name, wanted), |alias| {
        alias.rsplit_once('@').filter(|(other, _)| !other.is_empty()).unwrap_or((alias, ""))
    });
    let source = source_of(wanted);
    let version = if source.is_some() { "" } else { wanted };
    found.extend((!wanted.starts_with("workspace:")).then(|| Dependency { source, ..Dependency::new(name, version) }));
}

fn of_package(package: &Value) -> Vec<Dependency> {
    let mut found = Vec::new();
    let tables = entries(package).filter(|(key, _)| {
        key.to_ascii_lowercase().ends_with("dependencies") || ["overrides", "resolutions"].contains(&key.as_str())
    });
    for (name, wanted) in tables.map(|(_, table)| table).chain([&package["pnpm"]["overrides"]]).flat_map(entries) {
        declared(name, wanted, &mut found);
    }
    for hook in ["preinstall", "install", "postinstall", "prepare"] {
        found.extend(
            package["scripts"][hook].as_str().map(|script| Dependency {
                install_script: true,
                ..Dependency::new(format!("({hook} script)"), script)
            }),
        );
    }
    found
}

/// A lock file's address is the registry's own only if it ends as the registry would have it for this package.
fn locked(name: &str, version: &str, resolved: Option<&str>, checksum: Option<&str>) -> Dependency {
    let resolved =
        resolved.map(|address| address.split('#').next().filter(|_| address.contains(".tgz")).unwrap_or(address));
    let origin =
        resolved.and_then(|address| address.strip_suffix(&format!("/{name}/-/{}-{version}.tgz", split(name).1)));
    let source = resolved.filter(|_| origin.is_none()).and_then(source_of);
    Dependency {
        source,
        origin: origin.map(Into::into),
        checksum: checksum.map(Into::into),
        ..Dependency::new(name, version)
    }
}

fn of_npm_lock(lock: &Value, found: &mut Vec<Dependency>) {
    let packages =
        entries(&lock["packages"]).filter_map(|(path, package)| Some((path.rsplit_once("node_modules/")?.1, package)));
    let nested = entries(&lock["dependencies"])
        .filter(|(_, package)| lock["packages"].is_null() && package.is_object())
        .map(|(name, package)| (name.as_str(), package));
    for (name, package) in packages.chain(nested).filter(|(_, package)| package["link"] != true) {
        let text = |key: &str| package[key].as_str();
        let one = locked(
            text("name").unwrap_or(name),
            text("version").unwrap_or_default(),
            text("resolved"),
            text("integrity"),
        );
        found.push(Dependency { install_script: package["hasInstallScript"] == true, ..one });
        of_npm_lock(package, found);
    }
}

fn value<'a>(entry: &'a str, pattern: &regex::Regex) -> Option<&'a str> {
    Some(pattern.captures(entry)?.get(1)?.as_str())
}

/// Since pnpm 11 the file can have two documents: one for pnpm itself and its plugins, and one for the project.
fn of_pnpm_lock(text: &str) -> Vec<Dependency> {
    let Some(documents) = yaml::documents(text) else {
        // pnpm's parser may accept it, so any edit counts as a new checksum.
        return vec![Dependency { checksum: Some(text.into()), ..Dependency::new("(unreadable lock file)", "") }];
    };
    let package = |(key, entry): (&String, &Value)| {
        // `a@1.0.0`; in older formats `/a@1.0.0(peer@2.0.0)` or `/a/1.0.0_peer@2.0.0`.
        let parts = pattern!(r"^/?((?:@[^/]+/)?[^@/]+)(?:@([^(]+)|/([^_(]+))").captures(key);
        let part = |group| Some(parts.as_ref()?.get(group)?.as_str());
        let (name, version) =
            (entry["name"].as_str().or(part(1)).unwrap_or(key), part(2).or(part(3)).unwrap_or_default());
        let resolution = |key: &str| entry["resolution"][key].as_str();
        let known = locked(name, version, resolution("tarball"), Some(resolution("integrity").unwrap_or_default()));
        let source = known
            .source
            .or_else(|| Some(format!("git {}#{}", resolution("repo")?, resolution("commit").unwrap_or_default())))
            .or_else(|| Some(format!("path {}", resolution("directory")?)))
            .or_else(|| source_of(version));
        // Without an address, the package comes from the configured registry.
        let origin = known.origin.or_else(|| source.is_none().then(|| "(configured)".into()));
        Dependency { source, origin, install_script: entry["requiresBuild"] == "true", ..known }
    };
    documents.iter().flat_map(|document| entries(&document["packages"])).map(package).collect()
}

fn of_pnpm_workspace(settings: &Value, found: &mut Vec<Dependency>) {
    let catalogs = entries(&settings["catalogs"]).map(|(_, catalog)| catalog);
    let tables = ["catalog", "overrides", "configDependencies"].map(|key| &settings[key]);
    tables.into_iter().chain(catalogs).flat_map(entries).for_each(|(name, wanted)| declared(name, wanted, found));
}

fn registries(settings: &str) -> impl Iterator<Item = Dependency> {
    pattern!(r#"(?mi)^[^#;\n]*registry\w*["':= ]+(\w+://[^\s"']+)"#)
        .captures_iter(settings)
        .map(|setting| Dependency::index(&setting[1]))
}

fn of_yarn_lock(text: &str) -> Vec<Dependency> {
    let package = |entry: regex::Captures<'_>| {
        let body = &entry[2];
        let resolved = value(body, pattern!(r#"(?m)^  resol(?:ved "|ution: "@?[^@]+@)([^"]+)"#))
            .filter(|address| !address.starts_with("npm:") && !address.starts_with("patch:"));
        let checksum = value(body, pattern!(r"(?m)^  (?:integrity|checksum:) (\S+)"));
        let version = value(body, pattern!(r#"(?m)^  version:? "?([^"\s]+)"#))?;
        (!resolved.is_some_and(|address| address.starts_with("workspace:")))
            .then(|| locked(&entry[1], version, resolved, checksum))
    };
    pattern!(r#"(?m)^"?(@?[^@\s"]+)@.*:\n((?:  .*\n?)*)"#).captures_iter(text).filter_map(package).collect()
}

/// Each package is a list of `name@version`, the tarball's address unless that is the registry's, and at last a checksum.
fn of_bun_lock(text: &str) -> Vec<Dependency> {
    let Some(lock) = data::value("bun.json", text) else {
        return vec![Dependency { checksum: Some(text.into()), ..Dependency::new("(unreadable lock file)", "") }];
    };
    let package = |(_, entry): (&String, &Value)| {
        let (_, [name, version]) = pattern!(r"^(@?[^@]+)@(.*)").captures(entry[0].as_str()?)?.extract();
        let address = entry[1]
            .as_str()
            .filter(|address| address.contains("://"))
            .or(Some(version).filter(|version| version.contains(':')));
        (!version.starts_with("workspace:"))
            .then(|| locked(name, version, address, entry.as_array().and_then(|all| all.last()?.as_str())))
    };
    entries(&lock["packages"]).filter_map(package).collect()
}

pub(super) fn read(path: &str, text: &str) -> Vec<Dependency> {
    let (mut found, text) = (Vec::new(), &text.replace("\r\n", "\n"));
    match split(path).1 {
        "package.json" => found = of_package(&data::value(path, text).unwrap_or_default()),
        "package-lock.json" | "npm-shrinkwrap.json" => {
            of_npm_lock(&data::value(path, text).unwrap_or_default(), &mut found)
        }
        "pnpm-lock.yaml" => found = of_pnpm_lock(text),
        "yarn.lock" => found = of_yarn_lock(text),
        "bun.lock" | "bun.lockb" => found = of_bun_lock(text),
        "pnpm-workspace.yaml" => {
            of_pnpm_workspace(&yaml::value(text), &mut found);
            found.extend(registries(text));
        }
        _ => found.extend(registries(text)),
    }
    found
}

pub(super) fn fetch(project: &Project<'_>, suite: &Suite, arriving: &[&Dependency]) -> Result<Fetch, String> {
    // A package from git is built as it is fetched, whatever the flags say.
    if let Some(odd) = arriving.iter().find(|new| new.is_from("git") || new.is_from("registry")) {
        return Err(format!(
            "{} does not come from this machine's registry, and fetching it could run its code",
            odd.name
        ));
    }
    let (command, rebuild) = match manager(project, &project.data("package.json")) {
        "pnpm" => ("pnpm install --no-frozen-lockfile --ignore-scripts --ignore-pnpmfile", "pnpm rebuild"),
        "yarn" if is_berry(project) => ("yarn install --no-immutable --mode=skip-build", "yarn rebuild"),
        "yarn" => ("yarn install --ignore-scripts", "npm rebuild"),
        "bun" => ("bun install --ignore-scripts", "npm rebuild"),
        _ => ("npm install --ignore-scripts", "npm rebuild"),
    };
    let install = match &suite.refresh {
        Some(configured) if suite.refresh == suite.setup => configured.clone(),
        Some(hooks) => format!("{rebuild} && {hooks}"),
        None => rebuild.to_owned(),
    };
    let names: Vec<_> = arriving.iter().take(1000).map(|new| quote(&new.name)).collect();
    let tell = r#"! grep -qsE '"(pre|post)?install" *:' "node_modules/$name/package.json" || echo "proofbox: has an install script: $name""#;
    let command = format!("{command} && for name in {}; do {tell}; done", names.join(" "));
    Ok(Fetch { prefetch: None, command, install: Some(install) })
}
