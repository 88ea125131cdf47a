//! The workflows of GitHub Actions, and of Gitea and Forgejo, which share their format.

use proofbox_report::Files;
use proofbox_syntax::data::entries;
use proofbox_syntax::path::{extension, split, tidy};
use proofbox_syntax::{pattern, yaml};
use serde_json::{Value, json};

use super::command::Variables;
use super::expression::Contexts;
use super::job::{Job, Step, items, text, variables};
use super::{images, matrix, script, servers};

const FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
const MAX_ENTRIES: usize = 40;
const MAX_NESTING: usize = 3;
const MAX_STEPS: usize = 200;

pub(super) fn jobs(files: &dyn Files, left_out: &mut Vec<String>) -> Vec<Job> {
    let mut all = Vec::new();
    let is_workflow = |path: &&str| FOLDERS.contains(&split(path).0) && ["yml", "yaml"].contains(&extension(path));
    for path in files.paths().into_iter().filter(is_workflow) {
        let workflow = yaml::value(&files.text(path).unwrap_or_default());
        if !workflow["jobs"].is_object() {
            left_out.push(format!("{path}: it is no valid workflow"));
        } else if runs_on_changes(&workflow["on"]) {
            all.extend(jobs_of(files, path, &workflow, Value::Null, left_out));
        }
    }
    all
}

fn runs_on_changes(events: &Value) -> bool {
    let has = |event: &str| events.get(event).is_some() || items(events).iter().any(|one| one == event);
    let only_tags = !events["push"]["tags"].is_null() && events["push"]["branches"].is_null();
    has("pull_request") || has("pull_request_target") || has("merge_group") || (has("push") && !only_tags)
}

/// The defaults of an action's or a workflow's inputs, with those that its caller gives.
fn inputs(declared: &Value, given: &Value, caller: &Contexts) -> Value {
    let defaults = entries(declared).map(|(name, input)| (name.clone(), input["default"].clone()));
    Value::Object(
        defaults.chain(entries(given).map(|(name, value)| (name.clone(), caller.fill(text(value)).into()))).collect(),
    )
}

/// `inputs` is null unless another workflow calls this one.
fn jobs_of(files: &dyn Files, path: &str, workflow: &Value, inputs: Value, left_out: &mut Vec<String>) -> Vec<Job> {
    let mut all = Vec::new();
    for (name, written) in entries(&workflow["jobs"]) {
        let name = format!("{path}, job {name}");
        let entries = matrix::of(&written["strategy"]["matrix"]).into_iter();
        let contexts = entries.map(|matrix| Contexts { matrix, inputs: inputs.clone(), ..Contexts::default() });
        let can_run = |contexts: &Contexts| {
            let system = items(&written["runs-on"]).iter().map(|label| contexts.fill(text(label))).collect::<String>();
            !pattern!(r"(?i)windows|\bmac(os)?\b").is_match(&system)
                && contexts.holds(&written["if"]) != Some(false)
                && contexts.holds(&written["continue-on-error"]) != Some(true)
        };
        let usable: Vec<Contexts> = contexts.filter(can_run).take(MAX_ENTRIES).collect();
        let called = text(&written["uses"]).strip_prefix("./").filter(|_| inputs.is_null());
        if usable.is_empty() {
            left_out.push(format!("{name}: it does not decide a pull request on Linux"));
        } else if let Some((path, text)) = called.and_then(|path| Some((path, files.text(path)?))) {
            let called = yaml::value(&text);
            for caller in &usable {
                let given = self::inputs(&called["on"]["workflow_call"]["inputs"], &written["with"], caller);
                all.extend(jobs_of(files, path, &called, given, left_out));
            }
        } else {
            let job = Job { name, is_remote: written["uses"].is_string(), ..Job::default() };
            let in_container = !written["container"].is_null() || !path.starts_with(".github");
            let read = |contexts| Reader { files, contexts, job: job.clone() }.read(workflow, written, in_container);
            all.extend(usable.into_iter().map(read));
        }
    }
    all
}

struct Reader<'a> {
    files: &'a dyn Files,
    contexts: Contexts,
    job: Job,
}

