//! Finds credentials in a project's folder.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proofbox_ecosystems::toolchains::all;
use proofbox_net::without_credentials;
use proofbox_report::is_credential_file;

/// All paths are relative to the folder that was searched.
#[derive(Default)]
pub(super) struct Secrets {
    pub hidden: Vec<OsString>,
    pub replaced: Vec<(OsString, Vec<u8>)>,
}

impl Secrets {
    /// Untracked credential files, and the git settings of every repository in the folder.
    pub fn in_project(root: &Path) -> Self {
        let generated = Vec::from_iter(all(|toolchain| toolchain.generated_folders));
        let (mut found, mut pending) = (Self::default(), vec![PathBuf::new()]);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let name = name.to_string_lossy();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if is_credential_file(Path::new(&*name)) {
                        found.hidden.push(folder.join(entry.file_name()).into());
                    }
                } else if name == ".git" {
                    found.add_git_folder(root, &folder.join(".git"));
                } else if !generated.contains(&&*name) {
                    pending.push(folder.join(entry.file_name()));
                }
            }
        }
        if !found.hidden.is_empty() {
            let tracked = tracked(root, &found.hidden);
            found.hidden.retain(|path| !tracked.split(|byte| *byte == 0).any(|listed| listed == path.as_bytes()));
        }
        found
    }

    pub fn in_git_folder(root: &Path) -> Self {
        let mut found = Self::default();
        found.add_git_folder(root, Path::new(""));
        found
    }

    fn add_git_folder(&mut self, root: &Path, folder: &Path) {
        for entry in fs::read_dir(root.join(folder)).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_dir()
                && !["objects", "refs", "logs", "hooks", "lfs", "rr-cache"].map(OsStr::new).contains(&&*name)
            {
                self.add_git_folder(root, &path);
            } else if name.to_string_lossy().contains("credentials") {
                self.hidden.push(path.into());
            } else if kind.is_file() && (name == "config" || name == "config.worktree") {
                let text = String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).into_owned();
                let cleaned = clean_git_config(&text);
                self.replaced.extend((cleaned != text).then(|| (path.into(), cleaned.into())));
            }
        }
    }
}

/// If git cannot tell, nothing counts as tracked, and so everything stays hidden.
fn tracked(root: &Path, paths: &[OsString]) -> Vec<u8> {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--"])
        .args(paths)
        .current_dir(root);
    git.stdin(Stdio::null()).output().map(|done| done.stdout).unwrap_or_default()
}

fn clean_git_config(text: &str) -> String {
    let mut in_secret_section = false;
    let kept = text.split_inclusive('\n').filter(|line| {
        let line = line.trim_start().to_ascii_lowercase();
        if let Some(section) = line.strip_prefix('[') {
            in_secret_section =
                ["credential", "http", "sendemail", "imap"].iter().any(|name| section.starts_with(name));
            return !in_secret_section;
        }
        let key = line.split('=').next().unwrap_or_default();
        !in_secret_section && !["token", "pass", "secret", "sshcommand", "proxy"].iter().any(|word| key.contains(word))
    });
    kept.map(without_credentials).collect()
}
