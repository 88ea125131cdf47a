//! A lead model names suspicions, and an investigator for each tries to reproduce it.

use std::fmt::Write;
use std::time::Duration;

use proofbox_boxes::TempBox;
use proofbox_check::{Reproduction, ReviewContext, ReviewSession, Reviewer, on_deep_stack};
use proofbox_report::text::{clip, count};
use proofbox_report::{Bearing, Step};
use proofbox_store::Error;
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::budget::Meter;
use crate::conversation::{Conversation, End, Role, arguments, converse, shortened};
use crate::models::protocol::{Tool, ToolResult};
use crate::{Budget, Model, tools};

const MAX_BYTES_OF_A_DIFF: usize = 60_000;
const MAX_BYTES_OF_A_PART: usize = 4000;
const MAX_REPLAYS: usize = 3;

#[derive(Clone)]
pub struct ModelReviewer {
    /// Without models, the review only runs mutations.
    pub panel: Option<ReviewModels>,
    pub time_for_mutations: Duration,
}

#[derive(Clone)]
pub struct ReviewModels {
    pub lead: Model,
    pub investigator: Model,
    pub budget: Budget,
    pub max_suspicions: usize,
}

#[derive(Deserialize, ToSchema)]
struct Suspect {
    /// One sentence: what goes wrong, and for which input.
    title: String,
    /// Why you think so, and how to try it.
    details: Option<String>,
    /// The changed file that is to blame.
    path: Option<String>,
    /// In that file, as the change has it.
    line: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
struct Reproduce {
    /// The paths of new files that you have written.
    files: Option<Vec<String>>,
    /// For a probe. Without them, the files are tests.
    steps: Option<Vec<Step>>,
}

fn briefing(context: &ReviewContext) -> String {
    let mut text = String::new();
    let mut part = |name: &str, lines: Vec<String>, max| {
        if !lines.is_empty() {
            let _ = writeln!(text, "<{name}>\n{}\n</{name}>\n", shortened(lines.join("\n").trim_end(), max));
        }
    };
    let ReviewContext { message, diff, findings, tests, impact, suites, test_files, services, unnoticed } = context;
    let uses = impact.iter().flat_map(|impact| &impact.symbols).flat_map(|symbol| {
        symbol.callers.iter().take(10).map(|at| format!("{} is used at {}:{}", symbol.name, at.path, at.line))
    });
    let results = format!(
        "{} of {} tests pass, and {} fail on the base too",
        tests.passed,
        tests.total,
        tests.still_failing.len()
    );
    let witnesses = findings.iter().filter_map(|finding| finding.witness.as_ref());
    let differences =
        witnesses.map(|one| format!("{}: the base gives {}, and the change {}", one.call, one.base, one.change));
    let parts = [
        ("message", message.iter().cloned().collect()),
        (
            "results",
            [results]
                .into_iter()
                .chain(
                    findings.iter().filter(|finding| finding.witness.is_none()).map(|finding| finding.message.clone()),
                )
                .collect(),
        ),
        ("calls-that-differ", differences.collect()),
        ("uses", uses.collect()),
        (
            "edits-that-no-test-notices",
            unnoticed.iter().map(|one| format!("{}:{}: {}", one.path, one.line, one.now)).collect(),
        ),
        ("test-commands", suites.iter().map(|(dir, command)| format!("in ./{dir}: {command}")).collect()),
        ("test-files", test_files.clone()),
        (
            "services",
            services
                .iter()
                .map(|one| one.run.clone() + &one.port().map(|port| format!(", on port {port}")).unwrap_or_default())
                .collect(),
        ),
    ];
    parts.into_iter().for_each(|(name, lines)| part(name, lines, MAX_BYTES_OF_A_PART));
    part("diff", vec![diff.clone()], MAX_BYTES_OF_A_DIFF);
    text + "In your sandbox, `git diff HEAD^` shows the whole change."
}

/// What a reviewing model works with: the session, the budget, and a box that is created on first use.
struct ModelContext<'l, 'a> {
    session: &'l ReviewSession<'a>,
    meter: &'l Meter<'l>,
    temp_box: Option<TempBox<'a>>,
}

impl<'a> ModelContext<'_, 'a> {
    fn temp_box(&mut self) -> Result<&TempBox<'a>, Error> {
        let temp_box = self.temp_box.take().map_or_else(|| self.session.temp_box(), Ok)?;
        Ok(self.temp_box.insert(temp_box))
    }

    fn call(&mut self, name: &str, given: &Value) -> Result<ToolResult, Error> {
        let meter = self.meter;
        tools::call(self.temp_box()?, name, given, meter)
    }

    fn close(&self, name: &str, suspicion: Option<usize>, model: &Model, talk: Conversation) -> Result<(), Error> {
        self.session.keep_transcript(name, &model.label(), talk.tokens, &talk.transcript)?;
        match talk.end? {
            End::Done => {}
            End::CutShort(why) => self.session.cut_short(suspicion, why),
            End::Failed(why) => {
                self.session.report_model_error(&format!("the model {} {why}", model.label()), model.remedy())
            }
        }
        Ok(())
    }
}

struct LeadRole<'l, 'a> {
    model_context: ModelContext<'l, 'a>,
    max: usize,
    named: Vec<Suspect>,
}

