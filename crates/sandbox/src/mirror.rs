//! Runs a job in a sandbox that has a copy of the layers, and no overlay of proofbox's own.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::output::{Output, RecentOutput};
use crate::{Caller, Error, Exec, Job, Live, Ran, Stream, execute};

pub(crate) trait Mirror: Live {
    /// Ends what the job left running, and returns the files in [`crate::OUT`].
    fn finish(&self) -> Result<BTreeMap<String, Vec<u8>>, Error>;

    /// The files that were opened before the last save, relative to the layer, if known.
    fn opened(&self) -> Option<BTreeSet<PathBuf>>;
}

struct Collector<'a> {
    output: Output,
    recent: &'a RecentOutput,
    overdue: &'a dyn Fn(Duration) -> bool,
}

impl Caller for Collector<'_> {
    fn output(&mut self, _: Stream, bytes: &[u8]) -> io::Result<()> {
        self.output.push(bytes);
        self.recent.push(bytes);
        Ok(())
    }

    fn is_overdue(&self, taken: Duration) -> bool {
        (self.overdue)(taken)
    }
}

pub(crate) fn run(sandbox: &impl Mirror, job: &Job<'_>, overdue: &dyn Fn(Duration) -> bool) -> Result<Ran, Error> {
    let mut command = job.command();
    // One stream keeps the order of the lines.
    command.argv[2] =
        [&"exec 2>&1; ".into(), &command.argv[2]].into_iter().map(std::ffi::OsString::as_os_str).collect();
    let exec = Exec { command, grants: Vec::new(), time: job.site.limits.time, output: job.site.limits.output };
    let mut collector = Collector { output: Output::default(), recent: job.recent_output, overdue };
    let outcome = execute(sandbox, &exec, &mut collector)?;
    let collected = sandbox.finish().and_then(|reports| sandbox.save().map(|()| reports));
    // A sandbox that has hit a limit may lack the resources to run the programs that collect its results.
    let reports = if outcome.limit.is_some() { collected.unwrap_or_default() } else { collected? };
    let in_work = |opened: BTreeSet<PathBuf>| {
        opened.iter().filter_map(|path| path.strip_prefix("work").ok()).map(Path::to_owned).collect()
    };
    Ok(Ran {
        status: outcome.status,
        limit: outcome.limit,
        time: outcome.time,
        output: collector.output.finish(),
        reports,
        opened: sandbox.opened().map(in_work),
        seen: outcome.seen,
        isolation: outcome.isolation,
    })
}
