//! The commands of Python projects in CI.

use std::path::Path;

use proofbox_syntax::{data, pattern};

use super::tox::Tox;
use super::{nox, tasks};
use crate::ci::command::{Command, Meaning, Purpose, unquote, values_of, without_flags};
use crate::project::Project;
use crate::traits::command_reader::{CommandReader, Extent};

const PYTHON: &str = ".venv/bin/python";

fn task(words: &[&str]) -> Meaning {
    Meaning::Task("", words.join(" "))
}

/// The words before the first that is neither a flag nor the value of one, and the rest.
fn split_flags<'a>(words: &'a [&'a str], with_value: &regex::Regex) -> (&'a [&'a str], &'a [&'a str]) {
    let mut at = 0;
    while let Some(flag) = words.get(at).filter(|word| word.starts_with('-') && !["-m", "--module"].contains(word)) {
        at += 1 + usize::from(with_value.is_match(flag));
    }
    words.split_at(at.min(words.len()))
}

fn with_uv(arguments: &[&str]) -> Meaning {
    let (flags, rest) = split_flags(
        arguments,
        pattern!(r"^(-p|--(python|extra|(only-|no-)?group|with\S*|package|from|env-file|directory|project))$"),
    );
    let packages: Vec<String> =
        values_of(flags, &["--with"]).iter().map(|one| shell_words::quote(one).into_owned()).collect();
    let folder = values_of(flags, &["--directory"]).pop().unwrap_or(".".into());
    // `uvx ruff@0.6.0` names the release.
    let (program, release) = rest.first().map_or(("", ""), |first| first.split_once('@').unwrap_or((first, "")));
    let pinned =
        if release.starts_with(|c: char| c.is_ascii_digit()) { format!("{program}=={release}") } else { String::new() };
    let (python, rest) = (
        if program == "-m" || program.ends_with(".py") { "python " } else { "" },
        rest.get(1..).unwrap_or_default().join(" "),
    );
    Meaning::Task(
        "",
        format!(
            "cd {folder}\nuv sync {}\npip install {} {pinned}\n{python}{program} {rest}",
            flags.join(" "),
            packages.join(" ")
        ),
    )
}

/// Without the flags that only shape the output or share the tests among machines. Coverage stays if it has a threshold.
fn pytest(project: &Project<'_>, arguments: &[&str]) -> Option<Meaning> {
    let settings = ["pyproject.toml", ".coveragerc", "setup.cfg", "tox.ini"].map(|name| project.text(name)).concat()
        + &arguments.concat();
    let mut kept = without_flags(
        arguments,
        pattern!(r"^(-[vsxql]+|-r\w+|--(verbose|quiet|exitfirst|showlocals|cache-clear|store-durations))$"),
        pattern!(
            r"^--(color|capture|tb|durations(-min)?|junit-?xml|html|cov-report|maxfail|splits|group|splitting-algorithm|durations-path|shard-id|num-shards|basetemp|log-\S+)$"
        ),
    );
    if !pattern!(r"fail[-_]under").is_match(&settings) {
        kept = without_flags(
            &kept,
            pattern!(r"^--(cov-(branch|append)|no-cov-on-fail)$"),
            pattern!(r"^--cov(-config|-context)?$"),
        );
    }
    let command = [&[PYTHON, "-m", "pytest"], &kept[..]].concat().join(" ");
    if pattern!(r" --(collect-only|co|help|version|fixtures|codspeed|benchmark-only)\b").is_match(&command) {
        return Some(Meaning::Nothing);
    }
    // These name an installed copy, or a folder that only tox knows.
    (!command.contains("--pyargs") && !command.contains('{')).then_some(Meaning::Run(Purpose::Test, command))
}

fn without_output_flags<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    without_flags(arguments, pattern!(r"^(-v\d|--failfast)$"), pattern!(r"^(-v|--verbosity|--parallel)$"))
}

/// `program` is a manage.py, or `-m django`.
fn of_django(program: &str, arguments: &[&str]) -> Option<Meaning> {
    let arguments = without_output_flags(arguments);
    let purpose = match &arguments[..] {
        ["test", ..] => Purpose::Test,
        ["check", ..] => Purpose::Lint,
        ["makemigrations", rest @ ..] if rest.contains(&"--check") => Purpose::Lint,
        ["collectstatic" | "compilemessages", ..] => Purpose::Generate,
        // Django's tests make and migrate a database of their own.
        ["migrate", ..] => return Some(Meaning::Nothing),
        _ => return None,
    };
    Some(Meaning::Run(purpose, [&[PYTHON, program], &arguments[..]].concat().join(" ")))
}

fn of_script(project: &Project<'_>, script: &str, arguments: &[&str]) -> Option<Meaning> {
    let (script, arguments) = (script.trim_start_matches("./"), without_output_flags(arguments));
    match (script.rsplit('/').next()?, &arguments[..]) {
        _ if !project.has(script) => None,
        ("manage.py", _) => of_django(script, &arguments),
        ("runtests.py" | "run_tests.py", _) => {
            Some(Meaning::Run(Purpose::Test, [&[PYTHON, script], &arguments[..]].concat().join(" ")))
        }
        ("test.py" | "tests.py", []) if project.text(script).contains("unittest.main") => pytest(project, &[script]),
        _ => None,
    }
}

fn of_tox(project: &Project<'_>, command: &Command, arguments: &[&str]) -> Option<Meaning> {
    let (arguments, given) = arguments
        .iter()
        .position(|word| *word == "--")
        .map_or((arguments, String::new()), |at| (&arguments[..at], arguments[at + 1..].join(" ")));
    let (tox, joined) =
        (Tox::of(project)?, arguments.iter().filter_map(|word| word.strip_prefix("-e").filter(|env| !env.is_empty())));
    let named = values_of(arguments, &["-e"])
        .into_iter()
        .chain(joined.map(unquote))
        .chain(command.env.get("TOXENV").cloned())
        .next();
    let envs = named.map_or_else(
        || [vec![String::new()], tox.listed_with_own_commands()].concat(),
        |named| named.split(',').map(Into::into).collect(),
    );
    Some(match &envs[..] {
        _ if arguments.contains(&"--notest") => Meaning::Nothing,
        [env] => Meaning::Task(tox.file, tox.script(env, &given)),
        _ => Meaning::Task(tox.file, envs.iter().map(|env| format!("tox -e '{env}' -- {given}\n")).collect()),
    })
}

fn is_linter(program: &str, arguments: &[&str]) -> bool {
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(word));
    match program {
        "ruff" if arguments.first() == Some(&"format") => has(&["--check", "--diff"]),
        "ty" => arguments.first() == Some(&"check") && !has(&["--exit-zero"]),
        "black" | "isort" => has(&["--check", "--check-only", "-c"]),
        "pre-commit" => arguments.first() == Some(&"run") && has(&["--all-files", "-a"]),
        "ruff" | "flake8" | "pylint" | "pycodestyle" | "pyflakes" | "pydocstyle" | "codespell" | "yamllint"
        | "mypy" | "pyright" => !has(&["--exit-zero", "--version"]),
        _ => false,
    }
}

