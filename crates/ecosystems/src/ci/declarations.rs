//! Reads all jobs of a repository, and picks from them what each project needs.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_report::{DatabaseKind, Files, Version, WantedVersion};
use proofbox_syntax::path::below;
use proofbox_syntax::pattern;

use super::command::Purpose;
use super::declared::{Declared, DeclaredCommand};
use super::job::{Job, Step};
use super::variables::for_sandbox;
use super::{compose, github, gitlab, images, recognise, selection};
use crate::devcontainer::{self, Source};
use crate::project::Project;
use crate::registry::ECOSYSTEMS;
use crate::traits::ecosystem::Ecosystem;

pub(crate) struct Declarations<'a> {
    files: &'a dyn Files,
    jobs: Vec<Job>,
    commands: Vec<DeclaredCommand>,
    /// The jobs that something was taken from.
    used: BTreeSet<usize>,
    unread: Vec<String>,
    /// The commands of the jobs that try something unusual.
    of_experiments: Vec<String>,
}

/// Whether a job tries something beside the usual: the oldest dependencies, an unreleased toolchain, another target.
fn is_experiment(job: &Job) -> bool {
    let name = pattern!(
        r"(?i)(^|[^a-z])(min|minimal|minimum|lowest|oldest|msrv|miri|wasm|cross(-?compil\w*|$)|bench\w*|fuzz\w*|e2e|playwright|cypress|downstream|upstream|nightly|pypy\w*)([^a-z]|$)"
    );
    let is_unusual = |(_, version): &(String, String)| pattern!(r"nightly|beta|pypy|graal|dev|\dt$").is_match(version);
    name.is_match(&job.source()) || job.versions.iter().any(is_unusual)
}

/// Whether a job keeps a project working on an obsolete release, which another job has left behind.
fn is_for_obsolete_release(job: &Job, all: &[Job]) -> bool {
    let is_obsolete = |(tool, version): &(String, String)| {
        pattern!(r"^(node v?(\d|1[0-3])|python (2|3\.[0-6]))(\.|$)").is_match(&format!("{tool} {version}"))
    };
    let has_successor =
        |tool: &String| all.iter().flat_map(|other| &other.versions).any(|one| one.0 == *tool && !is_obsolete(one));
    job.versions.iter().any(|one| is_obsolete(one) && has_successor(&one.0))
}

impl<'a> Declarations<'a> {
    pub fn read(files: &'a dyn Files) -> Self {
        let mut all = Self {
            files,
            jobs: Vec::new(),
            commands: Vec::new(),
            used: BTreeSet::new(),
            unread: Vec::new(),
            of_experiments: Vec::new(),
        };
        let mut jobs = github::jobs(files, &mut all.unread);
        jobs.extend(gitlab::jobs(files, &mut all.unread));
        // Of jobs that run the same tests, the first is taken.
        let in_container =
            |job: &Job| job.steps.iter().any(|step| pattern!(r"compose\b.* (run|exec) ").is_match(&step.script));
        jobs.sort_by_key(|job| {
            (in_container(job), job.databases.is_empty(), job.name.contains("cover"), !job.name.contains("test"))
        });
        let (experiments, usual): (Vec<Job>, Vec<Job>) =
            jobs.iter().cloned().partition(|job| is_experiment(job) || is_for_obsolete_release(job, &jobs));
        let whole_jobs = experiments.iter().filter(|job| usual.iter().all(|other| other.name != job.name));
        all.unread.extend(whole_jobs.map(|job| format!("{}: it tries an unusual toolchain or setting", job.name)));
        for (job, commands) in experiments.into_iter().map(|job| recognise::commands(files, job, 0)) {
            all.of_experiments.extend(job.skipped.into_iter().chain(commands.into_iter().map(|command| command.text)));
        }
        usual.into_iter().for_each(|job| all.add(job));
        all
    }

    fn add(&mut self, job: Job) {
        let (job, commands) = recognise::commands(self.files, job, self.jobs.len());
        self.commands.extend(commands);
        self.jobs.push(job);
    }

