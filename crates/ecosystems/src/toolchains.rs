//! The toolchains of all ecosystems, as one.

use crate::registry::ECOSYSTEMS;

pub use crate::traits::toolchain::{
    Releases, ReporterVariable, SettingsFile, SettingsFormat, Toolchain, VersionManager, VirtualEnvironment,
};

/// General settings, and those of tools that have no folder in this crate.
const GENERAL: Toolchain = Toolchain {
    linked_programs: &["java", "git"],
    fingerprinted_programs: &["cc", "java"],
    installation_markers: &["lib/pkgconfig", "lib/modules", "libexec", "Cellar"],
    installation_variables: &["JAVA_HOME"],
    version_managers: &[
        VersionManager::new("ASDF_DATA_DIR", ".asdf"),
        VersionManager::new("MISE_DATA_DIR", ".local/share/mise"),
    ],
    path_variables: &["SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"],
    variables: &[("CI", "true"), ("TZ", "UTC")],
    home_variables: &[("GEM_HOME", ".gem")],
    releases: &[
        Releases {
            places: "/usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres",
            ..Releases::new(
                "postgres",
                "postgresql",
                &["postgres", "initdb", "psql", "pg_config", "pg_ctl", "pg_isready", "pg_dump", "createdb", "dropdb"],
            )
        },
        Releases {
            places: "/usr/sbin/mysqld",
            // MariaDB has a program of this name too, with other options.
            ask_version: "--version | grep -v MariaDB",
            ..Releases::new("mysql", "mysql-server", &["mysqld"])
        },
        Releases::new("redis", "redis-server", &["redis-server", "redis-cli"]),
    ],
    tools: &[
        ("bin/common.sh", include_str!("tools/common.sh")),
        ("bin/proofbox-database", include_str!("tools/bin/proofbox-database")),
        ("bin/proofbox-install", include_str!("tools/bin/proofbox-install")),
        ("bin/proofbox-releases", include_str!("tools/bin/proofbox-releases")),
    ],
    kept_folders: &[".git"],
    tool_folder_markers: &["CACHEDIR.TAG"],
    ..Toolchain::EMPTY
};

/// One list of every toolchain, joined: `all(|toolchain| toolchain.package_caches)`.
pub fn all<T: Copy + 'static>(list: fn(&Toolchain) -> &'static [T]) -> impl Iterator<Item = T> {
    ECOSYSTEMS.iter().map(|ecosystem| ecosystem.toolchain()).chain([&GENERAL]).flat_map(list).copied()
}
