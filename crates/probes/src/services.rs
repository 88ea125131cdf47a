//! Starts services in order, and reports the state of each at the end.

use std::fs::File;
use std::time::{Duration, Instant};

use proofbox_judge::{ServiceRun, ServiceState};
use proofbox_report::text::tail;
use proofbox_report::units::show_duration;
use proofbox_report::{Ready, Service};

use crate::http::{Request, send};
use crate::sandbox::{ProbeSandbox, Running, StepError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// However quick the probes are, a service is watched for this long after the last one got ready.
const MIN_WATCH_TIME: Duration = Duration::from_secs(1);
const STILL_READY: Duration = Duration::from_secs(5);

struct Started {
    service: Service,
    sandbox: ProbeSandbox,
    process: Option<(Running, File)>,
    failure: Option<String>,
}

/// Dropping it kills the services, in reverse order.
pub struct Services {
    started: Vec<Started>,
    ready: Instant,
}

impl Drop for Services {
    fn drop(&mut self) {
        while self.started.pop().is_some() {}
    }
}

/// The error says why the service is not ready.
fn readiness(sandbox: &ProbeSandbox, ready: &Ready, running: &Running) -> Result<(), String> {
    match ready {
        Ready::Log { log } => {
            running.log.text().contains(log).then_some(()).ok_or_else(|| format!("its log lacks {log:?}"))
        }
        Ready::Run { run } => {
            match sandbox.run(run, &[], Vec::new(), STILL_READY).map_err(|step_error| step_error.why)? {
                ran if ran.status == 0 => Ok(()),
                ran => Err(format!("`{run}` exits with status {}", ran.status)),
            }
        }
        Ready::Url(url) => {
            match send(sandbox, &Request::get(url), STILL_READY).map_err(|step_error| step_error.why)?.status {
                ..400 => Ok(()),
                status => Err(format!("{url} answers {status}")),
            }
        }
        Ready::Port(port) => {
            sandbox.live.listens(*port).then_some(()).ok_or_else(|| format!("nothing listens on port {port}"))
        }
    }
}

impl Started {
    fn bring_up(&mut self, default_timeout: Option<Duration>) -> Result<(), StepError> {
        let (Service { run, ready, timeout, settle, seed, .. }, sandbox) = (&self.service, &self.sandbox);
        let (running, _) = self.process.insert(sandbox.start(run)?);
        let time = timeout.unwrap_or(default_timeout.unwrap_or(DEFAULT_TIMEOUT).min(DEFAULT_TIMEOUT));
        let is_alive = || {
            running
                .status()
                .filter(|status| *status != 0)
                .map_or(Ok(()), |status| Err(StepError::from(format!("exits with status {status}"))))
        };
        if let Some(ready) = ready {
            // A command that exits with 0 may have left a daemon, which gets a little more time.
            let (mut ended, mut lacks) = (None, String::new());
            let waited = sandbox.until(time, || {
                let looked = readiness(sandbox, ready, running).inspect_err(|why| lacks.clone_from(why));
                ended = ended.or(running.status().map(|_| Instant::now()));
                is_alive().and(if looked.is_err() && ended.is_some_and(|at| at.elapsed() > STILL_READY) {
                    Err("".into())
                } else {
                    Ok(looked)
                })
            });
            is_alive()?;
            let when = if ended.is_some() {
                "ends before it is ready".into()
            } else {
                format!("is not ready after {}", show_duration(time))
            };
            waited.map_err(|_| format!("{when} ({lacks})"))?;
        }
        settle.iter().for_each(|time| sandbox.pause(*time));
        is_alive()?;
        if let Some(seed) = seed {
            let ran =
                sandbox.run(&format!("exec 2>&1\n{seed}"), &[], Vec::new(), timeout.unwrap_or(DEFAULT_TIMEOUT))?;
            running.log.push(&ran.out);
            if ran.status != 0 {
                return Err(format!("cannot be seeded (status {})", ran.status).into());
            }
        }
        Ok(())
    }

    fn state(&self) -> ServiceState {
        let Some((running, _)) = self.process.as_ref().filter(|_| self.failure.is_none()) else {
            return ServiceState::Failed(self.failure.clone().unwrap_or_default());
        };
        let ready = self.service.ready.as_ref().filter(|ready| !matches!(ready, Ready::Log { .. }));
        let has_died = || running.status().is_some_and(|status| status != 0);
        let answers = ready.map_or(Ok(()), |ready| {
            self.sandbox.until(STILL_READY, || {
                if has_died() { Ok(Ok(())) } else { Ok(readiness(&self.sandbox, ready, running)) }
            })
        });
        match (running.status(), answers) {
            (Some(status @ 1..), _) => ServiceState::Failed(format!("dies later (status {status})")),
            (_, Err(step_error)) => ServiceState::Failed(format!("stops being ready ({})", step_error.why)),
            (Some(_), Ok(())) if ready.is_none() => ServiceState::Finished,
            (_, Ok(())) => ServiceState::Running,
        }
    }
}

impl Services {
    /// Stops at the first service that fails. `default_timeout` can shorten the usual time-out.
    pub fn start(sandbox: &ProbeSandbox, services: &[Service], default_timeout: Option<Duration>) -> Self {
        let mut all = Self { started: Vec::new(), ready: Instant::now() };
        // Python would buffer the log line that shows readiness.
        let sandbox = &sandbox.within("", &[("PYTHONUNBUFFERED".into(), "1".into())].into());
        for service in services {
            let mut one = Started {
                service: service.clone(),
                sandbox: sandbox.within(&service.dir, &service.env),
                process: None,
                failure: None,
            };
            one.failure = one.bring_up(default_timeout).err().map(|step_error| step_error.why);
            all.started.push(one);
            if all.failure().is_some() {
                break;
            }
        }
        all.ready = Instant::now();
        all
    }

    /// Why a service is not running, with the end of its log.
    pub fn failure(&self) -> Option<String> {
        self.started.iter().find_map(|one| {
            let running = one.process.as_ref().map(|(running, _)| running);
            let died = running
                .and_then(Running::status)
                .filter(|status| *status != 0)
                .map(|status| format!("has exited with status {status}"));
            let why = one.failure.clone().or(died)?;
            Some(
                format!(
                    "the service {} {why}\n{}",
                    one.service.name,
                    running.map(Running::log_tail).unwrap_or_default()
                )
                .trim_end()
                .to_owned(),
            )
        })
    }

    pub fn have_started(&self) -> bool {
        self.started.iter().all(|one| one.failure.is_none())
    }

    /// Each service's name and log.
    pub fn logs(&self) -> Vec<(&str, String)> {
        let log = |one: &Started| {
            one.process.as_ref().map(|(running, _)| (one.sandbox.redact)(&running.log.text())).unwrap_or_default()
        };
        self.started.iter().map(|one| (one.service.name.as_str(), log(one))).collect()
    }

    /// The current length of each log.
    pub fn mark(&self) -> Vec<usize> {
        self.started.iter().map(|one| one.process.as_ref().map_or(0, |(running, _)| running.log.len())).collect()
    }

    /// The errors that the services have logged since `mark`, which often explain a probe's failure.
    pub fn errors_since(&self, mark: &[usize]) -> String {
        let is_error = |line: &&str| {
            ["error", "exception", "fatal", "panic"].iter().any(|word| line.to_lowercase().contains(word))
        };
        let said = self.logs().into_iter().zip(mark).filter_map(|((name, log), start)| {
            let errors: Vec<&str> = log.get(*start..)?.lines().filter(is_error).collect();
            (!errors.is_empty()).then(|| format!("\n{name} logged: {}", tail(&errors.join("\n"), 2)))
        });
        said.collect()
    }

    pub fn finish(&self) -> Vec<ServiceRun> {
        let watch =
            if self.have_started() { MIN_WATCH_TIME.saturating_sub(self.ready.elapsed()) } else { Duration::ZERO };
        self.started.last().iter().for_each(|last| last.sandbox.pause(watch));
        let states: Vec<ServiceState> = self.started.iter().map(Started::state).collect();
        states
            .into_iter()
            .zip(self.logs())
            .map(|(state, (name, log))| ServiceRun { name: name.into(), state, tail: tail(&log, 15) })
            .collect()
    }
}