    /// The commands of a project. One outside all `projects` of its ecosystem goes to the first.
    fn commands_of(&self, ecosystem: &str, dir: &str, projects: &[&str]) -> Vec<DeclaredCommand> {
        let is_own = |command: &&DeclaredCommand| {
            let around = projects.iter().filter(|one| command.dir == **one || below(one, &command.dir).is_some());
            let owner = around.max_by_key(|one| one.len()).or(projects.first());
            (command.ecosystem.is_empty() && command.dir == dir)
                || (command.ecosystem == ecosystem && owner == Some(&dir))
        };
        self.commands.iter().filter(is_own).cloned().collect()
    }

    /// If no job tests a project, its own tasks say how: as a job that calls the first one that runs tests.
    fn add_default_task(&mut self, ecosystem: &dyn Ecosystem, project: &Project<'_>) {
        let general = ECOSYSTEMS.iter().copied().filter(|other| other.project_markers().is_empty());
        let readers = [ecosystem].into_iter().chain(general).filter_map(|one| one.command_reader());
        for task in readers.flat_map(|reader| reader.default_tasks(project)) {
            let before = self.commands.len();
            let step = Step { script: task.into(), dir: project.dir.into(), ..Step::default() };
            self.add(Job { steps: vec![step], ..Job::default() });
            // No CI is known to enforce its linters, or what it does after the tests.
            let mut found: Vec<_> =
                self.commands.drain(before..).filter(|command| command.purpose != Purpose::Lint).collect();
            found.truncate(
                found.iter().rposition(|command| command.purpose == Purpose::Test).map_or(0, |last| last + 1),
            );
            if found.iter().any(|command| command.purpose == Purpose::Test && command.ecosystem == ecosystem.name()) {
                return self.commands.extend(found);
            }
        }
    }

    /// `projects` are the folders of all projects of this ecosystem.
    pub fn of_project(&mut self, ecosystem: &dyn Ecosystem, dir: &str, projects: &[&str]) -> Declared {
        let Some(reader) = ecosystem.command_reader().filter(|_| !ecosystem.project_markers().is_empty()) else {
            return Declared::default();
        };
        let project = Project { files: self.files, dir };
        let is_tested_by_ci =
            self.commands_of(ecosystem.name(), dir, projects).iter().any(|one| one.purpose == Purpose::Test);
        if !is_tested_by_ci {
            self.add_default_task(ecosystem, &project);
        }
        let own = self.commands_of(ecosystem.name(), dir, projects);
        let mut skipped = self.jobs.iter().flat_map(|job| &job.skipped).chain(&self.of_experiments);
        let knows_all_tests = is_tested_by_ci
            && self.jobs.iter().all(|job| !job.is_remote)
            && !skipped.any(|command| reader.may_test(command) && own.iter().all(|known| known.text != *command));
        // A job may test the project by a command that proofbox does not know, and still say what the tests need.
        let tools: Vec<&str> = ecosystem.toolchain().releases.iter().map(|releases| releases.tool).collect();
        let is_likely =
            |job: &Job| !job.databases.is_empty() && job.versions.iter().any(|(tool, _)| tools.contains(&&**tool));
        let likely = self.jobs.iter().position(is_likely).filter(|_| !is_tested_by_ci && projects.len() == 1);
        let (mut declared, jobs) = selection::commands(reader, &project, &own, knows_all_tests, likely);
        let of_compose =
            (!is_tested_by_ci && likely.is_none()).then(|| self.compose_for(ecosystem, &project)).flatten();
        for job in likely.map(|job| &self.jobs[job]).into_iter().chain(&of_compose) {
            for (name, value) in job.steps.iter().flat_map(|step| for_sandbox(&step.env)) {
                declared.env.entry(name).or_insert((value, job.source()));
            }
        }
        for job in jobs.iter().map(|job| &self.jobs[*job]).chain(&of_compose) {
            self.take_services_and_versions(job, &mut declared);
        }
        if let Some((tool, version)) = self.of_dev_container() {
            declared.versions.entry(tool).or_insert((version, "the dev container".into()));
        }
        self.used.extend(jobs.iter().chain(declared.lints.iter().map(|lint| &lint.job)));
        declared
    }

