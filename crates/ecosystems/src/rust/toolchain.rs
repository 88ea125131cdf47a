//! Rust's programs, folders and variables.

use crate::traits::toolchain::{Releases, SettingsFile, SettingsFormat, Toolchain, VersionManager};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    releases: &[Releases {
        version_files: &["rust-toolchain.toml", "rust-toolchain"],
        places: "$RUSTUP_HOME/toolchains/[0-9s]*/bin/rustc",
        ask_version: r#"--version && echo "$("$program" --print sysroot)/bin/rustc""#,
        has_shims: true,
        line: 2,
        ..Releases::new(
            "rust",
            "rust",
            &["rustc", "cargo", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver"],
        )
    }],
    linked_programs: &["cargo"],
    fingerprinted_programs: &["cargo", "rustc"],
    installation_markers: &["lib/rustlib"],
    version_managers: &[VersionManager {
        version_files: &["toolchains/*/bin/rustc", "settings.toml"],
        ..VersionManager::new("RUSTUP_HOME", ".rustup")
    }],
    credential_files: &["credentials", "credentials.toml"],
    package_caches: &[".cargo/registry", ".cargo/git/checkouts", ".cargo/git/db"],
    large_build_markers: &["Cargo.toml"],
    registry_variable_families: &[("CARGO_REGISTRIES_", "_INDEX")],
    path_variables: &["CARGO_HTTP_CAINFO"],
    settings_files: &[SettingsFile {
        folder_variable: Some("CARGO_HOME"),
        older_name: Some("config"),
        ..SettingsFile::new(".cargo/config.toml", SettingsFormat::Toml, &["source", "registries", "registry", "http"])
    }],
    path_keys: &["cainfo"],
    offline_variables: &[("CARGO_NET_OFFLINE", "true")],
    retry_variables: &["CARGO_NET_RETRY"],
    home_variables: &[("CARGO_HOME", ".cargo")],
    tools: &[("bin/cargo", include_str!("bin/cargo")), ("bin/proofbox-rustc", include_str!("bin/proofbox-rustc"))],
    compiler_caches: &["incremental"],
    generated_folders: &["target"],
    kept_folders: &["target"],
    ..Toolchain::EMPTY
};
