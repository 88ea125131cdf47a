//! The scripts that Hatch, PDM, Poe and taskipy keep in pyproject.toml.

use proofbox_syntax::pattern;
use serde_json::Value;

use crate::project::Project;

/// The commands that a call of such a script stands for. A script that names another becomes a call of that one.
pub(super) fn script(project: &Project<'_>, words: &[&str]) -> Option<String> {
    let (table, launcher, name, arguments) = match words {
        ["hatch", "run", name, arguments @ ..] => {
            let (env, name) = name.split_once(':').unwrap_or(("default", name));
            let env = env.split('.').next()?;
            (format!("/tool/hatch/envs/{env}/scripts"), format!("hatch run {env}:"), name, arguments)
        }
        ["pdm", "run", name, arguments @ ..] => ("/tool/pdm/scripts".into(), "pdm run ".into(), *name, arguments),
        ["poe", name, arguments @ ..] => ("/tool/poe/tasks".into(), "poe ".into(), *name, arguments),
        ["task", name, arguments @ ..] => ("/tool/taskipy/tasks".into(), "task ".into(), *name, arguments),
        _ => return None,
    };
    let pyproject = project.data("pyproject.toml");
    let table = pyproject.pointer(&table)?;
    let call = |line: &str| {
        let is_script = line.split(' ').next().is_some_and(|first| first != name && table.get(first).is_some());
        if is_script { format!("{launcher}{line}") } else { line.to_owned() }
    };
    let step = |step: &Value| {
        let own = || step["cmd"].as_str().or(step["shell"].as_str()).map(str::to_owned);
        step.as_str().or(step["ref"].as_str()).map(call).or_else(own)
    };
    let script = table.get(name)?;
    let steps = [script, &script["sequence"], &script["composite"]].into_iter().find_map(Value::as_array);
    let lines: Vec<String> =
        steps.map_or(std::slice::from_ref(script), Vec::as_slice).iter().filter_map(step).collect();
    let given =
        |found: &regex::Captures<'_>| if arguments.is_empty() { found[1].to_owned() } else { arguments.join(" ") };
    Some(pattern!(r"\{args:?([^{}]*)\}").replace_all(&lines.join("\n"), given).into_owned())
}
