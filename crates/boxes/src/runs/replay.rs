//! Repeats a recorded run, and says what differs.

use std::collections::BTreeSet;
use std::io;
use std::sync::mpsc::{self, Receiver};

use proofbox_report::{LimitSettings, Replay, RunRecord};
use proofbox_sandbox::{Caller, Input, Limits, Stream};
use proofbox_store::{Error, Progress};
use proofbox_workspace::SandboxChoice;

use crate::handle::Boxes;
use crate::runs::record::RecordedSettings;
use crate::runs::run::RunRequest;

/// Supplies the recorded input, and discards the output.
struct RecordedInput(Vec<u8>);

impl Caller for RecordedInput {
    fn input(&mut self) -> Receiver<Input> {
        let (sender, receiver) = mpsc::channel();
        let _ = sender.send(Input::Bytes(std::mem::take(&mut self.0)));
        receiver
    }

    fn output(&mut self, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

impl Boxes<'_> {
    /// Runs a recorded command again, on the same files and with the same input. Recorded responses are replayed,
    /// unless `live` is set, in which case the real hosts are contacted.
    pub fn replay_run(
        &self,
        first: &RunRecord,
        choice: &SandboxChoice,
        live: bool,
        progress: &dyn Progress,
    ) -> Result<RunRecord, Error> {
        let evidence = |name: &str| self.store.evidence.named(&first.evidence, name);
        let settings: RecordedSettings =
            serde_json::from_slice(&evidence("settings")?.unwrap_or_default()).map_err(|_| {
                Error::Input("this run's settings cannot be read; a newer proofbox may have recorded it".into())
            })?;
        if !settings.has_all_input {
            progress.warn("this run's input was typed, or too long to record; it gets none now");
        }
        let RecordedSettings { access, limits: Limits { time, memory, processes, disk, output, .. }, .. } = settings;
        let answers =
            evidence("har")?.filter(|_| !live).map(|har| proofbox_net::Mock::from_har("the recorded traffic", &har));
        let answers = answers.transpose().map_err(Error::Input)?.unwrap_or_default();
        let request = RunRequest {
            command: first.command.iter().map(Into::into).collect(),
            dir: first.dir.clone().into(),
            env: first.env.clone(),
            choice: choice.for_repeat(settings.choice, &self.store.operator)?,
            access,
            limits: LimitSettings {
                time: Some(time),
                memory: Some(memory),
                processes: processes.try_into().ok(),
                disk: Some(disk),
                output: Some(output),
            },
            record: true,
            keep: first.keep.clone(),
            propose: false,
        };
        let prepared = self.prepare_at((first.base.clone(), first.start.clone()), request, answers, progress)?;
        progress.step("running the command again");
        let mut again =
            prepared.run(&mut RecordedInput(evidence("stdin")?.unwrap_or_default()), None)?.record(progress)?;
        let (mut then, mut now) = (facts(first), facts(&again));
        // Different isolation, as after a kernel upgrade, is listed only as a possible cause of another difference.
        if then != now {
            then.insert(format!("the sandbox has {}", first.isolation));
            now.insert(format!("the sandbox has {}", again.isolation));
        }
        again.replay = Some(Replay::comparing(&first.id, &then, &now));
        self.store.record_run(&again)?;
        Ok(again)
    }
}

fn facts(run: &RunRecord) -> BTreeSet<String> {
    let results = run.evidence.iter().filter(|one| !["settings", "har", "stdin"].contains(&one.name.as_str()));
    let results = results.map(|one| format!("{} is {:.12}", one.name.trim_start_matches("file:"), one.sha256));
    let hosts = run
        .network
        .iter()
        .map(|tried| format!("{tried} was {}", if tried.denied.is_some() { "refused" } else { "answered" }));
    let basics = [format!("the status is {}", run.status)];
    results.chain(hosts).chain(basics).chain(run.limit.map(|limit| format!("the limit on {limit} was hit"))).collect()
}
