//! The script that a call of tox stands for.

mod bounds;
mod names;

use std::cmp::Reverse;

use proofbox_syntax::data::{self, strings};
use proofbox_syntax::pattern;
use serde_json::Value;

use super::requirements::name_of;
use crate::project::Project;
use crate::shell::quote;

pub(super) struct Tox {
    pub file: &'static str,
    ini: data::Ini,
    toml: Value,
}

impl Tox {
    pub fn of(project: &Project<'_>) -> Option<Self> {
        let in_pyproject = &project.data("pyproject.toml")["tool"]["tox"];
        let legacy = in_pyproject["legacy_tox_ini"].as_str().unwrap_or_default();
        let ini = |text: &str| data::ini(&text.replace("\r\n", "\n").replace("\\\n", " "));
        let all = [
            Self { file: "tox.ini", ini: ini(&project.text("tox.ini")), toml: Value::Null },
            Self { file: "pyproject.toml", ini: ini(legacy), toml: in_pyproject.clone() },
            Self { file: "tox.toml", ini: data::Ini::new(), toml: project.data("tox.toml") },
        ];
        all.into_iter()
            .find(|tox| tox.ini.keys().any(|name| name.starts_with("testenv")) || tox.toml["env_run_base"].is_object())
    }

    /// A section's name may stand for several environments.
    fn sections_of<'a>(&'a self, env: &'a str) -> impl Iterator<Item = &'a str> {
        let names_it = move |list: &str| names::expand(list).iter().any(|one| one == env);
        self.ini
            .keys()
            .map(String::as_str)
            .filter(move |section| section.strip_prefix("testenv:").is_some_and(names_it))
    }

