//! Finds the toolchains that `PATH` leads to, wherever they are installed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use proofbox_ecosystems::toolchains::all;
use rustix::fs::{AtFlags, FileType};

use super::system;

pub(super) struct Toolchains {
    pub path: Vec<PathBuf>,
    pub env: BTreeMap<String, OsString>,
    shown: BTreeSet<PathBuf>,
    /// Folders too broad to expose, such as the home folder and its private parts. Their ancestors are excluded too.
    wide: Vec<PathBuf>,
    /// Folders from which nothing is exposed.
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
        for program in found.first_of(all(|toolchain| toolchain.linked_programs)) {
            found.follow(&program);
        }
        let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
        let managers = all(|toolchain| toolchain.version_managers).map(|manager| {
            (manager.variable, variable(manager.variable).or_else(|| Some(home?.join(manager.default_folder))))
        });
        let installations = all(|toolchain| toolchain.installation_variables).map(|name| (name, variable(name)));
        for (name, folder) in managers.chain(installations) {
            if let Some(folder) = folder.filter(|folder| folder.is_absolute() && folder.is_dir()) {
                found.add(&folder);
                found.env.insert(name.into(), folder.into());
            }
        }
        let versions = all(|toolchain| toolchain.version_managers).filter_map(|manager| manager.version_variable);
        found.env.extend(versions.filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
        // The project's virtual environment may link to an interpreter that is not on PATH.
        for environment in all(|toolchain| toolchain.virtual_environments).filter(|_| mounted) {
            found.follow(&project.join(environment.default_folder).join("bin").join(environment.interpreter));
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

    /// Exposes a path that the operator or the machine's settings name.
    pub fn show(&mut self, path: &Path) {
        if !system::shows(path) && path.exists() {
            self.shown.insert(path.to_owned());
        }
    }

    /// Exposes the installation that a folder of programs belongs to, and the targets of its links.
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

    /// Exposes the installation that a folder of programs belongs to.
    fn add_installation(&mut self, programs: &Path) {
        let Some(prefix) = programs.parent().filter(|prefix| !self.shown.contains(*prefix)) else { return };
        let name = programs.file_name().unwrap_or_default();
        let is_marked = || all(|toolchain| toolchain.installation_markers).any(|marker| prefix.join(marker).exists());
        let is_library = |folder: &&Path| all(|toolchain| toolchain.library_folders).any(|name| folder.ends_with(name));
        if name == "shims" || (name == "bin" && is_marked()) {
            self.add(prefix);
            for environment in all(|toolchain| toolchain.virtual_environments) {
                if self.shown.contains(prefix) && prefix.join(environment.marker).exists() {
                    self.follow(&programs.join(environment.interpreter));
                }
            }
        } else if let Some(libraries) = programs.ancestors().filter(is_library).last() {
            self.add(libraries);
        }
    }

    /// Exposes every hop from a link to its program. Anyone may have committed a link in the project, so such links
    /// expose only installations, never single files.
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
            .flat_map(|prefix| all(|toolchain| toolchain.credential_files).map(|name| prefix.join(name)))
            .filter(|file| file.is_file())
            .collect()
    }

    /// Like [`Toolchains::find`] for each program, but opens each folder only once.
    fn first_of(&self, programs: impl Iterator<Item = &'static str>) -> Vec<PathBuf> {
        let (mut missing, mut found) = (Vec::from_iter(programs), Vec::new());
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

    /// Files that change when a version manager's shims switch to another version.
    pub fn version_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for manager in all(|toolchain| toolchain.version_managers) {
            let Some(root) = self.env.get(manager.variable).map(Path::new) else { continue };
            for file in manager.version_files {
                let Some((folder, rest)) = file.split_once("/*/") else {
                    files.push(root.join(file));
                    continue;
                };
                let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
                files.extend(entries.map(|entry| entry.path().join(rest)));
            }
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