    fn take_services_and_versions(&self, job: &Job, declared: &mut Declared) {
        for database in job.databases.iter().filter(|database| database.has_plain_names()) {
            if declared.databases.iter().all(|(known, _)| known.port != database.port) {
                declared.databases.push((database.clone(), job.source()));
            }
        }
        // Settings often choose the job's database by asking whether they are in CI.
        let signs: &[&str] = match job.name.split('/').next() {
            _ if job.databases.is_empty() => &[],
            Some(".github" | ".gitea" | ".forgejo") => &["GITHUB_ACTIONS", "GITHUB_WORKFLOW"],
            _ if job.name.starts_with(".gitlab") => &["GITLAB_CI"],
            _ => &[],
        };
        declared.env.extend(signs.iter().map(|name| ((*name).into(), ("true".into(), job.source()))));
        // The release of any entry of the matrix will do.
        let entries = self.jobs.iter().filter(|other| other.name == job.name).chain([job]);
        let mut by_tool: BTreeMap<&String, Vec<Option<Version>>> = BTreeMap::new();
        entries
            .flat_map(|entry| &entry.versions)
            .for_each(|(tool, version)| by_tool.entry(tool).or_default().push(Version::parse(version)));
        for (tool, versions) in by_tool.into_iter().filter(|(tool, _)| *tool != "rust") {
            // A word like `stable` or `lts/*` accepts any release.
            if let Some(versions) = versions.into_iter().collect() {
                declared.versions.entry(tool.clone()).or_insert((WantedVersion::one_of(versions), job.name.clone()));
            }
        }
    }

    /// The compose file's databases for which the project has a client.
    fn compose_for(&self, ecosystem: &dyn Ecosystem, project: &Project<'_>) -> Option<Job> {
        let mut job = compose::read(self.files, &compose::find(self.files, project.dir)?, compose::Place::Application);
        let manifests: String = ecosystem.project_markers().iter().map(|name| project.text(name)).collect();
        job.databases.retain(|database| {
            let client = match database.kind {
                DatabaseKind::Postgres => pattern!(r#"(?i)psycopg|asyncpg|postgres|"pg"|/pgx|/pq\b|prisma"#),
                DatabaseKind::Mysql => pattern!(r"(?i)mysql|mariadb|prisma"),
                DatabaseKind::Redis => pattern!(r"(?i)redis|valkey"),
            };
            client.is_match(&manifests)
        });
        Some(job).filter(|job| !job.databases.is_empty())
    }

    fn of_dev_container(&self) -> Option<(String, WantedVersion)> {
        let Source::Image(image) = devcontainer::read(self.files).ok()??.source else { return None };
        images::toolchain(&image).and_then(|(tool, version)| Some((tool, WantedVersion::parse(&version)?)))
    }

    /// What the jobs do and no project's plan does.
    pub fn left_out(&self) -> Vec<String> {
        let is_used = |job: &Job| self.used.iter().any(|used| self.jobs[*used].name == job.name);
        let of_job = |(index, job): (usize, &Job)| match self.used.contains(&index) {
            true => job
                .left_out
                .iter()
                .map(|what| format!("{}: {what}", job.name).trim_start_matches(": ").to_owned())
                .collect(),
            false if is_used(job) || job.name.is_empty() => Vec::new(),
            false => vec![format!("{}: it adds no test or linter that proofbox knows", job.name)],
        };
        let mut seen = BTreeSet::new();
        let all = self.unread.iter().cloned().chain(self.jobs.iter().enumerate().flat_map(of_job));
        all.filter(|line| seen.insert(line.clone())).collect()
    }
}