impl Role for LeadRole<'_, '_> {
    fn tools(&self) -> Vec<Tool> {
        let suspect = tools::tool::<Suspect>("suspect", "Name one behaviour that an investigator should run.");
        tools::in_box().into_iter().take(2).chain([suspect]).collect()
    }

    fn call(&mut self, name: &str, given: &Value) -> Result<ToolResult, Error> {
        if name != "suspect" {
            return self.model_context.call(name, given);
        }
        let suspect: Suspect = arguments(given)?;
        if suspect.title.trim().is_empty() || self.named.iter().any(|known| known.title == suspect.title) {
            return Err(Error::Input("give a title that you have not given before".into()));
        }
        self.named.push(suspect);
        Ok(format!("Noted. There is room for {} more.", self.max - self.named.len()).into())
    }

    fn is_done(&self) -> bool {
        self.named.len() >= self.max
    }

    fn reminder(&self) -> Option<&'static str> {
        self.named.is_empty().then_some(
            "Words count for nothing here. Call `suspect` for anything worth running, or say that there is nothing.",
        )
    }

    fn redacted(&self, text: &str) -> String {
        self.model_context.session.redacted(text)
    }
}

struct Investigator<'l, 'a> {
    model_context: ModelContext<'l, 'a>,
    number: usize,
    replays: Vec<Bearing>,
}

impl Role for Investigator<'_, '_> {
    fn tools(&self) -> Vec<Tool> {
        let reproduce =
            "Hand in a reproduction, which is then replayed before the change and on it. You have three tries.";
        tools::in_box().into_iter().chain([tools::tool::<Reproduce>("reproduce", reproduce)]).collect()
    }

    fn call(&mut self, name: &str, given: &Value) -> Result<ToolResult, Error> {
        if name != "reproduce" {
            return self.model_context.call(name, given);
        }
        let Reproduce { files, steps } = arguments(given)?;
        let read = |path: String| {
            let path = path.trim_start_matches(&format!("{}/", proofbox_sandbox::WORK)).trim_start_matches("./");
            Ok((path.to_owned(), tools::text_of(self.model_context.temp_box()?, path)?))
        };
        let files = files.into_iter().flatten().take(100).map(read).collect::<Result<_, Error>>()?;
        let result =
            self.model_context.session.reproduce(self.number, Reproduction::new(files, steps.unwrap_or_default()))?;
        self.replays.push(result.bearing);
        let said = result.failure.map(|failure| clip(&failure.message, 40)).unwrap_or_default();
        Ok(format!("Outcome: {}. The reproduction {}.\n{said}", result.bearing, result.why).into())
    }

    fn is_done(&self) -> bool {
        self.replays.len() >= MAX_REPLAYS || self.replays.iter().any(|bearing| bearing.counts())
    }

    fn reminder(&self) -> Option<&'static str> {
        self.replays
            .is_empty()
            .then_some("Words count for nothing here. Call `reproduce`, or say that nothing can be run.")
    }

    fn redacted(&self, text: &str) -> String {
        self.model_context.session.redacted(text)
    }
}

impl Reviewer for ModelReviewer {
    fn time_for_mutations(&self) -> Duration {
        self.time_for_mutations
    }

    fn review(&self, session: &ReviewSession<'_>) -> Result<(), Error> {
        let Some(panel) = &self.panel else { return Ok(()) };
        let (briefing, meter) = (briefing(&session.context()?), Meter::start(panel.budget, session.progress()));
        let model_context = || ModelContext { session, meter: &meter, temp_box: None };
        session.progress().step(&format!("{} reads the change", panel.lead.label()));
        let mut lead = LeadRole { model_context: model_context(), max: panel.max_suspicions, named: Vec::new() };
        let task = format!("{briefing}\n\nName at most {}.", count(lead.max, "suspicion"));
        let talk = converse(&panel.lead, include_str!("prompts/lead.txt"), &task, &mut lead, &meter);
        lead.model_context.close("lead", None, &panel.lead, talk)?;
        lead.model_context.temp_box = None;

        session.progress().step(&format!("investigating {}", count(lead.named.len(), "suspicion")));
        let investigate = |number: usize, Suspect { title, details, .. }: &Suspect| {
            let details = shortened(details.as_deref().unwrap_or_default(), MAX_BYTES_OF_A_PART);
            let task = format!(
                "{briefing}\n\n<suspicion>\n{title}\n{details}\n</suspicion>\n\nPut `review_{number}` into the names of your files and tests."
            );
            let mut one = Investigator { model_context: model_context(), number, replays: Vec::new() };
            let talk = converse(&panel.investigator, include_str!("prompts/investigator.txt"), &task, &mut one, &meter);
            one.model_context.close(&format!("suspicion-{number}"), Some(number), &panel.investigator, talk)
        };
        std::thread::scope(|scope| {
            let numbered =
                lead.named.iter().map(|one| (session.suspect(&one.title, one.path.as_deref(), one.line), one));
            let all: Vec<_> =
                numbered.map(|(number, one)| scope.spawn(move || on_deep_stack(|| investigate(number, one)))).collect();
            all.into_iter().try_for_each(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}
