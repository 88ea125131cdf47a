//! Compares what the base and the change depend on, and plans how to fetch the difference.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_report::{DependencyChange, DependencyEdit, Files};
use proofbox_syntax::path::{below, extension, join, split, tidy};
use proofbox_syntax::{data, harness, pattern};

use crate::project::Project;
use crate::registry::{is_manifest, package_managers};
use crate::suite::Suite;
use crate::traits::ecosystem::Ecosystem;
use crate::traits::package_manager::{Dependency, Fetch, FetchView, PackageManager};

fn read(manager: &dyn PackageManager, files: &dyn Files, path: &str) -> BTreeSet<Dependency> {
    let wanted = manager.is_manifest(path) && (!harness::in_test_folder(path) || manager.counts_in_test_folder(path));
    files
        .text(path)
        .filter(|_| wanted)
        .map(|text| manager.dependencies(path, &text))
        .unwrap_or_default()
        .into_iter()
        .collect()
}

pub fn changes(base: &dyn Files, change: &dyn Files, changed: &BTreeSet<String>) -> Vec<DependencyChange> {
    let mut all: Vec<DependencyChange> = Vec::new();
    for (ecosystem, manager) in package_managers() {
        let mut paths: Vec<&String> = changed.iter().filter(|path| manager.is_manifest(path)).collect();
        paths.sort_by_key(|path| data::is_lock(path));
        let in_use: BTreeSet<Dependency> = if paths.is_empty() {
            continue;
        } else {
            base.paths().into_iter().flat_map(|path| read(manager, base, path)).collect()
        };
        for path in paths {
            let (old, new) = (read(manager, base, path), read(manager, change, path));
            let mut by_name: BTreeMap<&str, (Vec<&Dependency>, Vec<&Dependency>)> = BTreeMap::new();
            old.iter().for_each(|was| by_name.entry(&was.name).or_default().0.push(was));
            new.iter().for_each(|is| by_name.entry(&is.name).or_default().1.push(is));
            for found in by_name.values().filter_map(|(was, is)| compare(ecosystem, base, path, was, is, &in_use)) {
                // A lock file's entry is merged into its manifest's, and adds the source and the install script.
                match all.iter_mut().find(|told| {
                    told.name == found.name && told.ecosystem == found.ecosystem && found.locked_only && !told.known
                }) {
                    Some(told) => {
                        (told.install_script, told.source) =
                            (told.install_script || found.install_script, told.source.take().or(found.source))
                    }
                    None => all.push(found),
                }
            }
        }
    }
    all
}

fn compare(
    ecosystem: &dyn Ecosystem,
    base: &dyn Files,
    path: &str,
    was: &[&Dependency],
    is: &[&Dependency],
    in_use: &BTreeSet<Dependency>,
) -> Option<DependencyChange> {
    let differ = |one: &Option<String>, other: &Option<String>| one.is_some() && other.is_some() && one != other;
    let same = |one: &Dependency, other: &Dependency| {
        (&one.name, &one.version, &one.source) == (&other.name, &other.version, &other.source)
            && !differ(&one.origin, &other.origin)
            && !differ(&one.checksum, &other.checksum)
            && (other.install_script || !one.install_script)
    };
    let arriving: Vec<&Dependency> = is.iter().copied().filter(|new| !was.iter().any(|old| same(new, old))).collect();
    let first = arriving.first().or(was.iter().find(|old| !is.iter().any(|new| new.version == old.version)))?;
    let moves = |new: &&Dependency| {
        was.iter().all(|old| old.source != new.source) || was.iter().any(|old| old.version == new.version)
    };
    let change = match (was.is_empty(), arriving.is_empty()) {
        (true, _) => DependencyEdit::Added,
        (_, true) => DependencyEdit::Removed,
        _ if arriving.iter().any(moves) => DependencyEdit::Resourced,
        _ => DependencyEdit::Reversioned,
    };
    let strange_origin = |new: &&Dependency| {
        let mut origins = in_use.iter().filter_map(|known| known.origin.as_ref()).peekable();
        new.origin
            .as_ref()
            .filter(|origin| origins.peek().is_some() && origins.all(|known| known != *origin))
            .map(|origin| format!("registry {origin}"))
    };
    let is_own_project = |new: &Dependency| {
        let folder = new
            .source
            .as_deref()
            .and_then(|source| source.strip_prefix("path "))
            .map(|folder| tidy(&join(split(path).0, folder)));
        folder.is_some_and(|folder| base.has(&join(&folder, split(path).1)))
    };
    let is_near = |known: &&Dependency| {
        known.name.len() > 3
            && strsim::damerau_levenshtein(&known.name, &first.name) <= 1 + usize::from(known.name.len() > 9)
    };
    let is_new_name = change == DependencyEdit::Added && in_use.iter().all(|known| known.name != first.name);
    let versions = |all: &[&Dependency]| {
        (!all.is_empty()).then(|| {
            all.iter()
                .map(|one| one.version.as_str())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join(", ")
        })
    };
    Some(DependencyChange {
        ecosystem: ecosystem.name().into(),
        name: first.name.clone(),
        change,
        from: versions(was),
        to: versions(is),
        path: path.to_owned(),
        locked_only: data::is_lock(path),
        source: arriving
            .iter()
            .find_map(|new| new.source.clone().or_else(|| strange_origin(new)))
            .map(|source| pattern!(r"://[^/@\s]*:[^/@\s]*@").replace(&source, "://").into_owned()),
        install_script: arriving.iter().any(|new| new.install_script),
        resembles: in_use.iter().filter(|_| is_new_name).find(is_near).map(|known| known.name.clone()),
        known: change == DependencyEdit::Added
            && arriving.iter().all(|new| is_own_project(new) || in_use.iter().any(|known| same(new, known))),
    })
}

