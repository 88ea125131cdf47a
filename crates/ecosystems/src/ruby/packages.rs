//! What a Gemfile, its lock file and a gemspec name.

use proofbox_syntax::path::{extension, split};
use proofbox_syntax::pattern;
use proofbox_syntax::pattern::Pattern;

use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, PackageManager};

fn of_lock(text: &str) -> Vec<Dependency> {
    let (mut found, mut section, mut source) = (Vec::new(), "", None);
    for line in text.lines() {
        if !line.starts_with(' ') {
            section = line;
        } else if let Some(remote) = line.strip_prefix("  remote: ") {
            source = Some(remote);
        } else if let Some(gem) = pattern!(r"^    (\S+) \((.*)\)$").captures(line).filter(|_| section != "PATH") {
            found.push(Dependency {
                source: source.filter(|_| section == "GIT").map(|url| format!("git {url}")),
                origin: source.filter(|_| section == "GEM").map(Into::into),
                ..Dependency::new(&gem[1], &gem[2])
            });
        }
    }
    found
}

fn of_script(text: &str) -> Vec<Dependency> {
    let gem = pattern!(r#"(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+['"]([^'"]+)['"]([^#\n]*)"#).captures_iter(text);
    let dependency = |found: regex::Captures<'_>| {
        let versions: Vec<&str> =
            pattern!(r"[<>=~!]* ?\b\d[\w.]*").find_iter(&found[2]).map(|one| one.as_str()).collect();
        let source = pattern!(r#"\b(git|github|path|source)(?::| =>) *['"]([^'"]+)"#).captures(&found[2]);
        let source = source.map(|place| format!("{} {}", &place[1], &place[2]));
        Dependency { source, ..Dependency::new(&found[1], versions.join(", ").trim()) }
    };
    let sources = pattern!(r#"(?m)^\s*source[ (]+['"]([^'"]+)"#).captures_iter(text);
    gem.map(dependency).chain(sources.map(|url| Dependency::index(&url[1]))).collect()
}

pub(super) struct Bundler;

impl PackageManager for Bundler {
    fn is_manifest(&self, path: &str) -> bool {
        ["Gemfile", "Gemfile.lock"].contains(&split(path).1) || extension(path) == "gemspec"
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        if extension(path) == "lock" { of_lock(text) } else { of_script(text) }
    }

    fn fetch(&self, _project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        Err("Bundler runs the change's Gemfile when it downloads".into())
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        Vec::new()
    }
}
