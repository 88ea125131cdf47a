//! Has a model or an agent fix what failed in a check. Each attempt starts in a new box and is checked.

use std::ffi::OsString;

use proofbox_boxes::{BoxCommand, BoxSettings, Boxes, TempBox};
use proofbox_check::{CheckOptions, CheckRequest, check_with};
use proofbox_git::{Request, Source};
use proofbox_judge::{brief, names_test};
use proofbox_report::text::{nearest, one_line, tail};
use proofbox_report::{Change, Effect, Oid, Report, Verdict, is_probe_id};
use proofbox_store::{Error, Progress, Store, scrubbed};
use serde::Serialize;
use serde_json::Value;

use crate::budget::Meter;
use crate::conversation::{End, Role, converse, shortened};
use crate::models::protocol::{Tool, ToolResult};
use crate::{Budget, Model, tools};

const INSTRUCTIONS: &str = include_str!("prompts/fixer.txt");
const MAX_BYTES_OF_A_DIFF: usize = 20_000;
/// The task must fit into one argument.
const MAX_BYTES_OF_A_TASK: usize = 90_000;

pub enum Fixer {
    Model(Model),
    /// An agent's command. It gets the task on standard input, in `PROOFBOX_TASK`, and in place of any argument
    /// `{task}`.
    Command(Vec<OsString>),
}

pub struct Fix<'a> {
    pub fixer: Fixer,
    /// The check whose failures are to be fixed.
    pub of: &'a Report,
    /// Failures to fix, besides those that the change introduced. If there are none and the check did not fail, the
    /// failures that the base has too are fixed.
    pub wanted: Vec<String>,
    pub rounds: u32,
    pub budget: Budget,
    pub settings: BoxSettings,
}

#[derive(Debug, Serialize)]
pub struct Attempt {
    /// `None` if the attempt changed nothing.
    pub check: Option<String>,
    pub verdict: Option<Verdict>,
    pub summary: String,
}

#[derive(Debug, Serialize)]
pub struct Fixed {
    pub schema: u32,
    pub of: String,
    pub must_fix: Vec<String>,
    pub attempts: Vec<Attempt>,
    /// The best attempt, which awaits a person's decision.
    pub best: Option<Report>,
}

/// What the fixer said and did in one round.
struct Log {
    whole: String,
    ending: String,
}

struct FixerRole<'a> {
    temp_box: &'a TempBox<'a>,
    meter: &'a Meter<'a>,
}

impl Role for FixerRole<'_> {
    fn tools(&self) -> Vec<Tool> {
        tools::in_box().into()
    }

    fn call(&mut self, name: &str, given: &Value) -> Result<ToolResult, Error> {
        tools::call(self.temp_box, name, given, self.meter)
    }

    fn reminder(&self) -> Option<&'static str> {
        None
    }

    fn redacted(&self, text: &str) -> String {
        scrubbed(text)
    }
}

/// How many of an attempt's reasons for review the original check did not have.
fn new_reasons(attempt: &Report, of: &Report) -> usize {
    let reasons = attempt.findings.iter().filter(|finding| finding.effect == Effect::Review);
    reasons
        .filter(|new| {
            of.findings.iter().all(|old| {
                (&old.message, &old.path) != (&new.message, &new.path)
                    || old.kind == proofbox_report::Kind::Reproduction
            })
        })
        .count()
}