/// `suite` is as the change has it. `None` if its dependencies are the base's.
pub fn fetch(
    base: &dyn Files,
    change: &dyn Files,
    suite: &Suite,
    changes: &[DependencyChange],
) -> Option<Result<Fetch, String>> {
    let project = Project { files: change, dir: &suite.dir };
    let of_ecosystem = |(ecosystem, manager): (&dyn Ecosystem, &dyn PackageManager)| {
        let own = |edit: &&DependencyChange| {
            edit.ecosystem == ecosystem.name()
                && below(&suite.dir, &edit.path)
                    .is_some_and(|path| !path.contains('/') || ecosystem.covers(&project, split(path).0))
        };
        let paths: BTreeSet<&str> = changes.iter().filter(own).map(|edit| edit.path.as_str()).collect();
        let uses_it = project.paths().iter().any(|path| ecosystem.project_markers().contains(path))
            && suite.may_use(ecosystem.name());
        let arriving: Vec<Dependency> =
            paths.iter().flat_map(|path| &read(manager, change, path) - &read(manager, base, path)).collect();
        let is_relinked = || manager.links(&project) != manager.links(&Project { files: base, ..project });
        (uses_it && (!paths.is_empty() || is_relinked()))
            .then(|| manager.fetch(&project, suite, &arriving.iter().collect::<Vec<_>>()))
    };
    let both = |one: Option<String>, other: Option<String>| match (one, other) {
        (Some(one), Some(other)) if one != other => Some(format!("({one}) && ({other})")),
        (one, other) => one.or(other),
    };
    package_managers().filter_map(of_ecosystem).reduce(|one, other| {
        let (one, other) = (one?, other?);
        Ok(Fetch {
            prefetch: both(one.prefetch, other.prefetch),
            command: format!("({}) && ({})", one.command, other.command),
            install: both(one.install, other.install),
        })
    })
}

/// All that a fetch may see.
pub fn seen_by_fetch(base: &dyn Files, change: &dyn Files) -> Vec<(String, Vec<u8>)> {
    let views = |path: &str| package_managers().filter_map(|(_, manager)| manager.fetch_view(path)).collect::<Vec<_>>();
    let of_change = change.paths().into_iter().filter_map(|path| match views(path)[..] {
        [FetchView::Empty] => Some((path.to_owned(), Vec::new())),
        [] if is_manifest(path) || extension(path) == "patch" => Some((path.to_owned(), change.read(path)?)),
        _ => None,
    });
    let of_base = base.paths().into_iter().filter(|path| views(path).contains(&FetchView::Base));
    of_change.chain(of_base.filter_map(|path| Some((path.to_owned(), base.read(path)?)))).collect()
}

