//! The rules of a Makefile and the recipes of a justfile, with their plain variables filled in.

use std::collections::BTreeMap;

use proofbox_syntax::pattern;

/// Bounds variables that are defined by each other.
const MAX_NESTING: usize = 4;
const MAX_LINE: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Rule {
    pub prerequisites: Vec<String>,
    pub recipe: Vec<String>,
}

#[derive(Default)]
pub(super) struct Rules {
    pub targets: BTreeMap<String, Rule>,
    /// Lines of shell that set the variables which every recipe gets.
    pub exports: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Make,
    Just,
}

fn fill(text: &str, dialect: Dialect, variables: &BTreeMap<String, String>) -> String {
    let reference = match dialect {
        Dialect::Make => pattern!(r"\$\$|\$[({](\w+)[)}]"),
        Dialect::Just => pattern!(r"\{\{\s*([\w-]+)\s*\}\}"),
    };
    let value = |found: &regex::Captures<'_>| match found.get(1) {
        Some(name) => variables.get(name.as_str()).cloned().unwrap_or_default(),
        None => found[0].to_owned(),
    };
    let once =
        |text: String, _| if text.len() > MAX_LINE { text } else { reference.replace_all(&text, value).into_owned() };
    (0..MAX_NESTING).fold(text.to_owned(), once).replace("$$", "$")
}

/// A text, or the default of an environment variable. `None` for any other expression.
fn just_value(expression: &str) -> Option<&str> {
    let found =
        pattern!(r#"^(?:env(?:_var_or_default)?\([^,]*, *)?(?:"([^"]*)"|'([^']*)')\)?$"#).captures(expression)?;
    Some(found.get(1).or(found.get(2))?.as_str())
}

/// A recipe's parameters, with the arguments of a call or else their defaults.
pub(super) fn just_arguments(text: &str, recipe: &str, arguments: &[&str]) -> BTreeMap<String, String> {
    let head = text.lines().find_map(|line| line.trim_start_matches('@').strip_prefix(recipe)?.strip_prefix(' '));
    let parameter = pattern!(r#"^ *([*+]?)\$?([\w-]+)(?:=(?:"([^"]*)"|'([^']*)'))?"#);
    let (mut rest, mut arguments, mut all) = (head.unwrap_or_default(), arguments, BTreeMap::new());
    while let Some(found) = parameter.captures(rest) {
        let (own, later) =
            arguments.split_at(if found[1].is_empty() { arguments.len().min(1) } else { arguments.len() });
        let default = found.get(3).or(found.get(4)).map_or("", |default| default.as_str());
        all.insert(found[2].to_owned(), if own.is_empty() { default.to_owned() } else { own.join(" ") });
        (rest, arguments) = (&rest[found[0].len()..], later);
    }
    all
}

/// `given` are the variables on the command line. Of several definitions, as in conditional parts, the first counts.
pub(super) fn read(text: &str, dialect: Dialect, given: BTreeMap<String, String>) -> Rules {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let (mut variables, mut exported) = (given.clone(), Vec::new());
    variables.insert("MAKE".into(), "make".into());
    for found in pattern!(r"(?m)^(export +)?([\w-]+)[ \t]*(?::{1,2}|\?|\+)?=[ \t]*([^#\n]*)").captures_iter(&text) {
        let value = match dialect {
            Dialect::Make => found[3].trim(),
            Dialect::Just => match just_value(found[3].trim()) {
                Some(value) => value,
                None => continue,
            },
        };
        match variables.get_mut(&found[2]).filter(|_| !given.contains_key(&found[2])) {
            Some(known) if found[0].contains("+=") => *known += &format!(" {value}"),
            // Which tests run would depend on a condition, so a shell variable stands for the value.
            Some(known) if known != value && (known.contains("test") || value.contains("test")) => {
                *known = "$$UNKNOWN".into()
            }
            _ => _ = variables.entry(found[2].to_owned()).or_insert_with(|| value.to_owned()),
        }
        exported.extend(found.get(1).map(|_| found[2].to_owned()));
    }
    let export = |name: &String| format!("export {name}=\"{}\"\n", fill(&variables[name], dialect, &variables));
    let (mut rules, mut current) =
        (Rules { exports: exported.iter().map(export).collect(), ..Rules::default() }, Vec::new());
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')) {
        let line = fill(line, dialect, &variables);
        if line.starts_with('\t') || (dialect == Dialect::Just && line.starts_with(' ')) {
            let command = line.trim_start().trim_start_matches(['@', '+']);
            let command = command.strip_prefix('-').map_or(command.to_owned(), |command| format!("{command} || true"));
            current.iter().for_each(|target: &String| {
                rules.targets.entry(target.clone()).or_default().recipe.push(command.clone())
            });
        } else if let Some((targets, needed)) =
            line.split('#').next().and_then(|line| line.split_once(':')).filter(|(_, needed)| !needed.contains('='))
        {
            // The words after a recipe's name are its parameters.
            let targets = targets.trim_start_matches('@').split_whitespace().take(if dialect == Dialect::Just {
                1
            } else {
                usize::MAX
            });
            current = targets.map(str::to_owned).collect();
            let needed = needed.split_whitespace().filter(|word| !["|", ":", "&&"].contains(word)).map(str::to_owned);
            current.iter().for_each(|target| {
                rules.targets.entry(target.clone()).or_default().prerequisites.extend(needed.clone())
            });
        } else {
            current.clear();
        }
    }
    rules
}