/// Without the flags that only shape the output. mypy runs once, and not for each release of Python.
fn linter(project: &Project<'_>, program: &str, arguments: &[&str]) -> Meaning {
    let alone = pattern!(r"^--(show-diff-on-failure|statistics|count|show-source|(no-)?pretty)$");
    let mut words =
        [&[program], &without_flags(arguments, alone, pattern!(r"^--(output-format|color|python-version)$"))[..]]
            .concat();
    // mypy's settings may ask it to wrap its messages over several lines.
    words.splice(1..1, (program == "mypy").then_some("--no-pretty"));
    // flake8 would read all of the virtual environment, which CI keeps elsewhere. This flag replaces the project's own.
    let of_file = |name: &str| data::ini(&project.text(name)).remove("flake8");
    let settings = [".flake8", "setup.cfg", "tox.ini"].into_iter().find_map(of_file).unwrap_or_default();
    let of_settings = settings.get("extend-exclude").or(settings.get("extend_exclude")).cloned().unwrap_or_default();
    let own =
        Some(values_of(arguments, &["--extend-exclude"])).filter(|given| !given.is_empty()).unwrap_or(of_settings);
    let own = own
        .iter()
        .flat_map(|line| line.split(','))
        .map(str::trim)
        .filter(|glob| !glob.is_empty() && !glob.starts_with('#'));
    let excluded =
        format!("--extend-exclude={}", shell_words::quote(&own.chain([".venv"]).collect::<Vec<_>>().join(",")));
    let reads_root = arguments.contains(&".") || arguments.iter().all(|word| word.starts_with('-'));
    words.extend((program == "flake8" && reads_root).then_some(excluded.as_str()));
    Meaning::Run(Purpose::Lint, words.join(" "))
}

