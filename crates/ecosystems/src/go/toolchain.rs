//! Go's programs, folders and variables.

use crate::traits::toolchain::{Releases, SettingsFile, SettingsFormat, Toolchain, VersionManager};

const REGISTRY_SETTINGS: &[&str] = &["GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY"];

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    releases: &[Releases {
        version_files: &[".go-version"],
        places: "/usr/lib/go-*/bin/go /usr/local/go/bin/go",
        ask_version: "version",
        line: 2,
        // conda-forge's build would look for a C compiler of its own.
        prelude: r#"unset GOROOT; export CC="${CC:-cc}" CXX="${CXX:-c++}""#,
        updates_itself_since: Some("1.21"),
        ..Releases::new("go", "go", &["go", "gofmt"])
    }],
    linked_programs: &["go"],
    fingerprinted_programs: &["go"],
    installation_markers: &["pkg/tool"],
    installation_variables: &["GOROOT"],
    version_managers: &[VersionManager::new("GOENV_ROOT", ".goenv")],
    package_caches: &[".cache/go-build", "go/pkg/mod"],
    registry_variables: REGISTRY_SETTINGS,
    settings_files: &[SettingsFile::new(".config/go/env", SettingsFormat::Lines, REGISTRY_SETTINGS)],
    offline_variables: &[("GOPROXY", "off")],
    home_variables: &[("GOPATH", "go")],
    tools: &[("bin/go", include_str!("bin/go"))],
    vendored: &["vendor"],
    ..Toolchain::EMPTY
};
