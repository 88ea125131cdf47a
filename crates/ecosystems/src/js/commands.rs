//! The commands of JavaScript projects in CI.

use proofbox_syntax::data::entries;
use proofbox_syntax::pattern;
use serde_json::Value;

use super::managers::{in_members, manager, script_call};
use super::scripts::{commands_of, has_test_script};
use super::workspace;
use crate::ci::command::{Command, Meaning, Purpose, may_publish, unquote, without_flags};
use crate::project::Project;
use crate::traits::command_reader::{CommandReader, Extent};

/// Without the flags that only shape the output or share the tests among machines.
fn for_tests<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let alone = pattern!(
        r"^(true|false|--(|coverage|ci|run|watch(All)?|no-watch|verbose|silent|colors?|bail|passWithNoTests|only[cC]hanged))$"
    );
    let with_value =
        pattern!(r"^--(reporters?|outputFile\S*|(test-)?shard|max-?[wW]orkers|coverage\S+|changed(Since)?)$");
    // jest takes all words after `--reporters` as its values.
    let end = arguments
        .iter()
        .position(|word| *word == "--reporters")
        .map(|at| (at, arguments[at + 1..].iter().take_while(|word| !word.starts_with('-')).count()));
    let arguments =
        end.map_or(arguments.to_vec(), |(at, values)| [&arguments[..at], &arguments[at + 1 + values..]].concat());
    without_flags(&arguments, alone, with_value)
}

fn depends_on(package: &Value, name: &str) -> bool {
    ["dependencies", "devDependencies"].iter().any(|table| package[table].get(name).is_some())
}

/// Whether detection runs this type check by itself.
fn is_detected_tsc(project: &Project<'_>, command: &str) -> bool {
    pattern!(r"^tsc( --noEmit| --pretty| (-p|--project) (\.|(\./)?tsconfig.json))*$").is_match(command)
        && project.has("tsconfig.json")
}

/// What a script is for, by its name and its commands.
fn purpose(name: &str, body: &str) -> Option<Purpose> {
    let has_word = |words: &regex::Regex| name.split([':', '-', '_', '.']).any(|word| words.is_match(word));
    let runs_tests = pattern!(r"\b(jest|vitest|mocha|ava|tape?|uvu|borp|jasmine|node|tsx)\s|\b(jest|vitest|mocha|ava|tap|borp|jasmine)$|[ -]test(\s|$)").is_match(body);
    // A linter may well be given a folder called `test`.
    let starts_runner = runs_tests
        && !pattern!(r"^((eslint|prettier|biome|oxlint|oxfmt|stylelint|xo|standard)\b[^&]*(&& )?)+$").is_match(body);
    if may_publish(body)
        || pattern!(r"\b(playwright|cypress|karma|wdio|docker|audit|commitlint)\b|--(watch|browser)\b").is_match(body)
    {
        None
    } else if has_word(pattern!(r"^(migrate|migrations?|seed)$")) || ["db:push", "db:setup"].contains(&name) {
        Some(Purpose::Migrate)
    } else if may_publish(name)
        || has_word(pattern!(r"^(e2e|browsers?|watch|docs?|storybook|bench\w*|size|examples?|deno|bun)$"))
    {
        None
    } else if (!starts_runner || body.starts_with("node ") && !body.contains("test"))
        && has_word(pattern!(
            r"^(\w*lint\w*|prettier|format\w*|fmt|biome|check|type(s|check)?|tsc|tsd|typescript|knip)$"
        ))
    {
        (!pattern!(r"prettier[^&]* (--write|-w)\b").is_match(body)).then_some(Purpose::Lint)
    } else if has_word(pattern!(r"^(tests?|coverage|cov|cover|spec|unit|jest|vitest|mocha)$"))
        || (runs_tests && ["ci", "check"].contains(&name))
    {
        // A script like `test:package` only checks something, and must not stand in for the tests.
        Some(if runs_tests { Purpose::Test } else { Purpose::Lint })
    } else if has_word(pattern!(r"^(generate|codegen|gen)$")) {
        Some(Purpose::Generate)
    } else {
        has_word(pattern!(r"^(build|compile)$")).then_some(Purpose::Build)
    }
}

