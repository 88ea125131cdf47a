//! The changed program, running, for a person to try.

use std::sync::Arc;
use std::time::Duration;

use proofbox_ecosystems::Suite;
use proofbox_git::Request;
use proofbox_judge::{SuiteFacts, build_failure};
use proofbox_probes::Services;
use proofbox_report::{Files, POLICY_FILE, Policy, Ready, Service};
use proofbox_sandbox::boxes::{Forward, Listener, relay};
use proofbox_store::{Error, Progress, Store};
use proofbox_workspace::{BuiltProgram, CommandRunner, Environment, Recorder, SandboxChoice, read_policy};

use crate::stack::on_deep_stack;
use crate::stages::changed_code::Instrumentation;
use crate::stages::{build, declarations, reading};
use crate::subject::Subject;

pub struct PreviewRequest {
    pub change: Request,
    pub choice: SandboxChoice,
    pub time: Duration,
    /// The sandbox's ports to forward. Defaults to the ports in the services' `ready`, last service first.
    pub ports: Vec<u16>,
    /// A further service, which listens on the first of `ports`.
    pub command: Option<String>,
}

/// The services and ports to use. They come from the change's own policy, which is safe because they run in the sandbox
/// and affect no verdict.
fn services_of(tree: &dyn Files, request: &PreviewRequest) -> Result<(Vec<Service>, Vec<u16>), Error> {
    let policy = tree.text(POLICY_FILE).map(|text| Policy::parse(POLICY_FILE, &text)).transpose()?;
    let mut services = policy.map(|policy| policy.services).unwrap_or_default();
    if let Some(run) = request.command.clone() {
        let ready = request.ports.first().map(|port| Ready::Port(*port));
        services.retain(|other| other.port() != request.ports.first().copied());
        services.push(Service {
            name: "preview".into(),
            run,
            ready,
            dir: String::new(),
            env: [].into(),
            timeout: None,
            settle: None,
            seed: None,
        });
    }
    let ports: Vec<u16> = if request.ports.is_empty() {
        services.iter().rev().filter_map(Service::port).collect()
    } else {
        request.ports.clone()
    };
    if services.is_empty() || ports.is_empty() {
        let remedy = "add a [[service]] that is `ready` by a URL to proofbox.toml, or give --run COMMAND --port PORT";
        return Err(Error::Input(format!("it is not known how to start the program, or where it listens; {remedy}")));
    }
    Ok((services, ports))
}

/// Returns when the time is up or the caller cancels. `announce` receives the forwarded ports.
pub fn preview(
    store: &Store,
    request: &PreviewRequest,
    progress: &dyn Progress,
    announce: &(dyn Fn(&[Forward]) + Sync),
) -> Result<(), Error> {
    on_deep_stack(|| {
        let (choice, change) = (request.choice.resolved(&store.operator)?, store.git.resolve(&request.change)?);
        let subject = Subject::of(store, &change)?;
        let ((policy, _), (services, ports)) =
            (read_policy(&subject.base, None)?, services_of(&subject.tree, request)?);
        let (read, recorder) = (reading::read(&subject), Recorder::default());
        if let Some(denied) = read.dependencies.iter().find(|edit| policy.dependencies.denies(edit)) {
            return Err(Error::Refused(format!(
                "the change depends on {}, which the base's policy denies",
                denied.name
            )));
        }
        let environment = Environment::new(store, &choice, &change.base, &subject.base, progress)?;
        let runner = CommandRunner::new(store, &change.base, environment, &policy, &read.secrets, progress, &recorder)?
            .with_network(&subject.base)?;
        let (mut suites, mut built) = (declarations::suites_to_run(&runner, &subject)?, Vec::new());
        suites.extend(suites.is_empty().then(Suite::bare));
        for suite in &suites {
            let (facts, sides) = build::both_sides(
                &runner,
                &subject,
                suite,
                SuiteFacts::default(),
                &read.dependencies,
                &Instrumentation::default(),
            )?;
            let Some(sides) = sides else {
                let why =
                    build_failure(&facts).map(|why| format!(": {}\n{}", why.message, why.detail.unwrap_or_default()));
                return Err(Error::Refused(
                    read.secrets.redacted(&format!("the change cannot be built{}", why.unwrap_or_default())),
                ));
            };
            built.push((suite, sides.change(&runner, suite)?.clone()));
        }
        progress.step(&format!("starting the services, and waiting for them to listen on {ports:?}"));
        let program = BuiltProgram { parts: built.iter().map(|(suite, side)| (*suite, side)).collect() };
        let (shown, limit) = program.run(&runner, &|_| false, |sandbox| {
            let services = Services::start(sandbox, &services, None);
            let are_up = || services.failure().map_or(Ok(()), |why| Err(Error::Refused((sandbox.redact)(&why))));
            are_up()?;
            let listen = |port: &u16| {
                let (live, port) = (Arc::clone(&sandbox.live), *port);
                let accepted = move |outside| _ = live.connect(port).map(|inside| relay(&outside, inside));
                // Prefer the same port on the host, so that the program's own links work.
                Listener::open(Forward { port, host_port: port }, accepted.clone())
                    .or_else(|_| Listener::open(Forward { port, host_port: 0 }, accepted))
            };
            let listeners = ports.iter().map(listen).collect::<Result<Vec<_>, _>>()?;
            announce(&listeners.iter().map(|listener| listener.forward).collect::<Vec<_>>());
            let began = std::time::Instant::now();
            while began.elapsed() < request.time && !sandbox.is_over() {
                are_up().map(|()| std::thread::sleep(Duration::from_millis(100)))?;
            }
            Ok(())
        })?;
        limit.map_or(shown, |limit| {
            Err(Error::Refused(format!(
                "the program hit the limit on {limit}; raise it under [limits] in proofbox.toml"
            )))
        })
    })
}