impl Fix<'_> {
    fn failures(&self) -> Result<Vec<String>, Error> {
        let (failing, mut all) = (self.of.failing(), self.of.newly_failing());
        for name in self
            .wanted
            .iter()
            .chain(self.of.must_fix.iter().filter(|name| failing.iter().any(|id| names_test(name, id))))
        {
            let named: Vec<&String> = failing.iter().filter(|id| names_test(name, id)).collect();
            if named.is_empty() {
                let near = nearest(name, failing.iter().map(String::as_str));
                let remedy = near.map_or("nothing does".into(), |near| format!("did you mean {near}?"));
                return Err(Error::Input(format!("{name} does not fail in check {}; {remedy}", self.of.id)));
            }
            all.extend(named.into_iter().cloned());
        }
        if all.is_empty() && self.of.verdict != Verdict::Fail {
            all = failing;
        }
        all.sort();
        all.dedup();
        Ok(all)
    }

    fn work(&self, temp_box: &TempBox<'_>, task: &str, meter: &Meter<'_>) -> Result<Log, Error> {
        match &self.fixer {
            Fixer::Model(model) => {
                let talk = converse(model, INSTRUCTIONS, task, &mut FixerRole { temp_box, meter }, meter);
                match talk.end? {
                    End::Failed(why) => {
                        Err(proofbox_sandbox::Error::new(format!("the model {} {why}", model.label()), model.remedy())
                            .into())
                    }
                    End::Done => {
                        Ok(Log { ending: format!("the model said: {}", talk.last_reply), whole: talk.transcript })
                    }
                    End::CutShort(ending) => Ok(Log { ending, whole: talk.transcript }),
                }
            }
            Fixer::Command(words) => {
                let task = format!("{}\n{}", INSTRUCTIONS.replace("reply without a tool call", "stop"), scrubbed(task))
                    .replace('\0', "");
                let argv =
                    words.iter().map(|word| if word == "{task}" { (&task).into() } else { word.clone() }).collect();
                let env = vec![("PROOFBOX_TASK".into(), (&task).into())];
                let command = BoxCommand { argv, env, time: Some(meter.time_left()), ..BoxCommand::default() };
                let (outcome, said) = tools::execute(temp_box, &command, &task, meter.progress)?;
                if matches!(outcome.status, 126 | 127) {
                    return Err(Error::Input(format!(
                        "cannot start the agent: {}; install it where sandboxes see it",
                        tail(&said, 2)
                    )));
                }
                let ending = tools::ending(&outcome);
                Ok(Log { whole: format!("{task}\n\n{said}\n{ending}"), ending: format!("{ending} {}", tail(&said, 3)) })
            }
        }
    }

    /// Runs the fixer in a temporary box, and returns the resulting tree and the log.
    fn round(&self, store: &Store, start: &Oid, task: &str, meter: &Meter<'_>) -> Result<(Oid, Log), Error> {
        let temp_box = Boxes::of(store).temporary(&self.of.base, start, &self.settings, meter.progress)?;
        let log = self.work(&temp_box, &shortened(task, MAX_BYTES_OF_A_TASK), meter)?;
        Ok((Boxes::of(store).change(&temp_box.name, meter.progress)?.0.tree, log))
    }

    pub fn run(&self, store: &Store, progress: &dyn Progress) -> Result<Fixed, Error> {
        let (of, failures) = (self.of, self.failures()?);
        // A reviewer's probe is not in the policy, so `must_fix` cannot name it. It is still replayed on each attempt.
        let is_replayed = |id: &String| is_probe_id(id) && of.suspicions().any(|one| one.tests.contains(id));
        let must_fix: Vec<String> = failures.iter().filter(|id| !is_replayed(id)).cloned().collect();
        let mut fixed = Fixed { schema: 1, of: of.id.clone(), must_fix, attempts: Vec::new(), best: None };
        if failures.is_empty() && of.verdict != Verdict::Fail {
            return Ok(fixed);
        }
        let (start, meter) = (proofbox_check::tree_with_proven_tests(store, of)?, Meter::start(self.budget, progress));
        let diff = |from: &Oid, to: &Oid| {
            Ok::<_, Error>(shortened(&String::from_utf8_lossy(&store.git.patch(from, to)?), MAX_BYTES_OF_A_DIFF))
        };
        let proven = store.evidence.named(&of.evidence, proofbox_store::PROVEN_TESTS)?.map(|patch| {
            format!(
                "<reproductions>\n{}</reproductions>\n",
                shortened(&String::from_utf8_lossy(&patch), MAX_BYTES_OF_A_DIFF)
            )
        });
        let mut task = format!(
            "Make these pass, and break nothing else:\n{}\n\n<report>\n{}\n</report>\n<change-under-test>\n{}</change-under-test>\n{}",
            if failures.is_empty() { "what the report names".into() } else { failures.join("\n") },
            brief(of),
            diff(&of.base, &of.tree)?,
            proven.unwrap_or_default(),
        );
        let message = of.message.clone().filter(|_| !of.files.is_empty());
        let message = message.or_else(|| {
            Some(format!("Fix {}", proofbox_report::text::some_of(&failures))).filter(|_| !failures.is_empty())
        });
        let check = |tree: &Oid, log: &str| {
            let source = format!("a fix of {}", of.id);
            let change = Change { message: message.clone(), ..Change::new(of.base.clone(), tree.clone(), source) };
            let change = Request { source: Source::Recorded(change), base: None, message: None };
            let request = CheckRequest {
                change,
                must_fix: fixed.must_fix.clone(),
                ..CheckRequest::like(store, of, &self.settings.choice)?
            };
            let options = CheckOptions { fixes: Some(of), fixer_transcript: Some(log), ..CheckOptions::default() };
            check_with(store, &request, &options, progress)
        };
        let (mut best, mut last) = (None::<(Report, String)>, None);
        for round in (1..=self.rounds).take_while(|_| meter.exhausted().is_none()) {
            progress.step(&format!("fixing: attempt {round} of {}", self.rounds));
            let (tree, log) = match self.round(store, &start, &task, &meter) {
                Err(error) if best.is_some() && !progress.is_cancelled() => {
                    progress.warn(&error.to_string());
                    break;
                }
                done => done?,
            };
            if tree == start {
                let summary = format!("it changed nothing: {}", one_line(&scrubbed(&log.ending)));
                fixed.attempts.push(Attempt { check: None, verdict: None, summary });
                task += &format!("\nAttempt {round} changed no file.\n");
                continue;
            }
            let report = check(&tree, &log.whole)?;
            let (verdict, reasons) = (report.verdict, new_reasons(&report, of));
            fixed.attempts.push(Attempt {
                check: Some(report.id.clone()),
                verdict: Some(verdict),
                summary: report.summary.clone(),
            });
            task += &format!(
                "\nAttempt {round} was not good enough, and is taken back.\n<attempt>\n{}</attempt>\n<report>\n{}\n</report>\n",
                diff(&start, &tree)?,
                brief(&report)
            );
            last = Some(report.id.clone());
            if report.token.is_some() && best.as_ref().is_none_or(|(best, _)| reasons < new_reasons(best, of)) {
                best = Some((report, log.whole));
                if reasons == 0 {
                    break;
                }
            }
        }
        // Only the latest check from a source awaits a decision, so an earlier best attempt is checked again.
        let again = |(best, log): (Report, String)| {
            if Some(&best.id) == last.as_ref() { Ok(best) } else { check(&best.tree, &log) }
        };
        fixed.best = best.map(again).transpose()?.filter(|best| best.token.is_some());
        Ok(fixed)
    }
}