/// Whether each argument lies in one of the `testpaths` of pytest's settings.
fn is_in_test_paths(settings: &str, arguments: &[&str]) -> bool {
    let paths = pattern!(r"testpaths\s*=\s*(\[[^\]]*\]|.*(\n[ \t]+\S.*)*)").captures(settings);
    let paths: Vec<&str> =
        paths.iter().flat_map(|found| pattern!(r"[\w./-]+").find_iter(&found[1])).map(|path| path.as_str()).collect();
    arguments
        .iter()
        .all(|argument| paths.iter().any(|path| Path::new(argument.trim_start_matches("./")).starts_with(path)))
}

pub(super) struct PythonCommands;

impl CommandReader for PythonCommands {
    fn meaning(&self, project: &Project<'_>, command: &Command) -> Option<Meaning> {
        let mut words = command.words();
        let program = pattern!(r"^(?:\S*venv/bin/)?(.*?)(?:3(?:\.\d+)?)?$").captures(words.first()?)?.get(1)?.as_str();
        words[0] = program;
        if let Some(script) = tasks::script(project, &words) {
            return Some(Meaning::Task("pyproject.toml", script));
        }
        Some(match words[..] {
            ["python" | "coverage", "-m", ref rest @ ..]
            | ["poetry" | "pdm" | "pipenv" | "pipx" | "rye" | "hatch", "run", ref rest @ ..] => task(rest),
            ["hatch", "test", ..] => task(&["pytest"]),
            ["python", "-Im" | "--module", ref rest @ ..] => task(rest),
            ["python", flag, ref rest @ ..] if pattern!(r"^-([bBuI]+|W\S+)$").is_match(flag) => {
                task(&[&["python"], rest].concat())
            }
            ["python", "-W" | "-X", _, ref rest @ ..] => task(&[&["python"], rest].concat()),
            ["coverage", "run", ref rest @ ..] => task(
                &[&["python"], split_flags(rest, pattern!(r"^--(source|omit|include|rcfile|data-file|context)$")).1]
                    .concat(),
            ),
            ["uv", "run", ref rest @ ..] | ["uvx", ref rest @ ..] | ["uv", "tool", "run", ref rest @ ..] => {
                with_uv(rest)
            }
            ["uv", "pip", ref rest @ ..] => task(&[&["pip"], rest].concat()),
            ["pip", "install", ..] | ["uv" | "poetry", "sync", ..] | ["poetry", "install", ..] => {
                Meaning::Run(Purpose::Install, words.join(" "))
            }
            ["venv" | "pip" | "site", ..]
            | ["python", "-VV"]
            | ["coverage", "erase" | "combine" | "xml" | "html" | "lcov", ..]
            | ["uv", "venv" | "python" | "tool", ..]
            | ["poetry", "config" | "env", ..]
            | ["pipenv", "install" | "sync", ..]
            | ["pipx", "install", ..] => Meaning::Nothing,
            ["pytest" | "py.test", ref rest @ ..] => pytest(project, rest)?,
            ["unittest", ref rest @ ..] => {
                let rest = rest.iter().filter(|word| !["-v", "--verbose", "-f", "-b"].contains(word));
                Meaning::Run(
                    Purpose::Test,
                    [PYTHON, "-m", "unittest"].iter().chain(rest).copied().collect::<Vec<_>>().join(" "),
                )
            }
            ["tox", ref rest @ ..] => of_tox(project, command, rest)?,
            ["nox", ref rest @ ..] => {
                let named = rest.iter().skip_while(|word| !pattern!(r"^(-[se]|--sessions?)$").is_match(word)).skip(1);
                let named: Vec<String> =
                    named.take_while(|word| !word.starts_with('-')).map(|word| unquote(word)).collect();
                Meaning::Task("noxfile.py", nox::sessions(&project.text("noxfile.py"), &named)?)
            }
            ["manage", ref rest @ ..] => of_script(project, "manage.py", rest)?,
            ["django" | "django-admin" | "django-admin.py", ref rest @ ..] => of_django("-m django", rest)?,
            ["alembic", "upgrade", ..] | ["flask", "db", "upgrade"] => Meaning::Run(Purpose::Migrate, words.join(" ")),
            ["python", script, ref rest @ ..] | [script, ref rest @ ..] if script.ends_with(".py") => {
                of_script(project, script, rest)?
            }
            [program, ref rest @ ..] if is_linter(&program.replace('_', "-"), rest) => {
                linter(project, &program.replace('_', "-"), rest)
            }
            _ => return None,
        })
    }

