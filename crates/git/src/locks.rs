//! git's own locks in the user's repository. Each is held by a child process that releases it if proofbox is killed.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use proofbox_report::Oid;

use crate::command::error_text;
use crate::{Error, Repository};

/// How long another git command may hold a lock, such as an editor's `git status`.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

const KEEP_INDEX: &str = r#"set -C; : >"$1"; trap '' PIPE; rm -rf "$2.lock" "$3"; echo taken; read -r _; rm -rf "$2" "$2.lock" "$3"; rm -f "$1""#;

fn tell(child: &mut Child, lines: &str) {
    // A write error is ignored: if the child has ended, its status says why.
    let _ = child.stdin.as_mut().map(|stdin| stdin.write_all(lines.as_bytes()));
}

fn says(child: &mut Child, wanted: &str) -> bool {
    let lines = child.stdout.as_mut().map(|stdout| BufReader::new(stdout).lines());
    lines.into_iter().flatten().map_while(Result::ok).any(|line| line == wanted)
}

pub(crate) struct IndexLock {
    keeper: Child,
    /// The next index.
    pub draft: PathBuf,
    /// A folder for files on their way into the checkout. It is removed with the lock.
    pub staging: PathBuf,
}

impl IndexLock {
    pub fn take(checkout: &Repository) -> Result<Self, Error> {
        let (lock, draft) = (checkout.git_dir.join("index.lock"), checkout.git_dir.join("index.proofbox"));
        let staging = checkout.git_dir.join("proofbox-landing");
        let began = Instant::now();
        // Another git command may take the lock at any moment, also just after it was seen to be free.
        while began.elapsed() < LOCK_TIMEOUT {
            if !lock.exists() {
                let mut keeper = Command::new("/bin/sh");
                keeper.args(["-c", KEEP_INDEX, "proofbox"]).args([&lock, &draft, &staging]).process_group(0);
                let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
                let mut taken = Self { keeper, draft: draft.clone(), staging: staging.clone() };
                if says(&mut taken.keeper, "taken") {
                    return Ok(taken);
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let remedy = if lock.exists() { "let the other git command finish" } else { "make its folder writable" };
        Err(Error::Refused(format!("cannot take {}; {remedy}", lock.display())))
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        tell(&mut self.keeper, "\n");
        let _ = self.keeper.wait();
    }
}

/// A branch that is locked at one commit, to be moved to another. Dropping this value leaves the branch unmoved.
pub(crate) struct BranchMove {
    git: Option<Child>,
    branch: String,
}

impl BranchMove {
    pub fn prepare(repository: &Repository, branch: &str, [from, to]: [&Oid; 2], why: &str) -> Result<Self, Error> {
        let timeout = format!("core.filesRefLockTimeout={}", LOCK_TIMEOUT.as_millis());
        let mut git =
            repository.git().durable().args(["-c", &timeout, "update-ref", "-m", why, "--stdin"]).apart().spawn()?;
        tell(&mut git, &format!("start\nupdate refs/heads/{branch} {to} {from}\nprepare\n"));
        let is_locked = says(&mut git, "prepare: ok");
        let mut prepared = Self { git: Some(git), branch: branch.into() };
        if !is_locked {
            prepared.end("")?;
            return Err(Error::Machine(format!("git did not lock {branch}")));
        }
        Ok(prepared)
    }

    pub fn commit(mut self) -> Result<(), Error> {
        self.end("commit\n")
    }

    fn end(&mut self, final_input: &str) -> Result<(), Error> {
        let Some(mut git) = self.git.take() else { return Ok(()) };
        tell(&mut git, final_input);
        let done = git.wait_with_output()?;
        done.status.success().then_some(()).ok_or_else(|| {
            Error::Refused(format!("{} moved or is locked: {}; approve again", self.branch, error_text(&done)))
        })
    }
}

impl Drop for BranchMove {
    fn drop(&mut self) {
        let _ = self.end("abort\n");
    }
}
