//! Finds the toolchains that `PATH` leads to, wherever they are installed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType};

use super::system;

/// Entries by which the parent of a `bin` folder is known to be one installation, and nothing else.
const MARKERS: [&str; 9] = [
    "pyvenv.cfg",
    "conda-meta",
    "lib/node_modules",
    "lib/rustlib",
    "lib/pkgconfig",
    "lib/modules",
    "pkg/tool",
    "libexec",
    "Cellar",
];
/// Programs in system folders that are often links to an installation elsewhere.
const OFTEN_LINKED: [&str; 12] =
    ["python3", "python", "uv", "poetry", "node", "npm", "pnpm", "yarn", "cargo", "go", "java", "git"];
/// Variables that say where a version manager lives, with its default below the home folder.
const MANAGERS: [(&str, &str); 6] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("VOLTA_HOME", ".volta"),
    ("GOENV_ROOT", ".goenv"),
];
const INSTALLATIONS: [&str; 2] = ["JAVA_HOME", "GOROOT"];
const CREDENTIAL_FILES: [&str; 6] =
    ["etc/npmrc", "lib/node_modules/npm/npmrc", "pip.conf", ".condarc", "credentials", "credentials.toml"];

pub(super) struct Toolchains {
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, OsString>,
    shown: BTreeSet<PathBuf>,
    /// Folders that are too wide to show: the home folder and those that hold it or its private parts.
    wide: Vec<PathBuf>,
    /// Folders of which nothing is shown.
    closed: Vec<PathBuf>,
}

impl Toolchains {
    pub fn discover(home: Option<&Path>, project: &Path, mounted: bool, private: &[PathBuf]) -> Self {
        let mut wide: Vec<PathBuf> = ["/tmp", "/var/tmp", "/etc", "/run", "/dev", "/proc"].map(Into::into).into();
        wide.extend(home.iter().flat_map(|home| [".local/share", ".config", ".ssh"].map(|part| home.join(part))));
        wide.extend(home.and_then(|home| home.canonicalize().ok()));
        let closed = private.iter().cloned().chain([project.to_owned()]).collect();
        let mut found = Self { path: Vec::new(), env: BTreeMap::new(), shown: BTreeSet::new(), wide, closed };

        let path = std::env::var_os("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&path).chain(["/usr/local/bin", "/usr/bin", "/bin"].map(Into::into)) {
            if folder.is_absolute() && !found.path.contains(&folder) && folder.is_dir() {
                let own = mounted && folder.starts_with(project);
                let is_system = system::shows(&folder);
                let may_show = !is_system && found.may_show(&folder);
                if own || is_system || may_show {
                    found.shown.extend(may_show.then(|| folder.clone()));
                    (!is_system).then(|| found.add_surroundings(&folder));
                    found.path.push(folder);
                }
            }
        }
        for program in found.first_of(&OFTEN_LINKED) {
            found.follow(&program);
        }
        let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
        let managers = MANAGERS.map(|(name, default)| (name, variable(name).or_else(|| Some(home?.join(default)))));
        for (name, folder) in managers.into_iter().chain(INSTALLATIONS.map(|name| (name, variable(name)))) {
            if let Some(folder) = folder.filter(|folder| folder.is_absolute() && folder.is_dir()) {
                found.add(&folder);
                found.env.insert(name.into(), folder.into());
            }
        }
        found.env.extend(std::env::var_os("PYENV_VERSION").map(|version| ("PYENV_VERSION".into(), version)));
        if mounted {
            // The project's own environment may rest on an interpreter that is not on PATH.
            found.follow(&project.join(".venv/bin/python"));
        }
        found
    }

    fn may_show(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let wide = self.wide.iter().any(|wide| wide.starts_with(path) || wide.starts_with(&real));
        !wide && !self.closed.iter().any(|closed| real.starts_with(closed))
    }

    fn add(&mut self, path: &Path) {
        if !system::shows(path) && !self.shown.contains(path) && self.may_show(path) {
            self.show(path);
        }
    }

    /// Shows a path that the operator or the machine's settings name.
    pub fn show(&mut self, path: &Path) {
        if !system::shows(path) && path.exists() {
            self.shown.insert(path.to_owned());
        }
    }

