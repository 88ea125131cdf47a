//! A sandbox that stays up while services run in it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use proofbox_ecosystems::Suite;
use proofbox_judge::ServiceState;
use proofbox_net::{Mark, Redactor};
use proofbox_probes::{ProbeSandbox, Services};
use proofbox_report::{Limit, Service};
use proofbox_sandbox::{Command, Exec, Job, Live, MAX_TRIES, OUT, Ran, SandboxSpec, WORK};
use proofbox_store::Error;

use crate::runner::CommandRunner;

/// How long proofbox's own scripts may take.
pub(crate) const SCRIPT_TIME: Duration = Duration::from_secs(60);

/// Runs some lines of shell, and returns the files in the folder for reports.
pub(crate) fn reports_after(sandbox: &ProbeSandbox, script: &str) -> BTreeMap<String, Vec<u8>> {
    let packed = sandbox.run(&format!("{script}cd {OUT} && tar -cf - ."), &[], Vec::new(), SCRIPT_TIME);
    packed.iter().flat_map(|ran| proofbox_probes::unpack(&ran.out)).collect()
}

/// Starts a suite's databases, which then run until the sandbox ends. Returns what the start printed.
pub(crate) fn start_databases(sandbox: &ProbeSandbox, suite: &Suite) -> Vec<u8> {
    let start = || sandbox.run(&format!("exec 2>&1\n{}", suite.start_databases()), &[], Vec::new(), SCRIPT_TIME).ok();
    (!suite.databases.is_empty()).then(start).flatten().map(|ran| ran.out).unwrap_or_default()
}

impl CommandRunner<'_> {
    /// Runs `work` in a live sandbox, and retries in a new one if the sandbox is lost.
    pub(crate) fn in_live_sandbox<T>(
        &self,
        site: &SandboxSpec<'_>,
        env: &BTreeMap<String, String>,
        path: Vec<String>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&ProbeSandbox) -> T,
    ) -> Result<(T, Ran), Error> {
        let once = || self.in_one_live_sandbox(site, env, path.clone(), overdue, &work);
        for _ in 1..MAX_TRIES {
            if let Ok(done) = once()? {
                return Ok(done);
            }
        }
        Ok(once()?.map_err(proofbox_sandbox::Error::after_last_retry)?)
    }

    fn in_one_live_sandbox<T>(
        &self,
        site: &SandboxSpec<'_>,
        env: &BTreeMap<String, String>,
        path: Vec<String>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&ProbeSandbox) -> T,
    ) -> Result<Result<(T, Ran), proofbox_sandbox::Error>, Error> {
        let (live, began): (Arc<dyn Live>, _) = (self.backend.open(site)?.into(), Instant::now());
        let env = env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let command = Command { cwd: WORK.into(), env, path, ..Command::default() };
        let (secrets, granted) =
            (self.secrets.clone(), Redactor::new(self.grants.iter().map(|grant| grant.value.as_str())));
        let redact = move |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            granted.redact(&mut bytes);
            secrets.redacted(&String::from_utf8_lossy(&bytes))
        };
        let sandbox = ProbeSandbox {
            live: Arc::clone(&live),
            template: Exec { command, grants: self.grants.clone(), time: site.limits.time, output: site.limits.output },
            over: Arc::new(AtomicBool::new(false)),
            redact: Arc::new(redact),
            has_secrets: !self.secrets.is_empty(),
        };
        let progress = self.progress;
        let done =
            ProbeSandbox::watched(&sandbox.over, &|taken| progress.is_cancelled() || overdue(taken), || work(&sandbox));
        let limit = live.ended().flatten().or(sandbox.over.load(Ordering::SeqCst).then_some(Limit::Time));
        let seen = live.egress().map(|egress| egress.since(Mark::default(), false)).unwrap_or_default();
        let loss = live.loss();
        live.end();
        if progress.is_cancelled() {
            return Err(Error::Cancelled);
        } else if let Some(loss) = loss {
            return Ok(Err(loss));
        }
        let (output, reports) = Default::default();
        Ok(Ok((
            done,
            Ran {
                status: 0,
                limit,
                time: began.elapsed(),
                output,
                reports,
                opened: live.take_opened(),
                seen,
                isolation: live.isolation(),
            },
        )))
    }

    /// Like the back end's `run`, but also starts the services that the suite needs. If one of them fails, so does the
    /// job.
    pub(crate) fn run_with_services(
        &self,
        suite: &Suite,
        job: &Job<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
    ) -> Result<Ran, Error> {
        let time = job.site.limits.time;
        let ((status, output, reports), ran) = self.in_live_sandbox(
            &job.site,
            &suite.environment(false),
            job.path.to_vec(),
            &|taken| taken > time || overdue(taken),
            |sandbox| {
                let needed: Vec<Service> = self
                    .policy
                    .services
                    .iter()
                    .filter(|service| suite.needs.contains(&service.name))
                    .cloned()
                    .collect();
                let of_databases = start_databases(sandbox, suite);
                let services = Services::start(sandbox, &needed, None);
                let tested = services.have_started().then(|| {
                    sandbox
                        .within(job.dir, job.env)
                        .run(&format!("exec 2>&1\n{}", job.script), &[], Vec::new(), time)
                        .ok()
                });
                let (mut status, mut output) = tested.flatten().map_or((1, Vec::new()), |ran| (ran.status, ran.out));
                output.extend(of_databases);
                let reports = reports_after(sandbox, "");
                for run in services.finish() {
                    if let ServiceState::Failed(how) = run.state {
                        output.extend(format!("\n{}\nproofbox: the service {} {how}\n", run.tail, run.name).bytes());
                        status = status.max(1);
                    }
                }
                (status, output, reports)
            },
        )?;
        Ok(Ran { status, output, reports, ..ran })
    }
}
