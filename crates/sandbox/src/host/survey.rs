//! Finds this machine's toolchains and registry settings.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proofbox_ecosystems::toolchains::all;

use crate::host::toolchains::Toolchains;
use crate::host::{Registries, system};
use crate::{Dirs, Operator};

pub(crate) struct Host {
    pub home: Option<PathBuf>,
    pub registries: Registries,
    pub operator: Operator,
    pub(super) toolchains: Toolchains,
    pub(super) private: Vec<PathBuf>,
}

impl Host {
    /// Nothing in `project` is visible, unless the caller has `mounted` it. In that case its tools stay on `PATH`.
    pub fn survey(dirs: &Dirs, operator: &Operator, project: &Path, mounted: bool) -> Self {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        let registries = Registries::read(home.as_deref());
        let mut private = dirs.private();
        let mut toolchains = Toolchains::discover(home.as_deref(), project, mounted, &private);
        registries.files_needed.iter().chain(&operator.mounts).for_each(|path| toolchains.show(path));
        if !mounted {
            private.push(project.to_owned());
        }
        // Container images keep their application here.
        private.extend(Some(PathBuf::from("/usr/src")).filter(|sources| !mounted || !project.starts_with(sources)));
        Self { home, registries, operator: operator.clone(), toolchains, private }
    }

    /// The whole environment. Nothing is inherited that is not named here or by the operator.
    pub fn environment(&self, home: &Path) -> BTreeMap<OsString, OsString> {
        let mut env = BTreeMap::from([
            ("PATH".into(), std::env::join_paths(&self.toolchains.path).unwrap_or_default()),
            ("HOME".into(), home.into()),
            ("USER".into(), system::USER.into()),
            ("LOGNAME".into(), system::USER.into()),
            ("SHELL".into(), "/bin/sh".into()),
            ("LANG".into(), "C.UTF-8".into()),
        ]);
        let settings = self.toolchains.env.iter().chain(&self.registries.env);
        env.extend(settings.map(|(name, value)| (name.into(), value.clone())));
        env.extend(self.operator.pass_env.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
        env
    }

    pub fn fingerprint(&self) -> String {
        let programs = all(|toolchain| toolchain.fingerprinted_programs).filter_map(|name| self.toolchains.find(name));
        let stamp = |path: PathBuf| Some((path.metadata().map(|found| (found.len(), found.mtime())).ok()?, path));
        let stamps: Vec<_> = programs.chain(self.toolchains.version_files()).filter_map(stamp).collect();
        let mut env = self.environment(Path::new("/"));
        env.remove(&OsString::from("PATH"));
        format!("{stamps:?} {env:?} {:?} {:?}", self.registries.home_files, self.operator.mounts)
    }
}