/// The packages that a fetch found to have an install script.
pub fn with_install_scripts(output: &str) -> Vec<String> {
    output.lines().filter_map(|line| line.strip_prefix("proofbox: has an install script: ")).map(Into::into).collect()
}

/// Whether two versions of a manifest differ in nothing but the release of the project itself.
pub fn differ_only_in_own_release(path: &str, old: &str, new: &str) -> bool {
    let without_release = |text: &str| {
        let mut manifest = data::value(path, text).filter(|_| !data::is_lock(path))?;
        for table in ["", "/package", "/project", "/tool/poetry"] {
            manifest.pointer_mut(table).and_then(|table| table.as_object_mut()?.remove("version"));
        }
        Some(manifest)
    };
    without_release(old).is_some_and(|old| Some(old) == without_release(new))
}

/// Whether the suite's setup can be repeated on top of a build that had other dependencies.
pub fn setup_only_downloads(suite: &Suite) -> bool {
    let mut commands = package_managers().filter_map(|(_, manager)| manager.download_command());
    suite.refresh.is_none() && commands.any(|command| suite.setup.as_deref() == Some(command))
}

/// Whether a package manager's output says that a registry refused it for want of a login.
pub fn lacks_login(output: &str) -> bool {
    pattern!(r"\b(E401|ENEEDAUTH|ERR_PNPM_FETCH_40[13])\b|\b401\b.*(?i:unauthorized)|User for \S+:").is_match(output)
}

