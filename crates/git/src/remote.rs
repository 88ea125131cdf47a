//! Fetches into proofbox's store, with the user's own settings and credentials. None of the user's refs moves.

use proofbox_report::Oid;

use crate::command::{Git, error_text};
use crate::{Error, GitStore, Repository};

#[derive(Clone)]
pub struct Remote {
    pub name: String,
    /// A site, and the header that authenticates proofbox to it.
    pub login: Option<(String, String)>,
}

impl Repository {
    /// The remote's URL as configured, and as git rewrites it.
    pub fn remote_urls(&self, name: &str) -> Result<Vec<String>, Error> {
        let written = self.git().args(["config", "--get", &format!("remote.{name}.url")]).answer()?;
        let missing = || Error::Input(format!("this repository has no remote {name:?}; name one with --remote"));
        let rewritten = self.git().args(["remote", "get-url", "--", name]).answer()?;
        Ok([written.ok_or_else(missing)?].into_iter().chain(rewritten).collect())
    }
}

impl GitStore {
    fn asking(&self, remote: &Remote) -> Git {
        let mut git = self.receiving(self.repository.git());
        let given = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0_usize);
        if let Some((site, header)) = &remote.login {
            // The header goes in variables, which other users cannot read. The empty value drops a header that the
            // checkout sets.
            for (value, number) in ["", header].into_iter().zip(given..) {
                git = git.env(&format!("GIT_CONFIG_KEY_{number}"), format!("http.{site}/.extraHeader"));
                git = git
                    .env(&format!("GIT_CONFIG_VALUE_{number}"), value)
                    .env("GIT_CONFIG_COUNT", (number + 1).to_string());
            }
        }
        git.args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"])
    }

    pub fn remote_tip(&self, remote: &Remote, branch: &str) -> Result<Option<Oid>, Error> {
        let name = format!("refs/heads/{branch}");
        let done = self.asking(remote).args(["ls-remote", "--", &remote.name, &name]).output()?;
        if !done.status.success() {
            return Err(Error::Input(format!(
                "cannot ask {}: {}; make `git fetch` work",
                remote.name,
                error_text(&done)
            )));
        }
        let listed = String::from_utf8_lossy(&done.stdout);
        Ok(listed.lines().find_map(|line| Oid::parse(line.strip_suffix(&name)?.trim())))
    }

    /// Fetches exactly these commits. `refs` contain them, and are the fallback for a server that refuses to fetch by
    /// id.
    pub fn fetch(&self, remote: &Remote, commits: &[&Oid], refs: &[&str]) -> Result<(), Error> {
        let quietly = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--refmap="];
        let mut why = String::new();
        for wanted in [&commits.iter().map(|commit| commit.as_str()).collect::<Vec<_>>(), refs] {
            let fetch = self.asking(remote).durable().args([
                "-c",
                "fetch.writeCommitGraph=false",
                "fetch",
                "--quiet",
                "--no-prune",
            ]);
            why = error_text(&fetch.args(quietly).args(["--", &remote.name]).args(wanted).output()?);
            if commits.iter().all(|commit| self.tree_of(commit).is_ok()) {
                return Ok(());
            }
        }
        let why = if why.is_empty() { "it no longer has them".into() } else { why };
        Err(Error::Input(format!("cannot fetch the commits from {}: {why}; try again", remote.name)))
    }
}
