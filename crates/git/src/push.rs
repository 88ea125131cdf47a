//! Pushes what has landed, with the user's own settings and credentials, and never by force.

use std::time::{Duration, Instant};

use proofbox_report::Oid;

use crate::command::error_text;
use crate::{Error, Repository};

const LONGEST_PUSH: Duration = Duration::from_secs(600);

impl Repository {
    /// The remote that `git push` would choose for a branch.
    pub fn push_remote(&self, branch: &str) -> Result<String, Error> {
        let settings =
            [format!("branch.{branch}.pushRemote"), "remote.pushDefault".into(), format!("branch.{branch}.remote")];
        let named = settings.iter().find_map(|name| self.git().args(["config", "--get", name]).answer().transpose());
        let remote = named.transpose()?.unwrap_or_else(|| "origin".into());
        let missing = format!("there is no remote {remote:?} to push {branch} to; add one with `git remote add`");
        self.remote_urls(&remote).map(|_| remote).map_err(|_| Error::Refused(missing))
    }

    /// Moves the remote's branch of the same name forward to `commit`. Gives up as soon as `is_over`.
    pub fn push(&self, branch: &str, commit: &Oid, is_over: &dyn Fn() -> bool) -> Result<(), Error> {
        let (remote, refspec) = (self.push_remote(branch)?, format!("{commit}:refs/heads/{branch}"));
        // Git LFS relies on a hook to upload contents, and no hook runs.
        let lfs = self.common.join("lfs/objects").exists().then(|| vec!["lfs", "push", &remote, commit.as_str()]);
        let push = vec!["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &remote, &refspec];
        let began = Instant::now();
        for arguments in lfs.into_iter().chain([push]) {
            let git = self.git().args(["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]);
            let done = git.args(arguments).output_unless(&|| is_over() || began.elapsed() > LONGEST_PUSH)?;
            if done.as_ref().is_none_or(|done| !done.status.success()) {
                let cause = done.as_ref().map_or("it did not end in time".into(), error_text);
                return Err(Error::Refused(format!(
                    "cannot push to {remote}: {cause}; pull if it is ahead, and run `git push`"
                )));
            }
        }
        Ok(())
    }
}
