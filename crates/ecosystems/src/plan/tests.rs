use std::collections::BTreeMap;

use super::*;

const WORKFLOW: &str = ".github/workflows/ci.yml";
const PYTHON: [(&str, &str); 3] = [
    ("pyproject.toml", "[project]\nname = 'shop'\n[project.optional-dependencies]\nyaml = ['pyyaml']"),
    ("src/a.py", ""),
    ("tests/test_a.py", ""),
];

fn tree(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

/// A workflow of one job that runs these commands.
fn job(commands: &[&str]) -> String {
    commands
        .iter()
        .fold("on: push\njobs:\n  test:\n    steps:\n".into(), |text, command| format!("{text}    - run: {command}\n"))
}

fn plan(project: &[(&str, &str)], more: &[(&str, &str)]) -> (SuiteSettings, String) {
    let (mut suites, left_out) = detect(&tree(&[project, more].concat()));
    (suites.remove(0).settings, left_out.join("\n"))
}

#[test]
fn a_workflow_gives_releases_services_variables_and_commands() {
    let workflow = "\u{feff}on: [pull_request]
env: {TZ: Asia/Tokyo, FORCE_COLOR: 1, KEY: '${{ secrets.KEY }}'}
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix: {os: [windows-latest, ubuntu-latest], python: ['3.9', '3.10', pypy3.10], django: ['4.2', '5.0']}
    services:
      db: {image: 'postgres:15-alpine', env: {POSTGRES_USER: shop}, ports: ['5433:5432']}
      mail: {image: mailpit}
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: '${{ matrix.python }}'}
      - run: pip install -e '.[yaml]' 'django~=${{ matrix.django }}' coveralls
      - run: flake8 --exit-zero .
      - run: ruff format --check .
      - {run: pylint src, continue-on-error: true}
      - {run: pytest tests/windows, if: runner.os == 'Windows'}
      - run: alembic upgrade head && coverage run -m pytest -v --junitxml out.xml -W error
      - run: twine upload dist/*
      - uses: acme/notify@v1
"
    .replace('\n', "\r\n");
    let (found, left_out) = plan(&PYTHON, &[(WORKFLOW, &workflow)]);
    assert_eq!(found.test.unwrap(), "alembic upgrade head && .venv/bin/python -m pytest -W error");
    assert_eq!(found.lint.unwrap(), ["ruff format --check ."]);
    assert_eq!(found.needs.unwrap(), ["postgres://shop@localhost:5433/shop"]);
    assert_eq!(found.versions, tree(&[("postgres", "15"), ("python", "3.10 || 3.9")]));
    assert_eq!(found.env, tree(&[("GITHUB_ACTIONS", "true"), ("GITHUB_WORKFLOW", "true"), ("TZ", "Asia/Tokyo")]));
    let setup = found.setup.unwrap();
    assert!(
        setup.contains("'.[yaml]'")
            && setup.contains("install django &&")
            && setup.contains("ruff")
            && !setup.contains("coveralls"),
        "{setup}"
    );
    for said in [
        "KEY, which is a secret",
        "service mailpit",
        "`pylint src`, which may fail",
        "dist/*`, which may publish",
        "action acme/notify",
    ] {
        assert!(left_out.contains(said), "{said} in {left_out}");
    }
}

#[test]
fn tasks_are_followed_to_their_commands() {
    let pytest = ".venv/bin/python -m pytest --strict";
    for (call, file, text) in [
        (
            "tox -e py",
            "tox.ini",
            "[testenv]\nextras = yaml\ncommands =\n  py27: old\n  pytest --basetemp={envtmpdir} --strict {posargs}",
        ),
        (
            "uvx tox run",
            "tox.toml",
            "[env_run_base]\nextras = ['yaml']\ncommands = [['pytest', '--strict', {replace = 'posargs'}]]",
        ),
        (
            "nox -s tests",
            "noxfile.py",
            "import nox\ndef tests(s):\n    s.install('.[yaml]')\n    s.run('pytest', '--strict', *s.posargs)\n",
        ),
        (
            "make check",
            "Makefile",
            "RUN := uv run --extra yaml\ncheck: test deploy\ntest:\n\t@$(RUN) pytest --strict\ndeploy:\n\tpytest smoke\n",
        ),
        ("just test", "justfile", "run := 'uv run'\ntest *args:\n    {{run}} --all-extras pytest --strict {{args}}\n"),
        ("sh ci.sh --strict", "ci.sh", "set -e\n\"$PIP\" install '.[yaml]'\npytest \"$@\"\n"),
    ] {
        let (found, _) = plan(&PYTHON, &[(WORKFLOW, &job(&[call])), (file, text)]);
        assert!(
            found.test.as_deref() == Some(pytest) && found.setup.as_ref().unwrap().contains("[yaml]"),
            "{call}: {found:?}"
        );
    }
    let makefile = "test: src/made.py lint\n\tpytest\nlint:\n\truff check\nsrc/made.py: rates\n\tgenerate >$@\n";
    let (found, _) = plan(&PYTHON, &[("Makefile", makefile)]);
    assert_eq!((found.build.as_deref(), found.lint), (Some("make src/made.py"), None));
}

#[test]
fn tasks_that_call_themselves_come_to_an_end() {
    let (found, _) =
        plan(&PYTHON, &[(WORKFLOW, &job(&["make a"])), ("Makefile", "X = $(X)$(X)\na: a a a a a a a a\n\t$(X)")]);
    assert_eq!(found.test.unwrap(), ".venv/bin/python -m pytest");
}

#[test]
fn gitlab_and_compose_name_their_hosts() {
    let gitlab = "variables: {POSTGRES_DB: shop, URL: 'postgres://db/$POSTGRES_DB'}
.python: {image: 'python:3.12-slim', before_script: [pip install -e .]}
test:
  extends: .python
  services: [{name: 'postgres:16', alias: db}, 'redis']
  script: [!reference [.python, before_script], pytest tests]
release: {script: pytest smoke, rules: [{if: $CI_COMMIT_TAG}]}";
    let (found, left_out) = plan(&PYTHON, &[(".gitlab-ci.yml", gitlab)]);
    assert_eq!(found.needs.unwrap(), ["postgres://postgres@db:5432/shop", "redis://redis:6379/"]);
    assert_eq!((&*found.env["URL"], &*found.versions["python"]), ("postgres://db/shop", "3.12"));
    assert!(found.test.unwrap().ends_with("pytest tests") && left_out.contains("job release"));

    let compose = "services:\n  web: {build: ., environment: [DB=db]}\n  db: {image: 'mysql:8', environment: {MYSQL_DATABASE: '${NAME:-shop}'}}\n  cache: {image: redis}";
    let (found, _) = plan(&PYTHON, &[("compose.yaml", compose), ("requirements.txt", "mysqlclient")]);
    assert_eq!((found.needs.unwrap(), &*found.env["DB"]), (vec!["mysql://root@db:3306/shop".to_owned()], "db"));
}

#[test]
fn cargo_and_go_run_with_each_set_of_features() {
    let rust = job(&[
        "cargo test",
        "cargo test --no-default-features",
        "RUSTFLAGS=-Dwarnings cargo clippy",
        "cargo test -v --all-features",
        "cargo +nightly fmt --check",
    ]);
    let (found, _) = plan(&[("Cargo.toml", "")], &[(WORKFLOW, &rust)]);
    assert_eq!(
        (found.test.unwrap(), found.lint.unwrap()),
        ("cargo test && cargo test --all-features".into(), vec!["cargo clippy -- -D warnings".to_owned()])
    );
    let go = job(&["go test -short ./...", "go test -v -tags db -coverprofile=c ./x", "test -z \"$(gofmt -l .)\""]);
    let (found, _) = plan(&[("go.mod", "go 1.22\n")], &[(WORKFLOW, &go)]);
    assert_eq!(
        (found.test.unwrap(), &*found.versions["go"]),
        ("go test -short ./... && go test -tags=db ./...".into(), ">=1.22")
    );
    assert_eq!(found.lint.unwrap(), ["! gofmt -l . | grep ."]);
}

#[test]
fn scripts_are_told_apart_and_none_that_publishes_is_taken() {
    let package = r#"{"scripts": {"test": "jest", "test:db": "jest db", "test:e2e": "playwright test", "lint": "eslint .", "format": "prettier --write .",
        "build": "vite build", "build:site": "vite build && gh-pages", "generate": "codegen"}, "engines": {"node": ">=18"}}"#;
    let calls = ["generate", "lint", "format", "test -- --coverage", "test:db", "test:e2e", "build", "build:site"]
        .map(|name| format!("npm run {name}"));
    let workflow = job(&calls.each_ref().map(String::as_str))
        .replace("    steps", "    defaults: {run: {working-directory: web}}\n    steps");
    let (found, _) = plan(&[("web/package.json", package), (".nvmrc", "22")], &[(WORKFLOW, &workflow)]);
    assert_eq!(
        (found.build.unwrap(), found.test.unwrap()),
        ("npm run generate".into(), "npm test && npm run test:db".into())
    );
    assert_eq!(
        (found.lint.unwrap(), &*found.versions["node"]),
        (vec!["npm run lint".to_owned(), "npm run build".into()], "22")
    );
}

#[test]
fn a_manifest_bounds_the_release() {
    for (range, wanted) in [
        (">=3.9", ">=3.9"),
        ("<3.12,>=3.10", "3.11 || 3.10"),
        ("~=3.12.0", "3.12"),
        ("==3.13.*", "3.13"),
        (">=3.8, <4", ">=3.8"),
    ] {
        let (found, _) = plan(&PYTHON, &[("pyproject.toml", &format!("project.requires-python = '{range}'"))]);
        assert_eq!(found.versions["python"], wanted, "{range}");
    }
    assert_eq!(plan(&PYTHON, &[("runtime.txt", "\u{feff}python-3.8.5\r\n")]).0.versions["python"], "3.8.5");
}

#[test]
fn the_policy_wins() {
    let workflow = job(&["ruff check", "pytest tests"]).replace(
        "    steps",
        "    env: {A: ci}\n    services: {db: {image: 'postgres:15', env: {POSTGRES_DB: x}}}\n    steps",
    );
    let files = tree(&[&PYTHON[..], &[(WORKFLOW, &workflow), (".python-version", "3.12")]].concat());
    let with = |policy: &str| {
        let suite = suites(&files, &Policy::parse(POLICY_FILE, policy).unwrap()).remove(0);
        let versions: Vec<String> = suite.versions.iter().map(|one| format!("{}{}", one.tool, one.wanted)).collect();
        let databases: Vec<String> = suite.databases.iter().map(|one| one.name.clone()).collect();
        format!("{} {databases:?} {:?} {}", versions.join(" "), suite.env.get("A"), suite.lints.len())
    };
    assert_eq!(with(""), r#"postgres15 python3.12 ["x"] Some("ci") 1"#);
    assert_eq!(with("lint = []\nneeds = []\nenv.A = 'own'\nversions.python = ''"), r#" [] Some("own") 0"#);
    assert_eq!(with("test = 'pytest unit'"), "python3.12 [] None 1");
    assert_eq!(with("test = 'pytest unit'\nneeds = ['postgres']"), r#"postgres15 python3.12 ["x"] Some("ci") 1"#);
    let written = proofbox_report::policy_text(&detect(&files).0, &[]).unwrap();
    assert_eq!(with(&written), with(""));
}

#[test]
fn the_usual_test_command_keeps_its_build_although_ci_has_another() {
    let package = r#"{"main": "dist/a.js", "scripts": {"test": "jest", "test:ci": "jest --ci", "build": "tsc", "generate": "gen"}}"#;
    let files = tree(&[("package.json", package), (WORKFLOW, &job(&["npm run generate", "npm run test:ci"]))]);
    let suite = suites(&files, &Policy::parse(POLICY_FILE, "test = 'npm test'").unwrap()).remove(0);
    assert!(matches!(&suite.builds[..], [only] if only.command == "npm run build") && !suite.configured, "{suite:?}");
}

#[test]
fn no_test_that_ci_or_detection_runs_is_lost() {
    let node = [(
        "package.json",
        r#"{"scripts": {"test": "jest", "coverage": "jest --coverage", "test:db": "jest db", "test:package": "publint"}}"#,
    )];
    let workspace = [("Cargo.toml", "[package]\n[workspace]")];
    let tox = [
        PYTHON[0],
        PYTHON[1],
        (
            "tox.ini",
            "[tox]\nenvlist = py,db\n[testenv]\ncommands = pytest {posargs:a}\n[testenv:db]\ncommands = pytest db",
        ),
    ];
    let make = [
        PYTHON[0],
        PYTHON[1],
        PYTHON[2],
        (
            "Makefile",
            "A = a\nA += b\nifdef X\nT = tests/a\nelse\nT = tests\nendif\nall:\n\tpytest $(A)\ntest:\n\tpytest $(T)",
        ),
    ];
    for (project, commands, test) in [
        (&PYTHON[..], &["pytest tests/a", "pytest tests/b"][..], "pytest tests/a && pytest tests/b"),
        (
            &PYTHON,
            &["pytest --ignore=tests/b", "pytest --collect-only", "pytest", "pytest --runslow"],
            "pytest --runslow",
        ),
        (&PYTHON, &["pytest tests/a", "pytest tests/b -n $(nproc)"], "pytest"),
        (&PYTHON, &["pytest -m db", "pytest tests/b || true"], "pytest && pytest -m db"),
        (&PYTHON, &["python -m unittest", "pytest tests"], "unittest && pytest tests"),
        (&PYTHON, &["pytest --shard-id=0 --num-shards=3"], "pytest"),
        (&tox, &["tox -- b"], "pytest b && pytest db"),
        (&make, &["make all"], "pytest a b"),
        (&make, &["make test"], "pytest"),
        (
            &node,
            &["npm test -- --shard=1/2 --watchAll false --reporters a b", "npm run coverage", "npm run test:db"],
            "npm test && npm run test:db",
        ),
        (&node, &["npm test -- a", "npm test -- b"], "npm test -- a && npm test -- b"),
        (&node, &["npm run test:package"], "npm test"),
        (&workspace, &["cargo test --all-features"], "cargo test --workspace && cargo test --all-features"),
        (&workspace, &["cargo test --workspace --exclude a", "cargo test -p a"], "cargo test --workspace"),
    ] {
        let (found, _) = plan(project, &[(WORKFLOW, &job(commands))]);
        assert_eq!(found.test.unwrap().replace(".venv/bin/python -m ", ""), test, "{commands:?}");
    }
    let (found, _) = plan(&PYTHON, &[("Makefile", "test:\n\tpytest tests/quick")]);
    assert_eq!(found.test.unwrap(), ".venv/bin/python -m pytest");
}

#[test]
fn only_plain_installs_name_packages() {
    let project = [("pyproject.toml", "[project.optional-dependencies]\ndev = ['six']"), PYTHON[2]];
    let commands = [
        "pip install --report out.json a",
        "pip install --extra-index-url https://x.test private",
        "pip install -U attrs",
        "pytest",
    ];
    let setup = plan(&project, &[(WORKFLOW, &job(&commands))]).0.setup.unwrap();
    assert!(setup.ends_with("install six pytest && .venv/bin/python -m pip install attrs"), "{setup}");
}

#[test]
fn a_manifest_that_only_has_linters_is_no_project_beside_one_with_tests() {
    let workflow = job(&["npm run lint", "pytest"]);
    let more = [("package.json", r#"{"scripts": {"lint": "eslint ."}}"#), (WORKFLOW, &workflow)];
    let found = suites(&tree(&[&PYTHON[..], &more].concat()), &Policy::default());
    assert_eq!(found.iter().map(|suite| suite.name.as_str()).collect::<Vec<_>>(), ["python"]);
}

#[test]
fn a_plain_tox_gets_the_packages_of_a_listed_environment_and_the_linters_that_github_is_given() {
    let tox = "[tox]\nenvlist = docs, py{311, 312}-{plain,full}-dj{42,52}-{sqlite,pg}\n[gh-actions]\npython =\n  3.12: py312, style
[testenv]\nextras =\n  full: yaml\ndeps =\n  py{311,312}: ipython\n  dj42: Django==4.2\n  dj52: Django==5.2\n  pg: psycopg2\ncommands = pytest
[testenv:{style,other}]\ncommands =\n  flake8\n  mypy --python-version=3.11 src\n  mypy --python-version=3.12 src
[testenv:docs]\ncommands = pylint docs\n[flake8]\nextend-exclude = build, old";
    let (found, _) = plan(&PYTHON, &[(WORKFLOW, &job(&["tox"])), ("tox.ini", tox)]);
    let setup = found.setup.unwrap();
    assert!(setup.contains(".[yaml]"), "{setup}");
    assert!(setup.contains("ipython 'django<5.3'") && !setup.contains("psycopg2"), "{setup}");
    assert_eq!(found.lint.unwrap(), ["flake8 --extend-exclude=build,old,.venv"]);
    assert_eq!(found.typecheck.unwrap(), ["mypy --no-pretty src"]);
}

#[test]
fn each_environment_of_tox_may_have_a_list_of_requirements() {
    let tox = "[tox]\nenv_list = py{312, 311}-dj52\n[testenv]\ndeps = -r pins/{envname}.txt\ncommands = pytest";
    for (call, list) in [("tox run -f py$(echo 3.11 | tr -d .)", "py311-dj52"), ("tox -e py312-dj52", "py312-dj52")] {
        let workflow = job(&[call]);
        let files =
            [(WORKFLOW, &*workflow), ("tox.ini", tox), ("pins/py311-dj52.txt", ""), ("pins/py312-dj52.txt", "")];
        let (found, left_out) = plan(&PYTHON, &files);
        let setup = found.setup.unwrap();
        assert!(setup.contains(&format!("-r pins/{list}.txt")) && !left_out.contains("tox"), "{setup}\n{left_out}");
    }
}

#[test]
fn go_runs_in_the_release_that_it_would_fetch() {
    let suite = |named: &str, lowest: &str| {
        let files = tree(&[("go.mod", &format!("go {lowest}\n")), (".go-version", named), ("a_test.go", "")]);
        suites(&files, &Policy::default()).remove(0)
    };
    let used = |named: &str, lowest: &str| {
        let mut base = suite(named, "1.13");
        base.narrow_versions_to(&suite(named, lowest));
        base.versions.remove(0).wanted
    };
    assert_eq!([used("1.21", "1.23.0"), used("1.23", "1.23.4"), used("1.19", "1.23.0")], [">=1.23.0", "1.23", "1.19"]);
}

#[test]
fn tasks_that_call_tasks_and_files_that_git_lists_are_followed() {
    let tasks = "[tool.poe.tasks]\ntest = 'pytest tests'\nall = ['test', {ref = 'lint'}]
[tool.poe.tasks.lint]\nsequence = [{cmd = 'ruff check .'}]\n[tool.pytest.ini_options]\ntestpaths = ['tests']";
    let workflow = job(&["uv run poe all", "pylint $(git ls-files '*.py')", "tox -e {unknown}"]);
    let (found, _) = plan(&PYTHON, &[(WORKFLOW, &workflow), ("pyproject.toml", tasks)]);
    assert_eq!(found.lint.unwrap(), ["ruff check .", "pylint $(git ls-files '*.py')"]);
    assert_eq!(found.test.unwrap(), ".venv/bin/python -m pytest");
}

#[test]
fn the_keys_and_settings_that_a_job_makes_up_reach_the_tests() {
    let key = "KEY=$(openssl rand -hex 32) && echo \"KEY=$KEY\" >> $GITHUB_ENV";
    let workflow = job(&[key, "touch .env", "echo 'A=1' >> .env", "pytest | tee log | tparse"]);
    let (found, _) = plan(&PYTHON, &[(WORKFLOW, &workflow)]);
    assert_eq!(found.env["KEY"].len(), 64);
    assert_eq!(found.build.unwrap(), "touch .env && echo 'A=1' >> .env");
}

#[test]
fn a_module_called_setup_is_no_project() {
    let module = [("config/logs/setup.py", "class Logs:\n    def setup(self): ...")];
    assert_eq!(detect(&tree(&[&PYTHON[..], &module].concat())).0.len(), 1);
}

#[test]
fn node_is_new_enough_for_pnpm_and_a_linter_may_read_the_tests() {
    let package = r#"{"packageManager": "pnpm@11.1.0", "engines": {"node": ">=20"},
        "scripts": {"test": "vitest", "lint": "oxlint src && oxfmt --check src test"}}"#;
    let (found, _) = plan(&[("package.json", package)], &[(WORKFLOW, &job(&["pnpm lint", "pnpm test"]))]);
    assert_eq!(found.versions, tree(&[("node", ">=22.13")]));
    assert_eq!(found.lint.unwrap(), ["pnpm run lint"]);
}

#[test]
fn maven_gradle_bundler_and_composer_are_read_from_ci() {
    let test = |project: &[(&str, &str)], command: &str| plan(project, &[(WORKFLOW, &job(&[command]))]).0;
    let maven = [("pom.xml", "<release>17</release>"), ("mvnw", ""), ("src/A.java", "")];
    let found = test(&maven, "./mvnw -B clean install -Pslow,db");
    assert_eq!(found.test.unwrap(), "mvnw -B -o -Pslow,db test");
    assert_eq!(found.versions, tree(&[("java", ">=17")]));
    let gradle = [("build.gradle.kts", ""), ("src/A.kt", ""), (".sdkmanrc", "java=21.0.2-tem\ngradle=8.5")];
    let found = test(&gradle, "gradle build integrationTest publish");
    assert_eq!(found.test.unwrap(), "gradle --offline test integrationTest");
    assert_eq!(found.versions, tree(&[("java", "21")]));
    let ruby = [("Gemfile", ""), ("spec/a_spec.rb", "")];
    assert_eq!(test(&ruby, "bin/rspec --format progress --tag ~slow").test.unwrap(), "bundle exec rspec --tag ~slow");
    let php = [
        ("composer.json", r#"{"scripts": {"ci": ["@unit"], "unit": "phpunit --testdox --group a"}}"#),
        ("phpunit.xml", ""),
    ];
    assert_eq!(test(&php, "composer ci").test.unwrap(), "phpunit --group a");
}

#[test]
fn the_files_and_databases_that_a_job_prepares_reach_the_tests() {
    let steps = [
        "mkdir data logs",
        "mv .env.example .env",
        "test -f local.ini || cp local.dist local.ini",
        "|\n        if [[ ! -f a.env ]]; then\n          echo New\n          cp .env.example a.env\n        fi",
        "|\n        cat > b.env <<EOF\n        A=1\n        B=two words\n        EOF",
        r#"echo '{"key":1}' > conf/secrets.json"#,
        "PGUSER=postgres createuser shop",
        "psql -d shop < schema.sql",
        // These would undo a change.
        "cp local.dist src/a.py",
        "echo pass > src/a.py",
        "python -m manage test",
    ];
    let files = [".env.example", "local.dist", "schema.sql", "manage.py"].map(|name| (name, "x"));
    let (found, _) = plan(&[&PYTHON[..], &files].concat(), &[(WORKFLOW, &job(&steps))]);
    let builds = [
        "mkdir -p data logs",
        "cp .env.example .env",
        "cp local.dist local.ini",
        "cp .env.example a.env",
        r"printf '%s\n' 'A=1' 'B=two words' > b.env",
        r#"echo '{"key":1}' > conf/secrets.json"#,
    ];
    assert_eq!(found.build.unwrap(), builds.join(" && "));
    assert_eq!(
        found.test.unwrap(),
        "PGUSER=postgres createuser shop && psql -d shop < schema.sql && .venv/bin/python manage.py test"
    );
}

#[test]
fn tests_in_a_compose_service_get_its_servers_variables_and_release() {
    let compose = "services:
  db: {image: 'postgres:16', ports: ['5433:5432'], environment: {POSTGRES_USER: '${DB_USER}'}}
  web: {build: ., env_file: .env, volumes: ['.:/app'], environment: {PYTHONPATH: /app/src, HELP: /apple}}";
    let files = [
        ("compose.yaml", compose),
        ("Dockerfile", "ARG RELEASE=3.12\nFROM python:${RELEASE}-slim AS app\n"),
        (".env.example", "# A=1\r\nexport DB_USER=shop # Why.\r\nKEY=\"a b\"\r\n"),
    ];
    let script = "|\n        docker compose run --rm -e MODE=ci web sh -c \"\n          pytest --strict\n          cp a b\n        \"";
    let workflow = job(&["docker compose up -d", "docker compose exec db psql", script]);
    let (found, _) = plan(&[&PYTHON[..], &files].concat(), &[(WORKFLOW, &workflow)]);
    assert_eq!(found.test.unwrap(), ".venv/bin/python -m pytest --strict");
    assert_eq!(found.needs.unwrap(), ["postgres://shop@db:5432/shop"]);
    assert_eq!(found.versions, tree(&[("postgres", "16"), ("python", "3.12")]));
    let values = ["KEY", "MODE", "PYTHONPATH", "HELP"].map(|name| &*found.env[name]);
    assert_eq!(values, ["a b", "ci", "/sandbox/work/src", "/apple"]);
}

#[test]
fn a_recipe_gets_its_arguments_and_no_variable_that_only_just_can_compute() {
    let justfile = "export MODE := env_var_or_default('MODE', 'ci')\nexport BIN := VENV + '/bin'\n\
        test marks='not slow' *args: (lint)\n    $BIN/pytest -m '{{ marks }}' {{ args }}\n";
    for (call, arguments) in [("just test", "'not slow'"), ("just test db -n 4", "'db' -n 4")] {
        let (found, _) = plan(&PYTHON, &[(WORKFLOW, &job(&[call])), ("justfile", justfile)]);
        assert!(found.test.as_ref().unwrap().ends_with(&format!("pytest -m {arguments}")), "{found:?}");
        assert_eq!(found.env, tree(&[("MODE", "ci")]));
    }
}

#[test]
fn a_script_that_only_calls_others_is_followed() {
    let package = r#"{"scripts": {"all": "run-s lint:* && npm run unit && npm run release", "unit": "vitest run",
        "lint:js": "eslint .", "lint:js:fix": "eslint --fix .", "release": "npm run lint:js:fix"}}"#;
    let files = [("package.json", package), ("dist/package.json", r#"{"type": "module"}"#)];
    let (suites, _) = detect(&tree(&[&files[..], &[(WORKFLOW, &job(&["npm run all"]))]].concat()));
    let [SuitePlan { settings, .. }] = &suites[..] else { panic!("{} suites", suites.len()) };
    assert_eq!(settings.test.as_deref(), Some("npm run unit"));
    assert_eq!(settings.lint.as_deref().unwrap(), ["npm run lint:js"]);
}

#[test]
fn an_application_is_installed_as_its_manager_requires() {
    let setup = |files: &[(&str, &str)]| plan(&[("app/a.py", ""), ("tests/test_a.py", "")], files).0.setup.unwrap();
    let hashed = setup(&[("requirements.txt", "six==1.16.0 \\\n    --hash=sha256:00")]);
    assert!(
        hashed.ends_with("install --no-deps -r requirements.txt && .venv/bin/python -m pip install pytest"),
        "{hashed}"
    );
    let poetry = |name| setup(&[("pyproject.toml", &format!("[tool.poetry]\nname = '{name}'")), ("poetry.lock", "")]);
    assert!(poetry("shop").contains("--no-root") && !poetry("App").contains("--no-root"));
    assert!(setup(&[("Pipfile", ""), ("Pipfile.lock", "")]).contains("pipenv sync --dev"));
    assert!(setup(&[("Pipfile", ""), ("setup.py", "")]).contains("pip install -e ."));
}

#[test]
fn a_job_with_an_unknown_test_command_still_says_what_the_tests_need() {
    let steps = job(&["pip install '.[yaml]'", "mkdir data", "createdb shop", "invoke test"]);
    let head = "    services: {db: {image: postgres}}\n    container: python:3.12\n    steps:";
    let (found, _) = plan(&PYTHON, &[(WORKFLOW, &steps.replace("    steps:", head))]);
    assert!(found.setup.unwrap().contains("[yaml]"));
    assert_eq!(found.build.unwrap(), "mkdir -p data");
    assert_eq!(found.test.unwrap(), "createdb shop && .venv/bin/python -m pytest");
}

#[test]
fn servers_on_the_jobs_own_machine_are_needed() {
    for (step, needs, release) in [
        ("run: sudo apt-get -y install \"postgresql-14\" libpq-dev", "postgres", Some("14")),
        ("run: sudo systemctl start mysql.service", "mysql://root:root@localhost:3306/", None),
        ("run: sudo service redis-server start", "redis", None),
        (
            "{uses: ikalnytskyi/action-setup-postgres@v7, with: {username: shop, port: 5433, postgres-version: 16}}",
            "postgres://shop:postgres@localhost:5433/postgres",
            Some("16"),
        ),
        ("run: sudo apt-get install postgresql-client redis-tools", "", None),
    ] {
        let workflow = job(&["STEP", "INITDB=/usr/lib/postgresql/14/bin/initdb pytest"]).replace("run: STEP", step);
        let suite = suites(&tree(&[&PYTHON[..], &[(WORKFLOW, &workflow)]].concat()), &Policy::default()).remove(0);
        assert_eq!(suite.databases, Vec::from_iter(Database::parse(needs)), "{step}");
        let wanted = suite.versions.iter().map(|one| &*one.wanted).find(|wanted| !wanted.is_empty());
        assert_eq!((wanted, &*suite.env["INITDB"]), (release, "initdb"), "{step}");
    }
}

#[test]
fn what_a_job_runs_after_switching_to_nightly_is_left_out() {
    let commands = [
        "cargo test",
        "rustup default nightly",
        "cargo test --all-features",
        "rustup default stable",
        "cargo fmt --check",
    ];
    let (found, left_out) = plan(&[("Cargo.toml", "[package]")], &[(WORKFLOW, &job(&commands))]);
    assert_eq!((&*found.test.unwrap(), found.lint.unwrap()), ("cargo test", vec!["cargo fmt --check".to_owned()]));
    assert!(left_out.contains("--all-features`, which needs an unreleased toolchain"), "{left_out}");
}

#[test]
fn a_job_for_an_obsolete_release_counts_only_if_there_is_no_other() {
    let project = [("package.json", r#"{"scripts": {"test": "tape", "test:old": "tape old"}}"#)];
    let job = |name: &str, release: u8, script: &str| {
        format!(
            "  {name}:\n    steps:\n    - {{uses: actions/setup-node@v4, with: {{node-version: {release}}}}}\n    - run: npm run {script}\n"
        )
    };
    let old = format!("on: push\njobs:\n{}", job("test-a", 10, "test:old"));
    assert_eq!(plan(&project, &[(WORKFLOW, &old)]).0.versions["node"], "10");
    let (found, left_out) = plan(&project, &[(WORKFLOW, &(old + &job("unit", 22, "test")))]);
    assert_eq!((&*found.versions["node"], &*found.test.unwrap()), ("22", "npm test"));
    assert!(left_out.contains("job test-a: it tries an unusual toolchain"), "{left_out}");
}

#[test]
fn a_django_application_is_tested_without_a_manage_py() {
    let settings = ("tests/settings.py", "INSTALLED_APPS = []");
    assert_eq!(plan(&PYTHON, &[settings]).0.test.unwrap(), ".venv/bin/python -m django test --settings tests.settings");
    assert_eq!(
        plan(&PYTHON, &[settings, ("tests/test_b.py", "def test_b(): pass")]).0.test.unwrap(),
        ".venv/bin/python -m pytest"
    );
    for program in ["django-admin", "python -m django", "coverage run -m django"] {
        let workflow = job(&[&format!("{program} test -v 2 --settings=ci --pythonpath=.")]);
        let test = plan(&PYTHON, &[settings, (WORKFLOW, &workflow)]).0.test;
        assert_eq!(test.unwrap(), ".venv/bin/python -m django test --settings=ci --pythonpath=.");
    }
}

#[test]
fn cargo_hack_is_followed_with_the_default_features_and_with_all() {
    let test = |command| {
        plan(&[("Cargo.toml", "[package]"), ("src/lib.rs", "")], &[(WORKFLOW, &job(&[command]))]).0.test.unwrap()
    };
    assert_eq!(test("cargo hack test --each-feature"), "cargo test && cargo test --all-features");
    assert_eq!(test("cargo hack test --feature-powerset --skip nightly"), "cargo test");
}
