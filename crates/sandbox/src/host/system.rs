//! System folders, and an `/etc` made of harmless parts.

use std::fs;
use std::path::Path;

use proofbox_jail::{GID, Op, UID};
use proofbox_net::RESOLVER;

pub(super) const USER: &str = "proofbox";

const FOLDERS: [&str; 9] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/sys/devices/system/cpu"];

/// Entries of `/etc` that hold no secret, even for root. A final `*` matches any ending.
const ETC: [&str; 27] = [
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
const TRUST: [&str; 8] = [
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

pub(super) fn read_only(path: &Path) -> Op {
    Op::Bind { source: path.into(), target: path.into(), writable: false }
}

pub(super) fn file(path: impl AsRef<Path>, text: &str) -> Op {
    Op::File { target: path.as_ref().into(), contents: text.into() }
}

pub(super) fn root(home: &Path) -> Vec<Op> {
    let mut ops = Vec::new();
    for folder in FOLDERS.map(Path::new) {
        match fs::read_link(folder) {
            Ok(to) => ops.push(Op::Symlink { target: folder.into(), to: to.into() }),
            Err(_) if folder.exists() => ops.push(read_only(folder)),
            Err(_) => {}
        }
    }
    let listed = |name: &str| {
        ETC.iter().any(|known| known.strip_suffix('*').map_or(*known == name, |start| name.starts_with(start)))
    };
    let etc = fs::read_dir("/etc")
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(listed));
    for path in etc.map(|entry| entry.path()).chain(TRUST.map(Into::into)).filter(|path| path.exists()) {
        // Programs learn the time zone's name from where this link points.
        match fs::read_link(&path).ok().filter(|_| path.canonicalize().is_ok_and(|real| real.starts_with("/usr"))) {
            Some(to) => ops.push(Op::Symlink { target: path.into(), to: to.into() }),
            None => ops.push(read_only(&path)),
        }
    }
    let nobody = "nobody:x:65534:65534::/nonexistent:/bin/false";
    let passwd = format!("root:x:0:0::/root:/bin/sh\n{USER}:x:{UID}:{GID}::{}:/bin/sh\n{nobody}\n", home.display());
    let scratch = |name: &str, target: &str| Op::Scratch { name: name.into(), target: target.into() };
    ops.extend([
        file("/etc/passwd", &passwd),
        file("/etc/group", &format!("root:x:0:\n{USER}:x:{GID}:\nnogroup:x:65534:\n")),
        file("/etc/hostname", &format!("{USER}\n")),
        file("/etc/hosts", &format!("127.0.0.1 localhost\n127.0.0.1 {USER}\n::1 localhost ip6-localhost\n")),
        file("/etc/resolv.conf", &format!("nameserver {}\n", RESOLVER.ip())),
        file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
        file("/etc/gitconfig", "[safe]\n\tdirectory = *\n"),
        Op::Symlink { target: "/etc/mtab".into(), to: "/proc/self/mounts".into() },
        Op::Symlink { target: "/var/run".into(), to: "/run".into() },
        Op::Proc,
        Op::Dev,
        scratch("tmp", "/tmp"),
        scratch("var-tmp", "/var/tmp"),
        scratch("run", "/run"),
    ]);
    ops
}
