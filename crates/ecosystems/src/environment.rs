//! The variables and the `PATH` of a suite's commands.

use std::collections::BTreeMap;

use proofbox_report::text::has_word;
use proofbox_syntax::path::join;
use proofbox_syntax::pattern;

use crate::mounts::{LAUNCHERS, TOOLS, WORK};
use crate::registry::package_managers;
use crate::suite::Suite;
use crate::toolchains::all;

impl Suite {
    /// Folders to put in front of `PATH`.
    pub fn path(&self) -> Vec<String> {
        let absolute = |folder: &str| {
            if folder.starts_with('/') { folder.to_owned() } else { join(WORK, &join(&self.dir, folder)) }
        };
        let programs = all(|toolchain| toolchain.program_folders).map(absolute);
        [format!("{TOOLS}/bin")]
            .into_iter()
            .chain(programs)
            .chain([LAUNCHERS, ".local/bin"].map(|folder| join("/sandbox/home", folder)))
            .collect()
    }

    /// The variables that the project gives its commands.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.env
    }

    /// Those of them that the setup command names, or whose names are like those of installers' and compilers' settings.
    pub fn setup_variables(&self) -> Vec<(&String, &String)> {
        let of_a_tool = pattern!(
            r"(?ix) ^(PIP|UV|POETRY|PDM|HATCH|PYTHON|VIRTUAL|SETUPTOOLS|CONDA|NODE|NPM|PNPM|YARN|BUN|COREPACK|HUSKY|PRISMA
                |PLAYWRIGHT|PUPPETEER|CYPRESS|ELECTRON|CARGO|RUST|GO|CGO|JAVA|JDK|MAVEN|GRADLE|GEM|RUBY|RAILS|COMPOSER|PHP
                |C?MAKE|PKG|LD|LC|LANG|XDG|GIT_|PG|MYSQL|SSL|NO_|USE_|WITH_)
            |^(CC|CXX|AR|CI|ENV|BASH_ENV|SHELL)$
            |INSTALL|BUILD|COMPILE|DOWNLOAD|BINARY|MIRROR|PROXY|REGISTRY|INDEX|SKIP|FLAGS|PATH|HOME|DIR|CACHE|VERSION|CERT
            |ARGS|ARCH|PLATFORM|EXTENSION|CYTHON|FORCE|PURE|DISABLE|OPTIONS|OPTS"
        );
        let is_named = |name: &str| self.setup.as_ref().is_some_and(|setup| has_word(setup, name));
        self.env
            .iter()
            .filter(|(name, _)| of_a_tool.is_match(name) || is_named(name))
            .chain(&self.download_env)
            .collect()
    }

    /// Makes setup ignore releases from this day on. Returns false if its package manager cannot, or need not.
    pub fn install_as_of(&mut self, day: &str) -> bool {
        package_managers().filter(|(_, manager)| manager.install_as_of(self, day)).count() > 0
    }

    pub fn environment(&self, online: bool) -> BTreeMap<String, String> {
        let offline = all(|toolchain| toolchain.offline_variables).filter(|_| !online);
        let defaults = all(|toolchain| toolchain.variables).chain(offline);
        let own = self.download_env.clone().into_iter().filter(|_| online).chain(self.env.clone());
        defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(own).collect()
    }
}

/// The variables that make package managers give up at the first failed download.
pub fn no_retry_variables() -> impl Iterator<Item = (String, String)> {
    all(|toolchain| toolchain.retry_variables).map(|name| (name.to_owned(), "0".to_owned()))
}
