//! Follows a job's commands through the tasks that they call, and asks the ecosystems what each one does.

use proofbox_report::Files;
use proofbox_report::text::one_line;
use proofbox_syntax::pattern;

use super::command::{Command, Meaning, Purpose, Variables, may_publish};
use super::declared::DeclaredCommand;
use super::job::{Job, Step};
use super::variables::for_sandbox;
use super::{compose, general, script, servers};
use crate::project::Project;
use crate::registry::ECOSYSTEMS;
use crate::traits::ecosystem::Ecosystem;

const MAX_NESTING: usize = 8;
/// Tasks that call each other many times would multiply.
const MAX_COMMANDS_OF_JOB: usize = 500;

/// The job comes back with the databases that its commands start, and with the commands that were left out.
pub(super) fn commands(files: &dyn Files, job: Job, index: usize) -> (Job, Vec<DeclaredCommand>) {
    let mut reader = JobReader { files, job, index, found: Vec::new(), seen: 0, is_unstable: false };
    reader.read();
    (reader.job, reader.found)
}

struct JobReader<'a> {
    files: &'a dyn Files,
    job: Job,
    index: usize,
    found: Vec<DeclaredCommand>,
    seen: usize,
    /// An earlier command has made a nightly or beta Rust the default.
    is_unstable: bool,
}

impl JobReader<'_> {
    fn read(&mut self) {
        let mut of_job = Variables::new();
        for step in self.job.steps.clone() {
            let env = step.env.clone().into_iter().chain(of_job.clone()).collect();
            for command in script::commands(&step.script, &step.dir, &env, &mut of_job) {
                self.follow(&command, &step, "", 0);
            }
        }
    }

    fn enter_compose(&mut self, started: Job, command: &Command, step: &Step, nesting: usize) {
        // A command in a container finds the servers at their own ports, and not at those that `up` published.
        self.job.databases.retain(|known| started.databases.iter().all(|new| new.host != known.host));
        self.job.databases.extend(started.databases);
        self.job.versions.extend(started.versions);
        for inside in &started.steps {
            for inner in script::commands(&inside.script, &inside.dir, &inside.env, &mut Variables::new()) {
                let inner = Command { may_fail: inner.may_fail || command.may_fail, ..inner };
                self.follow(&inner, step, "", nesting + 1);
            }
        }
    }

    fn follow(&mut self, command: &Command, step: &Step, task_file: &'static str, nesting: usize) {
        self.seen += 1;
        let project = Project { files: self.files, dir: &command.dir };
        if self.seen > MAX_COMMANDS_OF_JOB || nesting > MAX_NESTING {
            return;
        } else if let Some(started) = compose::started_by(self.files, command) {
            return self.enter_compose(started, command, step, nesting);
        } else if servers::add_started_by(&mut self.job, command) {
            return;
        }
        if let ["rustup", "default", release] | ["rustup", "override", "set", release] = command.words()[..] {
            self.is_unstable = pattern!("nightly|beta").is_match(release);
        }
        let of_ecosystem = |ecosystem: &&dyn Ecosystem| {
            let meaning = ecosystem.command_reader()?.meaning(&project, command)?;
            Some((if ecosystem.project_markers().is_empty() { "" } else { ecosystem.name() }, meaning))
        };
        let meaning =
            ECOSYSTEMS.iter().find_map(of_ecosystem).or_else(|| Some(("", general::meaning(&project, command)?)));
        let why = match meaning {
            Some((_, Meaning::Nothing)) => return,
            Some((_, Meaning::Task(file, script))) => {
                for inner in script::commands(&script, &command.dir, &command.env, &mut Variables::new()) {
                    let inner = Command { may_fail: inner.may_fail || command.may_fail, ..inner };
                    self.follow(&inner, step, if file.is_empty() { task_file } else { file }, nesting + 1);
                }
                return;
            }
            Some((_, Meaning::Run(Purpose::Lint | Purpose::Build | Purpose::Test, _)))
                if command.may_fail || step.may_fail =>
            {
                "may fail"
            }
            Some(("rust", Meaning::Run(..))) if self.is_unstable => "needs an unreleased toolchain",
            Some((ecosystem, Meaning::Run(purpose, text))) => {
                let source = [self.job.source(), task_file.to_owned()].into_iter().filter(|part| !part.is_empty());
                let (dir, env, source) =
                    (command.dir.clone(), for_sandbox(&command.env), source.collect::<Vec<_>>().join(", through "));
                return self.found.push(DeclaredCommand {
                    purpose,
                    text,
                    dir,
                    env,
                    ecosystem,
                    job: self.index,
                    source,
                    varies: step.varies,
                });
            }
            None if pattern!(r"\b(apt|apt-get|apk|dnf) ").is_match(&command.text) => "installs system packages",
            None if may_publish(&command.text) => "may publish",
            None => "is not a command that proofbox knows",
        };
        self.job.skipped.push(command.text.clone());
        self.job.left_out.push(format!("`{:.70}`, which {why}", one_line(&command.text)));
    }
}
