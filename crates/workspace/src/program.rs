//! Runs built code in a sandbox that takes commands: one project, or the whole program.

use std::path::PathBuf;
use std::time::Duration;

use proofbox_ecosystems::{Suite, Tracing};
use proofbox_judge::Trace;
use proofbox_probes::ProbeSandbox;
use proofbox_report::Limit;
use proofbox_sandbox::{Limits, Network, SandboxSpec, Workspace};
use proofbox_store::Error;

use crate::live::{SCRIPT_TIME, reports_after, start_databases};
use crate::runner::CommandRunner;
use crate::tree::BuiltTree;

/// All of a repository's projects in one tree, since a service of one may need another.
pub struct BuiltProgram<'a> {
    pub parts: Vec<(&'a Suite, &'a BuiltTree<'a>)>,
}

impl BuiltTree<'_> {
    /// Runs `work` in a sandbox without network, services or secrets, from the suite's folder.
    pub fn in_closed_sandbox<T>(
        &self,
        runner: &CommandRunner<'_>,
        suite: &Suite,
        work: impl Fn(&ProbeSandbox) -> T,
    ) -> Result<T, Error> {
        let (mut layers, shown) = (self.layers(runner), runner.mounts(&[suite])?);
        layers.extend(self.bytecode(runner));
        let workspace = Workspace::Stacked { layers: &layers, keep: None, copied_except: None };
        let site = SandboxSpec {
            workspace,
            shown: &shown,
            network: Network::None,
            limits: Limits::new(&runner.policy.limits),
            watched: &[],
            alias: None,
        };
        let (done, mut ran) =
            runner.in_live_sandbox(&site, &suite.environment(false), suite.path(), &|_| false, |sandbox| {
                let mut sandbox = sandbox.within(&suite.dir, &Default::default());
                sandbox.template.grants.clear();
                work(&sandbox)
            })?;
        runner.note_sandbox(&mut ran, false);
        Ok(done)
    }
}

impl BuiltProgram<'_> {
    /// Topmost first. Projects may share their lowest layers.
    fn layers(&self, runner: &CommandRunner<'_>) -> Vec<PathBuf> {
        let drafts = self.parts.iter().flat_map(|(_, built)| &built.drafts).map(|draft| draft.files());
        let keys: Vec<&String> = self.parts.iter().flat_map(|(_, built)| &built.state.keys).collect();
        let cached = keys.iter().enumerate().filter(|(place, key)| !keys[place + 1..].contains(key));
        drafts.chain(cached.map(|(_, key)| runner.layers.files(key))).collect()
    }

    /// Like [`Self::run`], and also returns what the program did with the changed files.
    pub fn run_traced<T>(
        &self,
        runner: &CommandRunner<'_>,
        tracing: &Tracing,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&ProbeSandbox) -> T,
    ) -> Result<(T, Trace, Option<Limit>), Error> {
        let ((done, reports), limit) = self.run(runner, overdue, |sandbox| {
            let _ = sandbox.run(&tracing.begin(), &[], Vec::new(), SCRIPT_TIME);
            let done = work(&sandbox.within("", &tracing.variables().collect()));
            (done, reports_after(sandbox, &tracing.end()))
        })?;
        Ok((done, tracing.read(&reports, "", &[]), limit))
    }

    /// `overdue` is polled with the elapsed time.
    pub fn run<T>(
        &self,
        runner: &CommandRunner<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&ProbeSandbox) -> T,
    ) -> Result<(T, Option<Limit>), Error> {
        let suites: Vec<&Suite> = self.parts.iter().map(|(suite, _)| *suite).collect();
        let (layers, shown) = (self.layers(runner), runner.mounts(&suites)?);
        let workspace = Workspace::Stacked { layers: &layers, keep: None, copied_except: None };
        let site = SandboxSpec {
            workspace,
            shown: &shown,
            network: Network::Policy(&runner.network),
            limits: Limits::new(&runner.policy.limits),
            watched: &[],
            alias: None,
        };
        let outermost = self.parts.iter().map(|(suite, _)| suite).min_by_key(|suite| suite.dir.len());
        let env = outermost.map(|suite| suite.environment(false)).unwrap_or_default();
        let path = self.parts.iter().flat_map(|(suite, _)| suite.path()).collect();
        let (done, mut ran) = runner.in_live_sandbox(&site, &env, path, overdue, |sandbox| {
            suites.iter().for_each(|suite| drop(start_databases(sandbox, suite)));
            work(sandbox)
        })?;
        runner.note_sandbox(&mut ran, true);
        Ok((done, ran.limit))
    }
}
