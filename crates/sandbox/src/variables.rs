//! The names of the variables that checks read, for launchers that pass on only what they are told to.

use std::collections::BTreeSet;

use proofbox_ecosystems::toolchains::all;
use proofbox_net::Proxy;

use crate::Operator;

const GENERAL: [&str; 11] = [
    "PROOFBOX_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "DOCKER_HOST",
    "KUBECONFIG",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "SSH_AUTH_SOCK",
    "PROOFBOX_LOG",
];

/// Those that are known by a pattern or from the operator's settings are this machine's own.
pub fn variables_read(operator: &Operator) -> BTreeSet<String> {
    let managers = all(|toolchain| toolchain.version_managers);
    let fixed = (GENERAL.into_iter().chain(Proxy::URL_VARIABLES).chain(Proxy::EXCEPTION_VARIABLES))
        .chain(all(|toolchain| toolchain.registry_variables))
        .chain(all(|toolchain| toolchain.path_variables))
        .chain(all(|toolchain| toolchain.installation_variables))
        .chain(all(|toolchain| toolchain.settings_files).filter_map(|file| file.folder_variable))
        .chain(managers.flat_map(|manager| [Some(manager.variable), manager.version_variable]).flatten());
    let of_secrets = operator.secrets.iter().filter(|secret| secret.command.is_none()).map(|secret| secret.env.clone());
    let of_registries = crate::host::Registries::read(None).env.into_keys();
    fixed.map(Into::into).chain(operator.pass_env.clone()).chain(of_secrets).chain(of_registries).collect()
}
