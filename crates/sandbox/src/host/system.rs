//! Which system folders, and which parts of `/etc`, are harmless to show.

use std::path::{Path, PathBuf};

pub(crate) const USER: &str = "proofbox";

pub(super) const FOLDERS: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/sys/devices/system/cpu"];

/// Entries of `/etc` that hold no secret, even for root. A final `*` matches any ending.
pub(super) const ETC: [&str; 29] = [
    "alternatives",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "ld-musl*",
    "localtime",
    "timezone",
    "os-release",
    "debian_version",
    "protocols",
    "services",
    "mime.types",
    "magic",
    "fonts",
    "chromium.d",
    "terminfo",
    "inputrc",
    "locale.alias",
    "shells",
    "python3*",
    "java*",
    "groovy",
    "perl",
    "crypto-policies",
    "ca-certificates",
    "gai.conf",
    "host.conf",
    "xml",
    "papersize",
];
/// What Debian's Maven and PHP need to start, without Maven's servers and the settings of PHP's web servers.
pub(super) fn language_settings() -> Vec<PathBuf> {
    let releases = std::fs::read_dir("/etc/php").into_iter().flatten().flatten();
    let php = releases.flat_map(|release| ["cli", "mods-available"].map(|name| release.path().join(name)));
    php.chain(["/etc/maven/m2.conf", "/etc/maven/logging"].map(PathBuf::from)).collect()
}

/// The trust store, without the private keys that sit beside it.
pub(super) const TRUST: [&str; 8] = [
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust",
];

pub(super) fn shows(path: &Path) -> bool {
    // Comparing components is slow, and the first letter rules out most.
    let letter = |path: &[u8]| path.iter().copied().find(|byte| !b"/.".contains(byte));
    let own = letter(path.as_os_str().as_encoded_bytes());
    FOLDERS.iter().chain(&TRUST).any(|folder| letter(folder.as_bytes()) == own && path.starts_with(folder))
}
