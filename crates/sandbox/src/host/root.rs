//! The operations that build a jail's root from this machine's folders.

use std::fs;
use std::path::{Path, PathBuf};

use proofbox_jail::{GID, Op, UID};
use proofbox_net::RESOLVER;

use super::system::{ETC, FOLDERS, TRUST, USER, language_settings, shows};
use crate::host::survey::Host;
use crate::hosts_file::hosts_file;

impl Host {
    /// The operations that follow [`system`]. `own` are mounts that toolchains may lie below, such as the home folder.
    pub fn root(&self, home: &Path, own: Vec<Op>) -> Vec<Op> {
        let nobody = "nobody:x:65534:65534::/nonexistent:/bin/false";
        let user = format!("{USER}:x:{UID}:{GID}::{}:/bin/sh", home.display());
        let mut ops = vec![file("/etc/passwd", &format!("root:x:0:0::/root:/bin/sh\n{user}\n{nobody}\n"))];
        ops.extend(self.registries.system_files.iter().map(|(path, text)| file(path, text)));
        ops.extend(own);
        let shown = self.toolchains.shown();
        ops.extend(shown.iter().map(|path| read_only(path)));
        let visible = |path: &&PathBuf| shows(path) || shown.iter().any(|folder| path.starts_with(folder));
        let secrets = self.toolchains.credential_files();
        ops.extend(self.private.iter().chain(&secrets).filter(visible).map(|path| Op::Mask { target: path.into() }));
        ops
    }
}

fn read_only(path: &Path) -> Op {
    Op::Bind { source: path.into(), target: path.into(), writable: false }
}

fn file(path: impl AsRef<Path>, text: &str) -> Op {
    Op::File { target: path.as_ref().into(), contents: text.into() }
}

fn as_on_the_host(folder: &&str) -> Option<Op> {
    match fs::read_link(folder) {
        Ok(to) => Some(Op::Symlink { target: folder.into(), to: to.into() }),
        Err(_) => Path::new(folder).exists().then(|| read_only(Path::new(folder))),
    }
}

/// What a dynamically linked program needs to start.
pub(crate) fn libraries() -> Vec<Op> {
    ["/usr/lib", "/usr/lib64", "/lib", "/lib64", "/nix/store"].iter().filter_map(as_on_the_host).collect()
}

/// The first operations of every sandbox, except a bare one.
pub(crate) fn system() -> Vec<Op> {
    let mut ops: Vec<Op> = FOLDERS.iter().filter_map(as_on_the_host).collect();
    let listed = |name: &str| {
        ETC.iter().any(|known| known.strip_suffix('*').map_or(*known == name, |start| name.starts_with(start)))
    };
    let etc = fs::read_dir("/etc")
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(listed));
    let etc = etc.map(|entry| (entry.path(), entry.file_type().is_ok_and(|kind| !kind.is_symlink())));
    for (path, is_plain) in
        etc.chain(TRUST.map(PathBuf::from).into_iter().chain(language_settings()).map(|path| (path, false)))
    {
        if !is_plain && !path.exists() {
            continue;
        }
        // Programs learn the time zone's name from where this link points.
        let link = (!is_plain).then(|| fs::read_link(&path).ok()).flatten();
        match link.filter(|_| path.canonicalize().is_ok_and(|real| real.starts_with("/usr"))) {
            Some(to) => ops.push(Op::Symlink { target: path.into(), to: to.into() }),
            None => ops.push(read_only(&path)),
        }
    }
    let scratch = |name: &str, target: &str| Op::Scratch { name: name.into(), target: target.into() };
    ops.extend([
        file("/etc/group", &format!("root:x:0:\n{USER}:x:{GID}:\nnogroup:x:65534:\n")),
        file("/etc/hostname", &format!("{USER}\n")),
        file("/etc/hosts", &hosts_file(&[])),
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
