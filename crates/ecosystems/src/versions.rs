//! Which release of a toolchain a project declares, and how one is chosen among those that can be had.

use proofbox_report::{Version, WantedVersion};
use proofbox_syntax::path::{join, split};
use proofbox_syntax::{data, pattern};

use crate::mounts::{LAUNCHERS, TOOLCHAINS};
use crate::project::Project;
use crate::requirement::Requirement;
use crate::shell::quote;
use crate::toolchains::{Releases, all};

/// How many of a matrix's releases are tried.
const MAX_DOWNLOADS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installation {
    pub version: Version,
    /// It is the one on `PATH`.
    is_default: bool,
    program: String,
    /// The names of the tool's programs in the same folder.
    beside: Vec<String>,
}

/// One way to meet a requirement.
#[derive(Debug)]
pub struct Attempt {
    wanted: WantedVersion,
    /// What to install if no installation will do.
    pub package: Option<String>,
}

/// The release that a version file in the project's folder, or above it, names for a tool; and that file.
pub(crate) fn of_version_files(project: &Project<'_>, releases: &Releases) -> Option<(WantedVersion, String)> {
    let names = releases.version_files.iter().chain(&[".tool-versions", "mise.toml", ".mise.toml"]);
    let folders = std::iter::successors(Some(project.dir), |dir| (!dir.is_empty()).then(|| split(dir).0));
    let paths = folders.flat_map(|dir| names.clone().map(move |name| join(dir, name)));
    paths.into_iter().find_map(|path| Some((written_in(&path, &project.files.text(&path)?, releases.tool)?, path)))
}

fn written_in(path: &str, text: &str, tool: &str) -> Option<WantedVersion> {
    let is_tool = |name: &str| name.replace("nodejs", "node").replace("golang", "go") == tool;
    let lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim).filter(|line| !line.is_empty());
    let written: Vec<String> = match data::value("file.toml", text).filter(|table| data::entries(table).count() > 0) {
        Some(table) => {
            let value = data::entries(&table["tools"])
                .find(|(name, _)| is_tool(name))
                .map_or(&table["toolchain"]["channel"], |(_, value)| value);
            value.as_str().or(value["version"].as_str()).map_or_else(|| data::strings(value), |one| vec![one.into()])
        }
        None if path.ends_with(".tool-versions") => {
            let words =
                lines.map(str::split_whitespace).find_map(|mut words| is_tool(words.next()?).then_some(words))?;
            words.map(Into::into).collect()
        }
        None => lines.map(Into::into).collect(),
    };
    let lts = [("gallium", "16"), ("hydrogen", "18"), ("iron", "20"), ("jod", "22"), ("krypton", "24")];
    let version = |text: &String| {
        let named = lts.iter().find(|(name, _)| text.eq_ignore_ascii_case(&format!("lts/{name}")));
        // A JDK's name has its vendor too, as in `temurin-21.0.2+13` and `java=21.0.2-tem`.
        let of_jdk = pattern!(r"^(?:java=|[a-z]+(?:64)?-)?(?:1\.)?(\d+)").captures(text).filter(|_| tool == "java");
        Version::parse(of_jdk.as_ref().map_or(named.map_or(text, |(_, number)| number), |found| &found[1]))
    };
    Some(WantedVersion::one_of(written.iter().filter_map(version).collect()))
        .filter(|wanted| *wanted != WantedVersion::Any)
}

impl Installation {
    /// From the output of [`Requirement::listing_script`].
    pub fn read_all(output: &str) -> Vec<Self> {
        let read = |line: &str| {
            let [mark, answer, program, beside] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
            let mut words = answer.split(' ').filter(|word| !word.contains('/'));
            let version = Version::parse(words.find_map(|word| pattern!(r"\d+(\.\d+)+").find(word))?.as_str())?;
            let beside = beside.split_whitespace().map(Into::into).collect();
            Some(Self { version, is_default: mark == "default", program: program.into(), beside })
        };
        output.lines().filter_map(read).collect()
    }
}

impl Attempt {
    /// The one on `PATH` if it will do; else the newest, or the nearest to a lower bound.
    pub fn choose<'a>(&self, present: &'a [Installation]) -> Option<&'a Installation> {
        let mut fitting: Vec<&Installation> = present.iter().filter(|one| self.wanted.accepts(&one.version)).collect();
        fitting.sort_by_key(|one| &one.version);
        let nearest = if matches!(self.wanted, WantedVersion::AtLeast(_)) { fitting.first() } else { fitting.last() };
        fitting.iter().find(|one| one.is_default).or(nearest).copied()
    }
}

impl Releases {
    /// Whether the tool, in one of the `named` releases, would fetch a later one because none meets the `bound`.
    pub(crate) fn would_update(&self, named: &WantedVersion, bound: &WantedVersion) -> bool {
        let since = self.updates_itself_since.and_then(Version::parse);
        let (WantedVersion::OneOf(named), WantedVersion::AtLeast(lowest), Some(since)) = (named, bound, since) else {
            return false;
        };
        named.iter().any(|one| *one >= since) && named.iter().all(|one| *one < lowest.cut(one.0.len()))
    }
}

impl Requirement {
    /// Leaves out the releases that `other` does not accept, unless none would be left.
    pub(crate) fn narrow_to(&mut self, other: &Self) {
        let Some((own, others)) = WantedVersion::parse(&self.wanted).zip(WantedVersion::parse(&other.wanted)) else {
            return;
        };
        if self.releases().would_update(&own, &others) {
            *self = other.clone();
        } else if let Some(left) = own.narrowed_by(&others) {
            self.wanted = left.to_string();
        }
    }

