//! The toolchains of all ecosystems, as one.

use crate::registry::ECOSYSTEMS;

pub use crate::traits::toolchain::{
    ReporterVariable, SettingsFile, SettingsFormat, Toolchain, VersionManager, VirtualEnvironment,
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
    tools: &[("bin/common.sh", include_str!("tools/common.sh"))],
    kept_folders: &[".git"],
    tool_folder_markers: &["CACHEDIR.TAG"],
    ..Toolchain::EMPTY
};

/// One list of every toolchain, joined: `all(|toolchain| toolchain.package_caches)`.
pub fn all<T: Copy + 'static>(list: fn(&Toolchain) -> &'static [T]) -> impl Iterator<Item = T> {
    ECOSYSTEMS.iter().map(|ecosystem| ecosystem.toolchain()).chain([&GENERAL]).flat_map(list).copied()
}