fn of_script(project: &Project<'_>, words: &[&str]) -> Option<Meaning> {
    let package = project.data("package.json");
    let (own, arguments) =
        words.iter().position(|word| *word == "--").map_or((words, &[][..]), |at| words.split_at(at));
    let is_recursive = own.iter().any(|word| ["-r", "--recursive", "--workspaces", "-ws", "workspaces"].contains(word));
    let is_filtered = own.iter().any(|word| {
        pattern!(r"^(--filter|-F|--workspace(=|$)|-w$|workspace$|--prefix|--cwd|-C$|--dir)").is_match(word)
    });
    let launcher = pattern!(
        r"^(run|run-script|workspaces|foreach|-r|--recursive|--workspaces|-ws|-A|--all|-s|--silent|--if-present|--parallel)$"
    );
    let own: Vec<&str> = own[1..].iter().copied().filter(|word| !launcher.is_match(word)).collect();
    let (name, flags) = own.split_first().filter(|_| !is_filtered)?;
    let name = if *name == "t" { "test" } else { name };
    let body = match is_recursive {
        true => workspace::members(project)
            .iter()
            .filter_map(|member| commands_of(&member.package, name))
            .flatten()
            .collect(),
        false => commands_of(&package, name).unwrap_or_default(),
    };
    if body.is_empty() {
        return if words.contains(&"--if-present") { Some(Meaning::Nothing) } else { of_program(project, &own) };
    }
    let purpose = if name == "test" { Some(Purpose::Test) } else { purpose(name, &body.join(" && ")) };
    let Some(purpose) = purpose else {
        // A script like `all` or `validate` only calls others.
        let own = package["scripts"][name].as_str().filter(|_| !is_recursive && !may_publish(name))?;
        return pattern!(r"^((npm|pnpm|yarn|bun run|run-[sp]|npm-run-all2?) [^&|;]+(&& |$))+$")
            .is_match(own)
            .then(|| Meaning::Task("package.json", own.into()));
    };
    let manager = manager(project, &package);
    if purpose == Purpose::Lint && !is_recursive && body.iter().all(|command| is_detected_tsc(project, command)) {
        return Some(Meaning::Nothing);
    }
    // Coverage without a threshold decides nothing, and would cost a second run.
    let settings = [".nycrc", ".nycrc.json", ".c8rc.json", "package.json"].map(|name| project.text(name)).concat();
    let only_measures = matches!(&body[..], [only] if pattern!(r"^(nyc|c8) [^&|;]* npm test$").is_match(only));
    let name = if only_measures && !settings.contains("check-coverage") { "test" } else { name };
    let call = if is_recursive { in_members(project, manager, name) } else { script_call(manager, name) };
    // npm takes the flags before `--` for itself.
    let arguments = [if words[0] == "npm" { &[] } else { flags }, arguments].concat();
    let arguments = if purpose == Purpose::Test {
        for_tests(&arguments)
    } else {
        arguments.into_iter().filter(|word| *word != "--").collect()
    };
    let separator = if manager == "npm" { " -- " } else { " " };
    Some(Meaning::Run(
        purpose,
        if arguments.is_empty() { call } else { format!("{call}{separator}{}", arguments.join(" ")) },
    ))
}

/// The calls that npm-run-all makes. A name like `lint:*` stands for several scripts.
fn each_script(project: &Project<'_>, arguments: &[&str]) -> Meaning {
    let package = project.data("package.json");
    let wanted = arguments.iter().filter(|word| !word.starts_with('-')).map(|word| unquote(word));
    let matching = |wanted: String| {
        entries(&package["scripts"]).map(|(name, _)| name).filter(move |name| match wanted.strip_suffix('*') {
            Some(start) => name.strip_prefix(start).is_some_and(|rest| !rest.contains(':')),
            None => **name == wanted,
        })
    };
    Meaning::Task("", wanted.flat_map(matching).map(|name| format!("npm run {name}\n")).collect())
}

/// A program that the project depends on. Any other would have to be downloaded.
fn of_program(project: &Project<'_>, words: &[&str]) -> Option<Meaning> {
    let (&program, rest) = words.split_first()?;
    let has = |flags: &[&str]| rest.iter().any(|word| flags.contains(word));
    let (purpose, words) = match (program, rest) {
        ("nyc" | "c8", rest) => {
            return Some(Meaning::Task(
                "",
                rest.iter().skip_while(|word| word.starts_with('-')).copied().collect::<Vec<_>>().join(" "),
            ));
        }
        ("tsc", _) if is_detected_tsc(project, &words.join(" ")) && has(&["--noEmit"]) => {
            return Some(Meaning::Nothing);
        }
        ("vitest", ["run", rest @ ..] | rest) if !has(&["bench"]) => {
            (Purpose::Test, [&["vitest", "run"], &for_tests(rest)[..]].concat())
        }
        ("jest" | "mocha" | "ava" | "tap", _) => (Purpose::Test, for_tests(words)),
        ("prettier", _) if has(&["--check", "-c", "--list-different", "-l"]) => (Purpose::Lint, words.into()),
        ("eslint" | "biome" | "oxlint" | "stylelint" | "xo" | "standard" | "knip", _) => (Purpose::Lint, words.into()),
        ("tsc" | "vue-tsc", _) => (if has(&["--noEmit"]) { Purpose::Lint } else { Purpose::Build }, words.into()),
        ("prisma", ["generate", ..]) => (Purpose::Generate, words.into()),
        ("prisma" | "drizzle-kit" | "knex", [action, ..]) if pattern!(r"^(migrate|db$|push$)").is_match(action) => {
            (Purpose::Migrate, words.into())
        }
        _ => return None,
    };
    let name = match program {
        "tsc" => "typescript",
        "biome" => "@biomejs/biome",
        other => other,
    };
    [project.data("package.json"), Project { dir: "", ..*project }.data("package.json")]
        .iter()
        .any(|package| depends_on(package, name))
        .then(|| Meaning::Run(purpose, words.join(" ")))
}

