//! The folders in which proofbox stores its files.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::{Context, Error};

#[derive(Clone, Debug)]
pub struct Dirs {
    /// Checks, their evidence and their git objects.
    pub data: PathBuf,
    /// Data that can be rebuilt.
    pub cache: PathBuf,
    /// The operator's configuration file.
    pub config: PathBuf,
}

impl Dirs {
    pub fn under(home: &Path) -> Self {
        Self { data: home.to_owned(), cache: home.join("cache"), config: home.join("config.toml") }
    }

    pub fn from_environment() -> Result<Self, Error> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(home) = variable("PROOFBOX_HOME") {
            return Ok(Self::under(&std::path::absolute(home).doing("find PROOFBOX_HOME")?));
        }
        let folder = |name, default| {
            let base =
                variable(name).filter(|path| path.is_absolute()).or_else(|| Some(std::env::home_dir()?.join(default)));
            let base = base.ok_or_else(|| Error::new("there is no home folder", "set HOME or PROOFBOX_HOME"))?;
            Ok::<_, Error>(base.join("proofbox"))
        };
        Ok(Self {
            data: folder("XDG_DATA_HOME", ".local/share")?,
            cache: folder("XDG_CACHE_HOME", ".cache")?,
            config: folder("XDG_CONFIG_HOME", ".config")?.join("config.toml"),
        })
    }

    /// Makes a folder and its missing parents, closed to other users.
    pub fn make(folder: PathBuf) -> Result<PathBuf, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).doing(&format!("create {}", folder.display()))?;
        Ok(folder)
    }

    /// The paths that no sandbox may see.
    pub(crate) fn private(&self) -> Vec<PathBuf> {
        [&self.data, &self.cache, &self.config].into_iter().filter_map(|path| path.canonicalize().ok()).collect()
    }
}
