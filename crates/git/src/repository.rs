//! The user's repository, which is read with the user's own settings and never written.

use std::path::{Path, PathBuf};

use proofbox_report::Oid;

use crate::Error;
use crate::command::{self, Git, both, error_text};

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the work tree, or the git folder if there is none.
    pub root: PathBuf,
    /// Shared by all linked worktrees, and so the repository's identity.
    pub common: PathBuf,
    pub(crate) git_dir: PathBuf,
    pub(crate) object_format: gix_hash::Kind,
    pub(crate) bare: bool,
}

impl Repository {
    pub fn discover(folder: &Path) -> Result<Self, Error> {
        let questions = ["--show-object-format", "--git-dir", "--git-common-dir", "--show-toplevel"];
        let git = Git::new(|git| _ = git.current_dir(folder));
        // In a bare repository only the last question fails.
        let done = git.args(["rev-parse", "--path-format=absolute"]).args(questions).output()?;
        let lines: Vec<&[u8]> = done.stdout.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).collect();
        let [format, git_dir, common, top @ ..] = &lines[..] else {
            return Err(Error::Input(format!("{}; run proofbox inside a git repository", error_text(&done))));
        };
        Ok(Self {
            root: command::path(top.first().unwrap_or(git_dir)),
            common: command::path(common),
            git_dir: command::path(git_dir),
            object_format: String::from_utf8_lossy(format).parse().map_err(Error::format)?,
            bare: top.is_empty(),
        })
    }

    /// Whether the folder is in the main checkout or in a linked worktree of this repository.
    pub fn has_worktree_at(&self, folder: &Path) -> bool {
        folder.is_dir() && Self::discover(folder).is_ok_and(|other| other.common == self.common && !other.bare)
    }

    pub(crate) fn git(&self) -> Git {
        Git::new(|git| {
            git.current_dir(&self.root)
                .env("GIT_DIR", &self.git_dir)
                .env_remove("GIT_INDEX_FILE")
                .env_remove("GIT_WORK_TREE");
        })
    }

    pub(crate) fn try_commit(&self, revision: &str) -> Result<Option<Oid>, Error> {
        if revision.contains('\0') || revision.len() > 4096 {
            return Ok(None);
        }
        let asked = self.git().args([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        Ok(asked.answer()?.as_deref().and_then(Oid::parse))
    }

    pub fn commit(&self, revision: &str) -> Result<Oid, Error> {
        self.try_commit(revision)?.ok_or_else(|| {
            Error::Input(match revision {
                "HEAD" => "this branch has no commit yet; commit once, so that there is a base".into(),
                _ => format!("{revision:?} names no commit in this repository; correct it, or fetch it first"),
            })
        })
    }

    /// The branch that changes land on, and its tip.
    pub fn target(&self) -> Result<(String, Oid), Error> {
        let (named, refs) = both(
            || self.git().args(["config", "--get", "proofbox.target"]).bytes(),
            || {
                let asked = ["refs/remotes/*/HEAD", "refs/heads/main", "refs/heads/master"];
                self.git().args(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"]).args(asked).bytes()
            },
        );
        if let Ok(named) = named {
            let name = String::from_utf8_lossy(&named).trim().to_owned();
            let missing = || {
                Error::Input(format!(
                    "git's setting proofbox.target names {name:?}, which is no local branch; correct it"
                ))
            };
            return Ok((name.clone(), self.try_commit(&format!("refs/heads/{name}"))?.ok_or_else(missing)?));
        }
        let refs = String::from_utf8_lossy(&refs?).into_owned();
        let mut named: Vec<(&str, &str)> = refs
            .lines()
            .filter_map(|line| line.rsplit(' ').next()?.strip_prefix("refs/remotes/")?.split_once('/'))
            .collect();
        named.sort_by_key(|(remote, _)| *remote != "origin");
        for name in named.into_iter().map(|(_, branch)| branch).chain(["main", "master"]) {
            let full = format!("refs/heads/{name}");
            let listed = refs
                .lines()
                .find_map(|line| Oid::parse(line.strip_prefix(&full)?.strip_prefix(' ')?.split(' ').next()?));
            if let Some(tip) = listed.map_or_else(|| self.try_commit(&full), |tip| Ok(Some(tip)))? {
                return Ok((name.to_owned(), tip));
            }
        }
        Err(Error::Input("there is no local main or master branch to compare with; name the target with `git config proofbox.target BRANCH`".into()))
    }

    /// Explains a missing object in a partial clone. The store has no network, so it cannot fetch the object.
    pub(crate) fn explain_partial_clone(&self, error: Error) -> Error {
        let promised = self.git().args(["config", "--get-regexp", r"^remote\..*\.promisor$"]).answer();
        match error {
            Error::Machine(why) if why.contains("unable to read") && promised.is_ok_and(|found| found.is_some()) => {
                Error::Input(format!("this partial clone lacks a file ({why}); run `git fetch --refetch --no-filter`"))
            }
            other => other,
        }
    }

    /// The patterns that the user ignores beside the repository's own, in the form of a `.gitignore`.
    pub fn ignored(&self) -> Result<String, Error> {
        let named = self.git().args(["config", "--path", "core.excludesFile"]).answer()?.map(PathBuf::from);
        let config = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config")));
        let files =
            named.or_else(|| Some(config?.join("git/ignore"))).into_iter().chain([self.common.join("info/exclude")]);
        Ok(files.map(|file| std::fs::read_to_string(file).unwrap_or_default() + "\n").collect())
    }
}

/// The current user's name, from git's settings in that folder, or else from the system.
pub fn person(folder: &Path) -> Result<String, Error> {
    let git = Git::new(|git| _ = git.current_dir(if folder.is_dir() { folder } else { Path::new("/") }));
    let ident = git.args(["var", "GIT_COMMITTER_IDENT"]).answer()?;
    let known = ident.and_then(|ident| Some(ident.split_inclusive('>').next()?.to_owned()));
    Ok(known.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "someone unknown".into()))
}