pub(super) struct NodeCommands;

impl CommandReader for NodeCommands {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let words = command.words();
        match words[..] {
            ["npm" | "pnpm" | "yarn" | "bun", "ci" | "install" | "i", ..] | ["yarn"] => {
                Some(Meaning::Run(Purpose::Install, words.join(" ")))
            }
            ["yarn", flag, ..] if pattern!(r"^--(frozen-lockfile|immutable|pure-lockfile)").is_match(flag) => {
                Some(Meaning::Nothing)
            }
            ["npm" | "pnpm" | "yarn", "config" | "ls" | "list" | "cache" | "store", ..] => Some(Meaning::Nothing),
            ["npm", "--prefix", folder, ref rest @ ..]
            | ["yarn", "--cwd", folder, ref rest @ ..]
            | ["pnpm", "-C" | "--dir", folder, ref rest @ ..] => {
                Some(Meaning::Task("", format!("cd {folder}\n{} {}", words[0], rest.join(" "))))
            }
            ["npx" | "bunx", ref rest @ ..] | ["npm" | "pnpm" | "yarn", "exec", ref rest @ ..] => {
                of_program(project, &rest[rest.iter().take_while(|word| word.starts_with('-')).count()..])
            }
            ["bun", "test", ref rest @ ..] if manager(project, &project.data("package.json")) == "bun" => {
                Some(Meaning::Run(Purpose::Test, [&["bun", "test"], &for_tests(rest)[..]].concat().join(" ")))
            }
            ["run-s" | "run-p" | "npm-run-all" | "npm-run-all2", ref rest @ ..] => Some(each_script(project, rest)),
            ["node", "--test", ..] => Some(Meaning::Run(Purpose::Test, words.join(" "))),
            ["npm" | "pnpm" | "yarn", _, ..] | ["bun", "run", _, ..] => of_script(project, &words),
            [program, ref rest @ ..] => of_program(
                project,
                &[&[program.trim_start_matches("./").trim_start_matches("node_modules/.bin/")], rest].concat(),
            ),
            [] => None,
        }
    }

    /// Scripts like `test` and `test:ci` run all tests. They are one group if they start the same runner in the same way.
    fn extent(&self, project: &Project<'_>, test: &str) -> Extent {
        let words: Vec<&str> = test.split(' ').collect();
        let words = without_flags(
            &words,
            pattern!(r"^(--|-i|--(runInBand|forceExit|detectOpenHandles|no-cache))$"),
            pattern!("^--testTimeout$"),
        );
        let (commands, rank) = match words[..] {
            ["jest" | "mocha" | "ava" | "tap"] | ["vitest", "run"] | ["bun", "test"] | ["node", "--test"] => {
                (vec![words.join(" ")], 0)
            }
            [_, "test"] | [_, "run", "test"] => {
                (commands_of(&project.data("package.json"), "test").unwrap_or_default(), 1)
            }
            [_, "run", name] if pattern!(r"^(test[:-])?(ci|cov|cover|coverage)$").is_match(name) => {
                (commands_of(&project.data("package.json"), name).unwrap_or_default(), 0)
            }
            _ if pattern!(r" run test( --workspaces --if-present)?$").is_match(test) => (vec![test.into()], 0),
            _ => return Extent::Unknown,
        };
        let plain = |command: &String| {
            for_tests(&command.split(' ').filter(|word| *word != "run").collect::<Vec<_>>()).join(" ")
        };
        Extent::All { group: commands.iter().map(plain).collect::<Vec<_>>().join(" && "), rank }
    }

    fn may_test(&self, command: &str) -> bool {
        pattern!(r"\b(npm|pnpm|yarn|bun|npx|turbo|nx|lerna|node)\b.*test|\b(jest|vitest|mocha)\b").is_match(command)
    }

    fn is_task_file(&self, name: &str) -> bool {
        name == "package.json"
    }

    fn default_tasks(&self, project: &Project<'_>) -> Vec<&'static str> {
        has_test_script(&project.data("package.json")).then_some("npm test").into_iter().collect()
    }
}
