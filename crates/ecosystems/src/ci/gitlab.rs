//! GitLab's `.gitlab-ci.yml`, with the local files that it includes.

use proofbox_report::Files;
use proofbox_syntax::data::entries;
use proofbox_syntax::{pattern, yaml};
use serde_json::{Map, Value};

use super::command::Variables;
use super::job::{Job, Step, items, text, variables};
use super::variables::expand;
use super::{images, matrix};

const FILE: &str = ".gitlab-ci.yml";
const MAX_NESTING: usize = 4;
const MAX_ENTRIES: usize = 40;
const MAX_PARENTS: usize = 8;

/// Tables are merged key by key, and any other value is replaced.
fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}

fn extended(file: &Value, job: &Value, nesting: usize) -> Value {
    let mut whole = Value::Object(Map::new());
    let parents = items(&job["extends"]).iter().take(MAX_PARENTS).filter(|_| nesting < MAX_NESTING);
    parents.for_each(|parent| merge(&mut whole, &extended(file, &file[text(parent)], nesting + 1)));
    job.is_object().then(|| merge(&mut whole, job));
    whole
}

/// The YAML reader drops tags, so `!reference [.job, key]` is known by its shape.
fn lines<'a>(file: &'a Value, script: &'a Value, may_refer: bool) -> Vec<&'a str> {
    match items(script) {
        [Value::String(job), Value::String(key)] if may_refer && !file[job][key].is_null() => {
            lines(file, &file[job][key], false)
        }
        all => all
            .iter()
            .flat_map(|one| if one.is_array() { lines(file, one, may_refer) } else { vec![text(one)] })
            .collect(),
    }
}

fn decides_changes(job: &Value) -> bool {
    let is_rare = |text: &str| {
        pattern!(r#"^(tags|schedules|web)$|^\$CI_COMMIT_TAG($| =~| &&)|== *["']schedule[^|]*$"#).is_match(text)
    };
    let rules = items(&job["only"])
        .iter()
        .map(text)
        .chain(items(&job["rules"]).iter().filter(|rule| rule["when"] != "never").map(|rule| text(&rule["if"])));
    let rules: Vec<&str> = rules.collect();
    job["environment"].is_null()
        && job["allow_failure"] != "true"
        && job["when"] != "manual"
        && (rules.is_empty() || !rules.into_iter().all(is_rare))
}

pub(super) fn jobs(files: &dyn Files, left_out: &mut Vec<String>) -> Vec<Job> {
    let Some(own) = files.text(FILE).map(|text| yaml::value(&text)) else { return Vec::new() };
    if !own.is_object() {
        left_out.push(format!("{FILE}: it is no valid pipeline"));
    }
    let (mut file, mut all) = (Value::Null, Vec::new());
    for include in items(&own["include"]) {
        match files.text(include.as_str().unwrap_or(text(&include["local"])).trim_start_matches('/')) {
            Some(included) => merge(&mut file, &yaml::value(&included)),
            None => all.push(Job { name: format!("{FILE}, the include {include}"), is_remote: true, ..Job::default() }),
        }
    }
    merge(&mut file, &own);
    for (name, written) in entries(&file).filter(|(name, _)| !name.starts_with('.')) {
        let (name, written) = (format!("{FILE}, job {name}"), extended(&file, written, 0));
        match (written["script"].is_null(), decides_changes(&written)) {
            (true, _) => {}
            (false, true) => {
                all.extend(entries_of(&written).iter().map(|entry| job(&file, name.clone(), &written, entry)))
            }
            (false, false) => left_out.push(format!("{name}: it does not decide a merge request")),
        }
    }
    all
}

/// The variables of each entry of a job's matrix, or one empty entry.
fn entries_of(job: &Value) -> Vec<Variables> {
    let as_lists =
        |table: &Value| entries(table).map(|(name, values)| (name.clone(), Value::from(items(values)))).collect();
    let tables = items(&job["parallel"]["matrix"]).iter().flat_map(|table| matrix::of(&Value::Object(as_lists(table))));
    let all: Vec<Variables> = tables.take(MAX_ENTRIES).map(|entry| variables(&entry)).collect();
    if all.is_empty() { vec![Variables::new()] } else { all }
}

fn job(file: &Value, name: String, written: &Value, entry: &Variables) -> Job {
    let setting = |key: &str| {
        [written, &file["default"], file].into_iter().find_map(|scope| scope.get(key)).unwrap_or(&Value::Null)
    };
    let raw: Variables = variables(&file["variables"])
        .into_iter()
        .chain(variables(&written["variables"]))
        .chain(entry.clone())
        .collect();
    let filled = raw.iter().map(|(name, value)| (name.clone(), expand(&expand(value, &raw), &raw)));
    let (env, unknown): (Variables, Variables) = filled.partition(|(_, value)| !value.contains('$'));
    let image = |value: &Value| expand(value.as_str().unwrap_or(text(&value["name"])), &env);
    let mut job = Job {
        name,
        entry: entry.iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", "),
        versions: images::toolchain(&image(setting("image"))).into_iter().collect(),
        left_out: unknown.keys().map(|name| format!("the variable {name}, which only GitLab knows")).collect(),
        ..Job::default()
    };
    for service in items(setting("services")) {
        let (image, own) = (image(service), env.clone().into_iter().chain(variables(&service["variables"])).collect());
        let Some((mut database, release)) = images::database(&image, &own) else {
            job.left_out.push(format!("the service {image}"));
            continue;
        };
        let alias = service["alias"].as_str().and_then(|aliases| aliases.split([',', ' ']).next());
        database.host = alias.or(image.split(':').next()).unwrap_or_default().replace('/', "-");
        job.versions.extend(release);
        job.databases.push(database);
    }
    let script =
        [setting("before_script"), &written["script"]].map(|script| lines(file, script, true)).concat().join("\n");
    job.steps.push(Step { script, env, varies: !entry.is_empty(), ..Step::default() });
    job
}
