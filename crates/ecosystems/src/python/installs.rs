//! What the install commands in CI ask for.

use proofbox_syntax::data::entries;
use proofbox_syntax::pattern;
use serde_json::Value;

use super::requirements::{Needs, name_of};
use crate::ci::command::{unquote, values_of, without_flags};
use crate::ci::declared::DeclaredCommand;
use crate::project::Project;

/// These run the tests, or publish their results. proofbox does that itself.
fn is_ci_tool(name: &str) -> bool {
    pattern!(r"^(pip|pip-tools|wheel|build|twine|virtualenv|uv|poetry|pdm|hatch|flit|pipenv|[tn]ox|codecov|coveralls)$|^(tox|poetry)-|github-actions").is_match(name)
}

fn of_pip(project: &Project<'_>, pyproject: &Value, words: &[&str], varies: bool, needs: &mut Needs) {
    let joined = words.iter().filter_map(|word| word.strip_prefix("-r").filter(|path| !path.is_empty())).map(unquote);
    let lists = values_of(words, &["-r", "--requirement"])
        .into_iter()
        .chain(joined)
        .map(|path| path.trim_start_matches("./").to_owned());
    needs.lists.extend(lists.filter(|path| path.ends_with(".txt") && project.has(path)));
    let with_value = pattern!(
        r"^(-[rcp]|--(requirement|constraint|python|group|extra|(no|only)-binary|upgrade-strategy|resolution|progress-bar|cache-dir|timeout|retries|root-user-action|index-strategy|prerelease))$"
    );
    let own = name_of(
        pyproject["project"]["name"].as_str().or(pyproject["tool"]["poetry"]["name"].as_str()).unwrap_or_default(),
    );
    let alone = pattern!(
        r"^(-[Ueqv]+|-r\S+|--(upgrade|editable|quiet|user|system|pre|force-reinstall|all-(extras|groups)|no-(deps|cache(-dir)?|build-isolation)))$"
    );
    let words = without_flags(&words[2..], alone, with_value);
    // Another flag's value would be taken for a package, and a package from another index would come from the public one.
    let is_plain = words.iter().all(|word| !word.starts_with('-'));
    for word in words.into_iter().map(unquote) {
        let (name, extras) = (name_of(&word), pattern!(r"^(?:\./?|\S+\.whl)\[(.*)\]$").captures(&word));
        if let Some(extras) = extras {
            needs.extras.extend(extras[1].split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into));
        } else if pattern!(r"^[A-Za-z][\w.-]*(\[[\w,-]*\])?\s*([<>=~!;][^/@]*)?$").is_match(&word)
            && is_plain
            && name != own
            && !is_ci_tool(&name)
            && !word.ends_with(".whl")
        {
            // A release from the matrix may not suit the Python that runs here.
            needs.packages.push(if varies { name } else { word });
        }
    }
}

pub(super) fn needs(project: &Project<'_>, pyproject: &Value, installs: &[DeclaredCommand]) -> Needs {
    let (mut needs, poetry) = (Needs::default(), &pyproject["tool"]["poetry"]);
    for install in installs {
        let quoted: Vec<String> = shell_words::split(&install.text)
            .unwrap_or_default()
            .iter()
            .map(|word| shell_words::quote(word).into_owned())
            .collect();
        let words: Vec<&str> =
            quoted.iter().map(|word| if word.starts_with("'-") { word.trim_matches('\'') } else { word }).collect();
        let names = |flags: &[&str], all: &str, tables: [&Value; 2]| -> Vec<String> {
            let every =
                tables.into_iter().flat_map(entries).filter(|_| words.contains(&all)).map(|(name, _)| name.clone());
            values_of(&words, flags)
                .join(" ")
                .split([' ', ','])
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .chain(every)
                .collect()
        };
        needs.extras.extend(names(
            &["--extra", "--extras", "-E"],
            "--all-extras",
            [&pyproject["project"]["optional-dependencies"], &poetry["extras"]],
        ));
        let groups = [&pyproject["dependency-groups"], &poetry["group"]];
        let named = names(&["--group", "--only-group", "--with", "--only"], "--all-groups", groups);
        needs.groups.extend(named.into_iter().filter(|name| groups.iter().any(|table| table.get(name).is_some())));
        if words.starts_with(&["pip", "install"]) {
            of_pip(project, pyproject, &words, install.varies, &mut needs);
        } else if words.starts_with(&["uv"])
            && groups[0].get("dev").is_some()
            && !words.iter().any(|word| pattern!(r"^--(no-dev|no-default-groups|only-group)").is_match(word))
        {
            needs.groups.push("dev".into());
        }
    }
    needs
}