    fn releases(&self) -> Releases {
        all(|toolchain| toolchain.releases).find(|one| one.tool == self.tool).unwrap_or(Releases::new(
            "",
            "",
            &["false"],
        ))
    }

    pub fn listing_script(&self) -> String {
        let Releases { ask_version, programs, places, package, .. } = self.releases();
        let installed = format!("{TOOLCHAINS}/{package}*/bin/{}", programs[0]);
        format!("proofbox-releases {} {} {places} {installed}", quote(ask_version), quote(&programs.join(" ")))
    }

    /// Best first: the release as declared, and then another of the same line.
    pub fn attempts(&self) -> Vec<Attempt> {
        let Releases { package, line, updates_itself_since, .. } = self.releases();
        let wanted = WantedVersion::parse(&self.wanted).unwrap_or(WantedVersion::Any);
        let present = |wanted: WantedVersion| Attempt { wanted, package: None };
        let newest = Attempt { wanted: wanted.clone(), package: Some(package.into()) };
        let among = |versions: Vec<Version>| {
            let download = |one: &Version| Attempt {
                wanted: WantedVersion::OneOf(vec![one.clone()]),
                package: Some(format!("{package}={one}")),
            };
            let downloads: Vec<Attempt> = versions.iter().take(MAX_DOWNLOADS).map(download).collect();
            [present(WantedVersion::OneOf(versions))].into_iter().chain(downloads)
        };
        match &wanted {
            WantedVersion::Any => vec![newest],
            WantedVersion::AtLeast(lowest) => {
                let own_line =
                    Attempt { wanted: wanted.clone(), package: Some(format!("{package}={}", lowest.cut(line))) };
                let updating =
                    updates_itself_since.and_then(Version::parse).map(|since| present(WantedVersion::AtLeast(since)));
                [own_line, newest].into_iter().chain(updating).collect()
            }
            WantedVersion::OneOf(versions) => {
                let lines = versions.iter().filter(|one| one.0.len() > line).map(|one| one.cut(line)).collect();
                among(versions.clone()).chain(among(lines)).collect()
            }
        }
    }

    /// Scripts for the home folder. Unlike a link, a script fails if its installation is removed later.
    pub fn launchers(&self, installation: &Installation) -> Vec<(String, String)> {
        let Releases { programs, aliases, prelude, has_shims, .. } = self.releases();
        let main =
            [programs[0]].into_iter().chain(aliases.iter().copied()).map(|name| (name, installation.program.clone()));
        let others = installation.beside.iter().filter(|name| programs[1..].contains(&name.as_str()));
        let others = others.map(|name| (name.as_str(), join(split(&installation.program).0, name)));
        let launcher = |(name, program): (&str, String)| {
            (join(LAUNCHERS, name), format!("#!/bin/sh\n{prelude}\nexec {} \"$@\"\n", quote(&program)))
        };
        main.chain(others).filter(|_| has_shims || !installation.is_default).map(launcher).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_files_are_read_as_people_write_them() {
        for (path, text, tool, wanted) in [
            (".nvmrc", "v22.3.0\r\n", "node", Some("22.3.0")),
            (".nvmrc", "\n# Why.\nlts/Iron\n", "node", Some("20")),
            (".nvmrc", "lts/*", "node", None),
            (".python-version", "3.12\n3.13\nmy-venv\n", "python", Some("3.13 || 3.12")),
            (".tool-versions", "python 3.12.1\nnodejs 22.1.0 # Why.\n", "node", Some("22.1.0")),
            ("mise.toml", "[tools]\ngo = { version = '1.24' }", "go", Some("1.24")),
            ("mise.toml", "[tools]\ngo = '1.24'", "node", None),
            ("rust-toolchain.toml", "[toolchain]\nchannel = '1.85.0'", "rust", Some("1.85.0")),
        ] {
            assert_eq!(written_in(path, text, tool).map(|wanted| wanted.to_string()).as_deref(), wanted, "{text}");
        }
    }

    /// What is installed or chosen first, if nothing can be downloaded.
    fn steps(wanted: &str) -> Vec<String> {
        let listed = "default\t3.11.7\t/a/python3\t\nother\t3.12.1\t/b/python3\t\nother\t3.13.0\t/c/python3\t\nnoise";
        let (present, mut steps) = (Installation::read_all(listed), Vec::new());
        for attempt in (Requirement { tool: "python".into(), wanted: wanted.into(), source: String::new() }).attempts()
        {
            if let Some(chosen) = attempt.choose(&present) {
                return [steps, vec![chosen.version.to_string()]].concat();
            }
            steps.extend(attempt.package);
        }
        steps
    }

    #[test]
    fn the_machine_comes_first_and_another_line_never_stands_in() {
        assert_eq!(steps("3.11 || 3.13"), ["3.11.7"]);
        assert_eq!(steps("3.9 || 3.12 || 3.13"), ["3.13.0"]);
        assert_eq!(steps(">=3.12"), ["3.12.1"]);
        assert_eq!(steps("3.12.9"), ["python=3.12.9", "3.12.1"]);
        assert_eq!(steps("3.14.1"), ["python=3.14.1", "python=3.14"]);
    }
}
