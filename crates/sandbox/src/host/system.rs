//! Which system folders, and which parts of `/etc`, are harmless to show.

use std::path::Path;

pub(crate) const USER: &str = "proofbox";

pub(super) const FOLDERS: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/sys/devices/system/cpu"];

/// Entries of `/etc` that hold no secret, even for root. A final `*` matches any ending.
pub(super) const ETC: [&str; 28] = [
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
    "perl",
    "crypto-policies",
    "ca-certificates",
    "gai.conf",
    "host.conf",
    "xml",
    "papersize",
];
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
    FOLDERS.iter().chain(&TRUST).any(|folder| path.starts_with(folder))
}
