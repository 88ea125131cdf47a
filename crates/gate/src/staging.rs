//! A sandbox that stays up while services run in it, and the evidence that comes of that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use proofbox_drive::{Services, Stage};
use proofbox_lang::Suite;
use proofbox_model::{Limit, Service, ServiceState};
use proofbox_net::{Mark, Redactor};
use proofbox_sandbox::{Command, Exec, Job, Limits, Live, MOST_TRIES, Network, OUT, Ran, Site, WORK, Workspace};

use crate::bench::{Bench, shown};
use crate::side::Side;
use crate::{Error, scrubbed};

const MOST_BYTES_OF_AN_EXHIBIT: usize = 8 << 20;
const MOST_BYTES_OF_A_CHECK: usize = 96 << 20;
const MOST_EXHIBITS: usize = 1000;

/// All of a repository's projects in one tree, since a service of one may need another.
pub(crate) struct Whole<'a> {
    pub parts: Vec<(&'a Suite, &'a Side<'a>)>,
}

impl Whole<'_> {
    /// Topmost first. Projects may share their lowest layers.
    fn layers(&self, bench: &Bench<'_>) -> Vec<PathBuf> {
        let drafts = self.parts.iter().flat_map(|(_, side)| &side.drafts).map(|draft| draft.files());
        let keys: Vec<&String> = self.parts.iter().flat_map(|(_, side)| &side.state.keys).collect();
        let cached = keys.iter().enumerate().filter(|(place, key)| !keys[place + 1..].contains(key));
        drafts.chain(cached.map(|(_, key)| bench.layers.files(key))).collect()
    }

    /// `overdue` is asked with the time taken so far.
    pub fn stage<T>(
        &self,
        bench: &Bench<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&Stage) -> T,
    ) -> Result<(T, Option<Limit>), Error> {
        let (layers, shown) = (self.layers(bench), shown(&bench.history, &bench.tools, bench.progress)?);
        let workspace = Workspace::Stacked { layers: &layers, keep: None, copied_except: None };
        let site = Site {
            workspace,
            shown: &shown,
            network: Network::Policy(&bench.network),
            limits: Limits::new(&bench.policy.limits),
        };
        let outermost = self.parts.iter().map(|(suite, _)| suite).min_by_key(|suite| suite.dir.len());
        let env = outermost.map(|suite| suite.environment(false)).unwrap_or_default();
        let path = self.parts.iter().flat_map(|(suite, _)| suite.path()).collect();
        let (done, mut ran) = bench.on_stage(&site, &env, path, overdue, work)?;
        bench.note_surroundings(&mut ran, true);
        Ok((done, ran.limit))
    }
}

impl Bench<'_> {
    /// If its sandbox is lost, the work starts over in another.
    fn on_stage<T>(
        &self,
        site: &Site<'_>,
        env: &BTreeMap<String, String>,
        path: Vec<String>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&Stage) -> T,
    ) -> Result<(T, Ran), Error> {
        let once = || self.once_on_stage(site, env, path.clone(), overdue, &work);
        for _ in 1..MOST_TRIES {
            if let Ok(done) = once()? {
                return Ok(done);
            }
        }
        Ok(once()?.map_err(proofbox_sandbox::Error::again_and_again)?)
    }

    fn once_on_stage<T>(
        &self,
        site: &Site<'_>,
        env: &BTreeMap<String, String>,
        path: Vec<String>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
        work: impl Fn(&Stage) -> T,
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
        let stage = Stage {
            live: Arc::clone(&live),
            template: Exec { command, grants: self.grants.clone(), time: site.limits.time, output: site.limits.output },
            over: Arc::new(AtomicBool::new(false)),
            redact: Arc::new(redact),
            has_secrets: !self.secrets.is_empty(),
        };
        let progress = self.progress;
        let done = Stage::watched(&stage.over, &|taken| progress.is_cancelled() || overdue(taken), || work(&stage));
        let limit = live.ended().flatten().or(stage.over.load(Ordering::SeqCst).then_some(Limit::Time));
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
                opened: None,
                seen,
                isolation: live.isolation(),
            },
        )))
    }

    /// Like the back end's own `run`, with the services that the suite needs beside the job. If one of them fails, so does the job.
    pub fn run_beside(
        &self,
        suite: &Suite,
        job: &Job<'_>,
        overdue: &(dyn Fn(Duration) -> bool + Sync),
    ) -> Result<Ran, Error> {
        let time = job.site.limits.time;
        let ((status, output, reports), ran) = self.on_stage(
            &job.site,
            &suite.environment(false),
            job.path.to_vec(),
            &|taken| taken > time || overdue(taken),
            |stage| {
                let needed: Vec<Service> = self
                    .policy
                    .services
                    .iter()
                    .filter(|service| suite.needs.contains(&service.name))
                    .cloned()
                    .collect();
                let services = Services::start(stage, &needed, None);
                let tested = services.have_started().then(|| {
                    stage
                        .within(job.dir, job.env)
                        .run(&format!("exec 2>&1\n{}", job.script), &[], Vec::new(), time)
                        .ok()
                });
                let (mut status, mut output) = tested.flatten().map_or((1, Vec::new()), |ran| (ran.status, ran.out));
                let packed = stage.run(&format!("cd {OUT} && tar -cf - ."), &[], Vec::new(), Duration::from_secs(60));
                for run in services.finish() {
                    if let ServiceState::Failed(how) = run.state {
                        output.extend(format!("\n{}\nproofbox: the service {} {how}\n", run.tail, run.name).bytes());
                        status = status.max(1);
                    }
                }
                (status, output, packed.iter().flat_map(|ran| proofbox_drive::unpack(&ran.out)).collect())
            },
        )?;
        Ok(Ran { status, output, reports, ..ran })
    }

    /// Stores evidence, and returns its digest; `None` if there is no room for it.
    pub fn exhibit(&self, name: &str, mut bytes: Vec<u8>) -> Result<Option<String>, Error> {
        let mut marks = self.trail.marks();
        if bytes.len() > MOST_BYTES_OF_AN_EXHIBIT
            || marks.exhibited + bytes.len() > MOST_BYTES_OF_A_CHECK
            || marks.evidence.len() > MOST_EXHIBITS
        {
            marks.dropped.insert(self.secrets.redacted(name));
            return Ok(None);
        }
        marks.exhibited += bytes.len();
        drop(marks);
        self.secrets.redact(&mut bytes);
        if name.ends_with(".har") {
            bytes = scrubbed(&String::from_utf8_lossy(&bytes)).into();
        }
        self.gate.evidence.put(&bytes).map(Some)
    }
}