    fn extent(&self, project: &Project<'_>, test: &str) -> Extent {
        let runner =
            pattern!(r"^\S+ (-m django test|-m \S+|\S+ test|\S+)").find(test).map_or("", |runner| runner.as_str());
        let arguments = shell_words::split(&test[runner.len()..]).unwrap_or_default();
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let neutral = pattern!(r"^(-[nW]|--(cov\S*|timeout|numprocesses|dist|ds|settings|pythonpath))$");
        let widening = pattern!(r"^(discover|--(strict\S*|doctest-\S+|run-?slow|noinput)|-[nW]\S+)$");
        let rest = without_flags(&arguments, widening, neutral);
        let selecting =
            without_flags(&rest, pattern!(r"^(\S*/)?test"), pattern!(r"^(-k|--(ignore(-glob)?|deselect))$"));
        let settings = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"].map(|name| project.text(name)).concat();
        match (&rest[..], &selecting[..]) {
            ([], _) => Extent::All { group: runner.into(), rank: arguments.len() },
            _ if is_in_test_paths(&settings, &rest) && !pattern!(r"norecursedirs|--ignore").is_match(&settings) => {
                Extent::PartOf(runner.into())
            }
            // With such settings, a named folder may be one that a plain run leaves out.
            _ if pattern!(r"testpaths|norecursedirs|--ignore").is_match(&settings) => Extent::Unknown,
            (_, []) => Extent::PartOf(runner.into()),
            (_, ["-m", marks]) if marks.starts_with("not ") => Extent::PartOf(runner.into()),
            _ => Extent::Unknown,
        }
    }

    fn may_test(&self, command: &str) -> bool {
        pattern!(r"\b(py\.?test|unittest|[tn]ox|(manage\.py|django(-admin)?) test|make \S*test)\b").is_match(command)
    }

    /// The virtual environment is on `PATH` too.
    fn in_subfolder(&self, test: &str) -> Option<String> {
        Some(test.replacen(PYTHON, "python", 1))
    }

    fn default_tasks(&self, _project: &Project<'_>) -> Vec<&'static str> {
        vec!["tox", "nox"]
    }

    fn is_task_file(&self, name: &str) -> bool {
        ["tox.ini", "tox.toml", "noxfile.py", "pyproject.toml"].contains(&name)
    }
}
