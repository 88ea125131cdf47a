//! Python's programs, folders and variables.

use super::places::WHEELS;
use crate::traits::toolchain::{
    Releases, ReporterVariable, SettingsFile, SettingsFormat, Toolchain, VersionManager, VirtualEnvironment,
};

const PIP_KEYS: &[&str] = &["index-url", "extra-index-url", "trusted-host", "find-links", "cert", "timeout"];

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    releases: &[Releases {
        version_files: &[".python-version"],
        aliases: &["python"],
        places: "$PYENV_ROOT/versions/3*/bin/python3 /usr/bin/python3.[0-9]* /usr/local/bin/python3.[0-9]*",
        ask_version: r#"-c 'import sys, venv; print("%d.%d.%d" % sys.version_info[:3]); print(sys.executable)'"#,
        has_shims: true,
        line: 2,
        ..Releases::new("python", "python", &["python3"])
    }],
    linked_programs: &["python3", "python", "uv", "poetry", "pipenv"],
    fingerprinted_programs: &["python3", "uv"],
    installation_markers: &["pyvenv.cfg", "conda-meta"],
    virtual_environments: &[VirtualEnvironment {
        marker: "pyvenv.cfg",
        interpreter: "python",
        default_folder: ".venv",
        variable: "VIRTUAL_ENV",
    }],
    version_managers: &[VersionManager {
        version_variable: Some("PYENV_VERSION"),
        version_files: &["version"],
        ..VersionManager::new("PYENV_ROOT", ".pyenv")
    }],
    credential_files: &["pip.conf", ".condarc"],
    package_caches: &[".cache/pip", ".cache/uv"],
    registry_variables: &[
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "PIP_TRUSTED_HOST",
        "PIP_DEFAULT_TIMEOUT",
        "UV_INDEX",
        "UV_INDEX_URL",
        "UV_DEFAULT_INDEX",
        "UV_EXTRA_INDEX_URL",
        "UV_NATIVE_TLS",
    ],
    path_variables: &["REQUESTS_CA_BUNDLE", "PIP_CERT", "PIP_FIND_LINKS", "UV_FIND_LINKS"],
    settings_files: &[
        SettingsFile::new("/etc/pip.conf", SettingsFormat::Lines, PIP_KEYS),
        SettingsFile::new(".config/pip/pip.conf", SettingsFormat::Lines, PIP_KEYS),
        SettingsFile::new(".pip/pip.conf", SettingsFormat::Lines, PIP_KEYS),
        SettingsFile::new(
            ".config/uv/uv.toml",
            SettingsFormat::Toml,
            &["index", "index-url", "extra-index-url", "native-tls"],
        ),
    ],
    path_keys: &["cert", "find-links"],
    variables: &[
        ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
        ("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1"),
    ],
    offline_variables: &[("PIP_NO_INDEX", "1"), ("PIP_FIND_LINKS", WHEELS), ("UV_OFFLINE", "1")],
    retry_variables: &["PIP_RETRIES"],
    reporter_variables: &[ReporterVariable {
        name: "PYTHONPATH",
        value: "/proofbox/tools/python",
        separator: ":",
        goes_first: true,
    }],
    program_folders: &[".venv/bin"],
    tools: &[
        ("bin/uv", include_str!("bin/provide")),
        ("bin/poetry", include_str!("bin/provide")),
        ("bin/pipenv", include_str!("bin/provide")),
        ("bin/proofbox-wheel", include_str!("bin/proofbox-wheel")),
        ("python/proofbox_wheel.py", include_str!("reporters/proofbox_wheel.py")),
        ("python/proofbox_calls.py", include_str!("reporters/proofbox_calls.py")),
        ("python/proofbox_clients.py", include_str!("reporters/proofbox_clients.py")),
        ("python/proofbox_modules.py", include_str!("reporters/proofbox_modules.py")),
        ("python/proofbox_results.py", include_str!("reporters/proofbox_results.py")),
        ("python/proofbox_values.py", include_str!("reporters/proofbox_values.py")),
        ("python/proofbox_worker.py", include_str!("reporters/proofbox_worker.py")),
        ("python/proofbox_hook.py", include_str!("reporters/proofbox_hook.py")),
        ("python/proofbox_lines.py", include_str!("reporters/proofbox_lines.py")),
        ("python/proofbox_local.py", include_str!("reporters/proofbox_local.py")),
        ("python/proofbox_pytest.py", include_str!("reporters/proofbox_pytest.py")),
        ("python/proofbox_report.py", include_str!("reporters/proofbox_report.py")),
        ("python/proofbox_unittest.py", include_str!("reporters/proofbox_unittest.py")),
        ("python/sitecustomize.py", include_str!("reporters/sitecustomize.py")),
    ],
    package_folders: &[".venv"],
    installed_folders: &["site-packages"],
    generated_folders: &[".venv", "venv", "__pycache__", ".tox"],
    kept_folders: &[".venv", ".mypy_cache"],
    tool_folders: &["*.egg-info", "__pycache__", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache"],
    tool_folder_markers: &["pyvenv.cfg"],
    ..Toolchain::EMPTY
};