impl Reader<'_> {
    /// The variables of a table, on top of `outer`.
    fn variables(&mut self, table: &Value, outer: &Variables) -> Variables {
        let mut all = outer.clone();
        self.contexts.env = json!(outer);
        for (name, written) in variables(table) {
            let value = self.contexts.fill(&written);
            if value.is_empty() && written.contains("secrets.") {
                self.job.left_out.push(format!("the variable {name}, which is a secret"));
            } else if !value.contains("${{") {
                all.insert(name, value);
            }
        }
        self.contexts.env = json!(all);
        all
    }

    fn read(mut self, workflow: &Value, written: &Value, in_container: bool) -> Job {
        self.job.entry = matrix::describe(&self.contexts.matrix);
        let tables = [&workflow["env"], &written["container"]["env"], &written["env"]];
        let env = tables.into_iter().fold(Variables::new(), |outer, table| self.variables(table, &outer));
        let image = |container: &Value| container.as_str().unwrap_or(text(&container["image"])).to_owned();
        self.job.versions.extend(images::toolchain(&self.contexts.fill(&image(&written["container"]))));
        for (name, service) in entries(&written["services"]) {
            let (own, image) = (self.variables(&service["env"], &env), self.contexts.fill(&image(service)));
            let Some((mut database, release)) = images::database(&image, &own) else {
                self.job.left_out.extend((!image.is_empty()).then(|| format!("the service {image}")));
                continue;
            };
            let published = |one: &Value| images::published_port(&self.contexts.fill(text(one)), database.port);
            database.port = items(&service["ports"]).iter().find_map(published).unwrap_or(database.port);
            database.host = if in_container { name.clone() } else { database.host };
            self.job.versions.extend(release);
            self.job.databases.push(database);
        }
        let dir =
            [written, workflow].into_iter().find_map(|scope| scope["defaults"]["run"]["working-directory"].as_str());
        self.steps(&written["steps"], &env, dir.unwrap_or_default(), 0);
        self.job
    }

    fn steps(&mut self, steps: &Value, outer: &Variables, dir: &str, nesting: usize) {
        for step in items(steps) {
            self.contexts.env = json!(outer);
            if self.contexts.holds(&step["if"]) == Some(false) || self.job.steps.len() > MAX_STEPS {
                continue;
            }
            let (env, action) = (self.variables(&step["env"], outer), text(&step["uses"]));
            if let Some(folder) = action.strip_prefix("./").filter(|_| nesting < MAX_NESTING) {
                let file = ["action.yml", "action.yaml"]
                    .iter()
                    .find_map(|name| self.files.text(&tidy(&format!("{folder}/{name}"))));
                let own = yaml::value(&file.unwrap_or_default());
                let given = inputs(&own["inputs"], &step["with"], &self.contexts);
                let outer_inputs = std::mem::replace(&mut self.contexts.inputs, given);
                self.steps(&own["runs"]["steps"], &env, "", nesting + 1);
                self.contexts.inputs = outer_inputs;
                continue;
            }
            let is_shell = step["shell"].as_str().is_none_or(|shell| shell.contains("sh") && !shell.contains("pwsh"));
            let (script, dir) = match step["run"].as_str() {
                Some(script) if is_shell => {
                    (self.contexts.fill(script), step["working-directory"].as_str().unwrap_or(dir))
                }
                Some(_) => continue,
                None => (self.action(action, &step["with"]), ""),
            };
            self.job.steps.push(Step {
                script,
                dir: script::folder("", &self.contexts.fill(dir)),
                env,
                may_fail: self.contexts.holds(&step["continue-on-error"]) == Some(true),
                varies: text(&step["run"]).contains("matrix."),
            });
        }
    }

    /// The script that a public action stands for. Releases and services go into the job.
    fn action(&mut self, action: &str, with: &Value) -> String {
        let (name, revision) = action.split_once('@').unwrap_or((action, ""));
        let input = |key: &str| with[key].as_str().map(|value| self.contexts.fill(value));
        let or = |key: &str, usual: &str| input(key).unwrap_or_else(|| usual.to_owned());
        let tools = [
            ("python", "python-version"),
            ("node", "node-version"),
            ("go", "go-version"),
            ("rust", "toolchain"),
            ("java", "java-version"),
        ];
        for (tool, key) in tools.into_iter().filter(|(_, key)| with[key].is_string()) {
            // Java 8 is also called 1.8.
            let number =
                |version: &str| version.trim().trim_start_matches(if tool == "java" { "1." } else { " " }).to_owned();
            self.job.versions.extend(or(key, "").lines().map(|version| (tool.to_owned(), number(version))));
        }
        match &*name.to_ascii_lowercase() {
            "dtolnay/rust-toolchain" => self.job.versions.push(("rust".into(), revision.into())),
            "gradle/gradle-build-action" if with["arguments"].is_string() => {
                return format!("gradle {}", or("arguments", "").replace('\n', " "));
            }
            "actions-rs/cargo" => return format!("cargo {} {}", or("command", ""), or("args", "")),
            "actions-rs/clippy-check" => return format!("cargo clippy {}", or("args", "")),
            "actions-rust-lang/rustfmt" => return "cargo fmt --all --check".into(),
            "pre-commit/action" | "j178/prek-action" => {
                return format!("pre-commit run {}", or("extra_args", "--all-files"));
            }
            "psf/black" => return format!("black {} {}", or("options", "--check"), or("src", ".")),
            "astral-sh/ruff-action" | "chartboost/ruff-action" => {
                let release =
                    Some(or("version", "")).filter(|version| version.starts_with(|c: char| c.is_ascii_digit()));
                let install = release.map(|version| format!("pip install ruff=={version}\n")).unwrap_or_default();
                return format!("{install}ruff {} {}", or("args", "check"), or("src", "."));
            }
            other if servers::add_of_action(&mut self.job, other, input) => {}
            other if pattern!(r"checkout|cache|setup|toolchain|artifact|install").is_match(other) => {}
            _ => self.job.left_out.push(format!("the action {name}")),
        }
        String::new()
    }
}
