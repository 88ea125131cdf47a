//! The script that a call of tox stands for.

use proofbox_syntax::data::{self, strings};
use proofbox_syntax::pattern;
use serde_json::Value;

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

    /// The lines of a setting in an environment, without those for other environments. `given` are tox's own arguments.
    fn lines(&self, env: &str, given: &str, keys: &[&str]) -> Vec<String> {
        let mut sections = [format!("testenv:{env}"), "testenv".into()].into_iter();
        let of_ini =
            sections.find_map(|section| keys.iter().find_map(|key| self.ini.get(&section)?.get(*key)).cloned());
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
        let applies = |factors: &str| {
            let has = |factor: &str| {
                env.split('-').any(|own| own == factor.trim_start_matches('!')) != factor.starts_with('!')
            };
            factors.split(',').any(|all| all.split('-').all(has))
        };
        let filled = |line: String| {
            let line = match pattern!(r"^([\w!,.{}-]+):\s+(.*)").captures(&line).map(|found| found.extract()) {
                Some((_, [factors, rest])) if applies(factors) => rest.to_owned(),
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
            let line = pattern!(r"\{env_?python\}").replace_all(&line, "python");
            let line = pattern!(r"\{(?:posargs|env:\w+|tty:[^:{}]*)(?::([^{}]*))?\}").replace_all(&line, "$1");
            Some(line.into_owned()).filter(|line| !line.contains('{') || keys == ["commands"])
        };
        of_ini.or_else(of_toml).into_iter().flatten().filter_map(filled).collect()
    }

    /// An empty `env` is the default one.
    pub fn script(&self, env: &str, given: &str) -> String {
        let names = |key: &str| self.lines(env, given, &[key]).join(",").replace(' ', "");
        let groups = names("dependency_groups")
            .split(',')
            .filter(|name| !name.is_empty())
            .map(|name| format!(" --group {name}"))
            .collect::<String>();
        let requirement =
            |line: &String| if line.starts_with('-') { format!(" {line}") } else { format!(" {}", quote(line)) };
        let packages: String = self.lines(env, given, &["deps"]).iter().map(requirement).collect();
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

    /// The further environments that a plain `tox` runs.
    pub fn listed_with_own_commands(&self) -> Vec<String> {
        let listed =
            self.ini.get("tox").and_then(|tox| tox.get("envlist").or(tox.get("env_list"))).map(|lines| lines.join(","));
        let has_commands =
            |name: &&str| self.ini.get(&format!("testenv:{name}")).is_some_and(|env| env.contains_key("commands"));
        let is_mapped = self.ini.contains_key("gh-actions") || self.ini.contains_key("gh");
        listed
            .filter(|_| !is_mapped)
            .unwrap_or_default()
            .split(',')
            .map(str::trim)
            .filter(has_commands)
            .map(Into::into)
            .collect()
    }
}