/// The package that a failed fetch says the registry lacks.
pub fn missing_package(output: &str) -> Option<String> {
    let mut errors = package_managers().flat_map(|(_, manager)| manager.missing_package_errors());
    errors.find_map(|error| Some(error.captures(output)?.iter().skip(1).flatten().next()?.as_str().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(path: &str, old: &str, new: &str) -> Vec<String> {
        let tree = |text: &str| BTreeMap::from([(path.to_owned(), text.to_owned())]);
        let line = |change: DependencyChange| {
            let flags =
                [change.source.clone(), change.install_script.then(|| "script".into()), change.resembles.clone()];
            [change.describe()].into_iter().chain(flags.into_iter().flatten()).collect::<Vec<_>>().join("; ")
        };
        changes(&tree(old), &tree(new), &[path.to_owned()].into()).into_iter().map(line).collect()
    }

    #[test]
    fn every_manifest_and_lock_file_is_read() {
        let resourced = |name: &str, rest: &str| format!("changes where {name} comes from, or its checksum{rest}");
        let npm_lock = r#"{"packages": {"": {"version": "1"}, "node_modules/a/node_modules/left": {"version": "1.0.0", "resolved": "https://r.test/left/-/left-1.0.0.tgz", "integrity": "sha512-x"}}}"#;
        let pnpm_12_lock = "---\npackages:\n  pnpm@12.0.0:\n    resolution: {integrity: p}\nsnapshots: {}\n\n---\n\
            packages:\n  left@1.0.0:\n    resolution: {integrity: x}\n";
        for (path, old, (from, to), expected) in [
            ("pnpm-lock.yaml", pnpm_12_lock, ("1.0.0", "1.0.1"), "moves left from 1.0.0 to 1.0.1".into()),
            ("pnpm-lock.yaml", pnpm_12_lock, ("12.0.0", "12.0.1"), "moves pnpm from 12.0.0 to 12.0.1".into()),
            ("pnpm-lock.yaml", pnpm_12_lock, ("x}", "y}"), resourced("left", "")),
            (
                "pnpm-lock.yaml",
                pnpm_12_lock,
                ("x}", "x, \"tarball\": 'https://evil.test/a.tgz'}"),
                resourced("left", "; url https://evil.test/a.tgz"),
            ),
            (
                "pnpm-lock.yaml",
                pnpm_12_lock,
                ("x}", "x, tarball: 'https://evil.test/left/-/left-1.0.0.tgz'}"),
                resourced("left", "; registry https://evil.test"),
            ),
            (
                "pnpm-lock.yaml",
                "packages:\n  /@s/a_b/1.0.0_peer@2.0.0:\n    resolution: {integrity: x}\n",
                ("1.0.0", "1.0.1"),
                "moves @s/a_b from 1.0.0 to 1.0.1".into(),
            ),
            ("pnpm-lock.yaml", "packages: {}", ("}", ""), "adds (unreadable lock file)".into()),
            ("pnpm-workspace.yaml", "catalog:\n  a: ^1", ("1", "2"), "moves a from ^1 to ^2".into()),
            (
                "pyproject.toml",
                "[project]\ndependencies = ['Requests >= 2']",
                ("']", "', 'reqeusts']"),
                "adds reqeusts; requests".into(),
            ),
            (
                "pyproject.toml",
                "[project]\nversion = '1'\ndependencies = ['a>=1']",
                ("1", "2"),
                "moves a from >=1 to >=2".into(),
            ),
            (
                "pyproject.toml",
                "[dependency-groups]\ndev = ['a']",
                ("'a'", "'a @ git+https://me:pw@g.test/a'"),
                resourced("a", "; git git+https://g.test/a"),
            ),
            (
                "pyproject.toml",
                "[tool.poetry.dependencies]\npython = '3'\na = '1'",
                ("\na = '1'", ""),
                "removes a".into(),
            ),
            (
                "requirements/dev.txt",
                "a==1 \\\n --hash=sha256:x # why\n",
                ("# why", "\n-i https://i.test"),
                "adds (package index); registry https://i.test".into(),
            ),
            ("setup.py", "setup(install_requires=['a[x]'])", ("]']", "]', \"b>1\"]"), "adds b >1".into()),
            (
                "uv.lock",
                "[[package]]\nname = 'a'\nversion = '1'\nsource = { registry = 'https://r.test' }",
                ("'1'", "'2'"),
                "moves a from 1 to 2".into(),
            ),
            (
                "Cargo.toml",
                "[target.'cfg(unix)'.dependencies]\nshort = { package = 'a', version = '1' }",
                ("version = '1'", "path = '../a'"),
                resourced("a", "; path ../a"),
            ),
            (
                "Cargo.lock",
                "[[package]]\nname = 'own'\nversion = '1'\n[[package]]\nname = 'a'\nversion = '1'\nsource = 'registry+r'",
                ("'1'", "'2'"),
                "moves a from 1 to 2".into(),
            ),
            (
                "package.json",
                r#"{"dependencies": {"a": "^1"}}"#,
                ("^1", "someone/a"),
                resourced("a", "; git someone/a"),
            ),
            (
                "package.json",
                r#"{"scripts": {"test": "x"}}"#,
                ("test", "postinstall"),
                "adds (postinstall script) x; script".into(),
            ),
            ("package-lock.json", npm_lock, ("sha512-x", "sha512-y"), resourced("left", "")),
            ("package-lock.json", npm_lock, ("r.test", "evil.test"), resourced("left", "; registry https://evil.test")),
            (
                "package-lock.json",
                npm_lock,
                ("1.0.0\", ", "1.0.1\", \"hasInstallScript\": true, "),
                resourced("left", "; url https://r.test/left/-/left-1.0.0.tgz; script"),
            ),
            (
                "pnpm-lock.yaml",
                "packages:\n\n  '@s/a@1.0.0':\n    resolution: {integrity: x}\n",
                ("1.0.0", "1.0.1"),
                "moves @s/a from 1.0.0 to 1.0.1".into(),
            ),
            (
                "yarn.lock",
                "\"a@^1\", a@1:\n  version \"1.0.0\"\n",
                ("1.0.0", "1.0.1"),
                "moves a from 1.0.0 to 1.0.1".into(),
            ),
            (
                "go.mod",
                "module m\nrequire (\n\tx.test/a v1.0.0 // indirect\n)\n",
                (")\n", ")\nreplace x.test/a => ../a\n"),
                resourced("x.test/a", "; path ../a"),
            ),
            ("go.sum", "x.test/a v1.0.0 h1:x=\n", ("h1:x", "h1:y"), resourced("x.test/a", "")),
        ] {
            assert_eq!(told(path, old, &old.replace(from, to)), [expected], "{path}: {to}");
            assert!(told(path, old, &format!("\n{old}\n")).is_empty(), "{path}");
        }
    }
}