    /// The lines of a setting in an environment, without those for other environments. `given` are tox's own arguments.
    fn lines(&self, env: &str, given: &str, keys: &[&str]) -> Vec<String> {
        let mut sections = self.sections_of(env).chain(["testenv"]);
        let of_ini = sections.find_map(|section| keys.iter().find_map(|key| self.ini.get(section)?.get(*key)).cloned());
        let of_toml = || {
            let value = [&self.toml["env"][env], &self.toml["env_run_base"]]
                .into_iter()
                .find_map(|table| table.get(keys[0]))?;
            let word =
                |word: &Value| word.as_str().map_or_else(|| strings(&word["default"]), |word| vec![word.to_owned()]);
            let quoted = |word: String| {
                if word.contains('{') || pattern!(r"^[\w=./:-]+$").is_match(&word) {
                    word
                } else {
                    quote(&word).into_owned()
                }
            };
            let line = |item: &Value| match item.as_array() {
                Some(words) => words.iter().flat_map(word).map(quoted).collect::<Vec<_>>().join(" "),
                None => item.as_str().unwrap_or_default().to_owned(),
            };
            let assigned = data::entries(value).filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?)));
            Some(value.as_array().into_iter().flatten().map(line).chain(assigned).collect::<Vec<_>>())
        };
        let filled = |line: String| {
            let line = match pattern!(r"^((?:[\w!,.-]|\{[\w, .-]*\})+):\s+(.*)")
                .captures(&line)
                .map(|found| found.extract())
            {
                Some((_, [factors, rest])) if names::meets(env, factors) => rest.to_owned(),
                // Such a command stays as one that no ecosystem knows, since another environment runs it.
                Some(_) if keys != ["commands"] => return None,
                _ => line,
            };
            let line = pattern!(r"\{(?:toxinidir|tox_root)\}(?:/|\{/\})").replace_all(&line, "").replace("{/}", "/");
            let line = pattern!(r"\{(?:toxinidir|tox_root)\}").replace_all(&line, ".");
            let line = pattern!(r"\{(env_?(tmp|log)_?dir|tox_?work_?dir|work_dir)\}").replace_all(&line, "/tmp");
            let line = if given.is_empty() {
                line
            } else {
                pattern!(r"\{posargs[^{}]*\}").replace_all(&line, regex::NoExpand(given))
            };
            let name = regex::NoExpand(env);
            let line = if env.is_empty() { line } else { pattern!(r"\{env_?name\}").replace_all(&line, name) };
            let line = pattern!(r"\{env_?python\}").replace_all(&line, "python");
            let line = pattern!(r"\{(?:posargs|env:\w+|tty:[^:{}]*)(?::([^{}]*))?\}").replace_all(&line, "$1");
            Some(line.into_owned()).filter(|line| !line.contains('{') || keys == ["commands"])
        };
        of_ini.or_else(of_toml).into_iter().flatten().filter_map(filled).collect()
    }

    /// An empty `env` is the default one.
    pub fn script(&self, env: &str, given: &str) -> String {
        let typical = if env.is_empty() { self.typical_env() } else { env.to_owned() };
        let names = |key: &str| self.lines(&typical, given, &[key]).join(",").replace(' ', "");
        let groups = names("dependency_groups")
            .split(',')
            .filter(|name| !name.is_empty())
            .map(|name| format!(" --group {name}"))
            .collect::<String>();
        let requirement =
            |line: &String| if line.starts_with('-') { format!(" {line}") } else { format!(" {}", quote(line)) };
        let own = self.lines(env, given, &["deps"]);
        // The releases that one entry of a matrix names may not suit the Python that runs here.
        let of_typical = self.lines(&typical, given, &["deps"]).into_iter().filter(|line| !own.contains(line));
        let loosened = |line: String| match line.starts_with("-r") {
            true => own.is_empty().then_some(line),
            false => (!line.contains(['/', '@']) && !line.starts_with('-')).then(|| name_of(&line)),
        };
        let mut of_typical: Vec<String> = of_typical.filter_map(loosened).collect();
        let matrix = self.test_envs().filter(|_| env.is_empty()).map(|env| self.lines(&env, given, &["deps"]));
        for bounded in bounds::of_matrix(&Vec::from_iter(matrix)) {
            of_typical.retain(|name| *name != name_of(&bounded));
            of_typical.push(bounded);
        }
        let packages: String = own.iter().chain(&of_typical).map(requirement).collect();
        let export = |line: &String| {
            line.split_once('=').map(|(name, value)| format!("export {}={}", name.trim(), quote(value.trim())))
        };
        let exports = self.lines(env, given, &["set_env", "setenv"]).iter().filter_map(export).collect();
        let command = |line: String| line.strip_prefix('-').map_or(line.clone(), |line| format!("{line} || true"));
        let commands = ["commands_pre", "commands"]
            .into_iter()
            .flat_map(|key| self.lines(env, given, &[key]))
            .map(command)
            .collect();
        let folder =
            self.lines(env, given, &["change_dir", "changedir"]).iter().map(|folder| format!("cd {folder}")).collect();
        [vec![format!("pip install '.[{}]'{groups}{packages}", names("extras"))], exports, folder, commands]
            .concat()
            .join("\n")
    }

    fn listed(&self) -> Vec<String> {
        let of_ini = self.ini.get("tox").and_then(|tox| tox.get("envlist").or(tox.get("env_list"))).cloned();
        names::expand(&of_ini.unwrap_or_else(|| strings(&self.toml["env_list"])).join(","))
    }

    fn has_own_commands(&self, env: &str) -> bool {
        self.sections_of(env).any(|section| self.ini[section].contains_key("commands"))
            || self.toml["env"][env].get("commands").is_some()
    }

    fn test_envs(&self) -> impl Iterator<Item = String> {
        self.listed().into_iter().filter(|env| pattern!(r"^(py)?3").is_match(env) && !self.has_own_commands(env))
    }

    /// The listed environment whose packages stand for those of a plain `tox`. It has the most extras, so that the
    /// fewest tests are skipped, and then the fewest packages, since others may be drivers that do not build.
    fn typical_env(&self) -> String {
        let rank =
            |env: &String| (self.lines(env, "", &["extras"]).len(), Reverse(self.lines(env, "", &["deps"]).len()));
        self.test_envs().max_by_key(rank).unwrap_or_default()
    }

    /// The further environments that a plain `tox` runs. On GitHub, a table may choose them for each release of Python.
    pub fn listed_with_own_commands(&self) -> Vec<String> {
        let table = ["gh-actions", "gh"].iter().find_map(|section| self.ini.get(*section)?.get("python"));
        let chosen = |lines: &Vec<String>| {
            let envs: Vec<&str> = lines.iter().filter_map(|line| Some(line.split_once([':', '='])?.1)).collect();
            names::expand(&envs.join(","))
        };
        let mut envs = table.map_or_else(|| self.listed(), chosen);
        envs.retain(|env| self.has_own_commands(env));
        envs
    }
}