    /// Shows what a folder of programs belongs to, and where its links lead.
    fn add_surroundings(&mut self, folder: &Path) {
        self.add_installation(folder);
        let links = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in links.take(256) {
            self.follow(&link.path());
        }
    }

    /// Shows the installation that a folder of programs belongs to.
    fn add_installation(&mut self, programs: &Path) {
        let Some(prefix) = programs.parent().filter(|prefix| !self.shown.contains(*prefix)) else { return };
        let name = programs.file_name().unwrap_or_default();
        if name == "shims" || (name == "bin" && MARKERS.iter().any(|marker| prefix.join(marker).exists())) {
            self.add(prefix);
            if self.shown.contains(prefix) && prefix.join("pyvenv.cfg").exists() {
                self.follow(&programs.join("python"));
            }
        } else if let Some(modules) = programs.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.add(modules);
        }
    }

    /// Shows every step of the way from a link to its program. Links in the project, which anyone may have
    /// committed, lead only to installations, never to single files.
    fn follow(&mut self, link: &Path) {
        let trusted = !self.closed.iter().any(|closed| link.starts_with(closed));
        let mut at = link.to_owned();
        for _ in 0..8 {
            let Some(next) = fs::read_link(&at).ok().and_then(|to| Some(tidy(&at.parent()?.join(to)))) else { return };
            at = next;
            if !system::shows(&at) && !at.starts_with("/etc") && !self.shown.iter().any(|shown| at.starts_with(shown)) {
                self.add_installation(at.parent().unwrap_or(&at));
                if trusted && at.is_file() {
                    self.add(&at);
                }
            }
        }
    }

    /// Outermost paths only.
    pub fn shown(&self) -> Vec<PathBuf> {
        self.shown
            .iter()
            .filter(|path| !path.ancestors().skip(1).any(|above| self.shown.contains(above)))
            .cloned()
            .collect()
    }

    pub fn credential_files(&self) -> Vec<PathBuf> {
        let shown = self.shown();
        let is_prefix = |path: &&PathBuf| shown.contains(path) || !self.path.contains(path);
        let prefixes = self.shown.iter().filter(is_prefix).map(PathBuf::as_path);
        prefixes
            .chain(["/usr", "/usr/local"].map(Path::new))
            .flat_map(|prefix| CREDENTIAL_FILES.map(|name| prefix.join(name)))
            .filter(|file| file.is_file())
            .collect()
    }

    /// Like [`Toolchains::find`] for each, with the way to a folder walked only once.
    fn first_of(&self, programs: &[&str]) -> Vec<PathBuf> {
        let (mut missing, mut found) = (programs.to_vec(), Vec::new());
        for folder in &self.path {
            let Ok(open) = fs::File::open(folder) else { continue };
            let is_there = |name: &mut &str| {
                rustix::fs::statat(&open, *name, AtFlags::empty())
                    .is_ok_and(|found| FileType::from_raw_mode(found.st_mode) == FileType::RegularFile)
            };
            found.extend(missing.extract_if(.., is_there).map(|name| folder.join(name)));
        }
        found
    }

    pub fn find(&self, program: &str) -> Option<PathBuf> {
        self.path.iter().map(|folder| folder.join(program)).find(|path| path.is_file())
    }

    /// Files that change when a version manager's shims come to mean another version.
    pub fn version_files(&self) -> Vec<PathBuf> {
        let manager = |name: &str| self.env.get(name).map(PathBuf::from);
        let mut files: Vec<PathBuf> = manager("PYENV_ROOT").map(|root| root.join("version")).into_iter().collect();
        if let Some(rustup) = manager("RUSTUP_HOME") {
            let installed = fs::read_dir(rustup.join("toolchains")).into_iter().flatten().flatten();
            files.extend(installed.map(|toolchain| toolchain.path().join("bin/rustc")));
            files.push(rustup.join("settings.toml"));
        }
        files.sort();
        files
    }
}

/// Resolves `..` without looking at the disk.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidied, part| {
        if part == std::path::Component::ParentDir {
            tidied.pop();
        } else {
            tidied.push(part);
        }
        tidied
    })
}
