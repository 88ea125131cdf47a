use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

/// The variable lets an unprivileged user test a copy of the binary.
pub fn binary() -> PathBuf {
    std::env::var_os("PROOFBOX_UNDER_TEST").map_or(env!("CARGO_BIN_EXE_proofbox").into(), Into::into)
}

pub const CART: &str = "def total(prices):\n    return sum(prices)\n\n\ndef half(cents):\n    return cents // 2\n";
pub const CART_TESTS: &str = "\
import unittest

import cart


class Cart(unittest.TestCase):
    def test_total(self):
        self.assertEqual(cart.total([100, 250]), 350)

    def test_half(self):
        self.assertEqual(cart.half(10), 5)
";
/// Comparing calls would take most of the time of tests that are about something else.
pub const CART_POLICY: &str = "setup = ''\ntest = 'python3 -m unittest'\ncalls.compare = false\n";
pub const WITH_CALLS: (&str, &str) = ("proofbox.toml", "setup = ''\ntest = 'python3 -m unittest'\n");

/// For tests whose changes are arbitrary files.
pub const WITHOUT_LINES: &str = "setup = ''\ntest = 'python3 -m unittest'\n[lines]\nignore = ['**']\n";

/// A repository, and proofbox's state, in a temporary folder.
pub struct Repo {
    pub folder: PathBuf,
    pub root: PathBuf,
    /// For every command.
    pub env: Vec<(&'static str, String)>,
}

impl Drop for Repo {
    fn drop(&mut self) {
        let _ = proofbox_sandbox::remove_tree(&self.folder);
    }
}

#[derive(Debug)]
pub struct Said {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command, input: &str) -> Said {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let done = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Said { status: done.status.code().unwrap_or(-1), out: text(&done.stdout), err: text(&done.stderr) }
}

impl Said {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.out.trim_end().to_owned()
    }

    #[track_caller]
    pub fn refused(self, status: i32, cause: &str) {
        assert!(self.status == status && self.err.contains(cause), "wanted {status} and {cause:?}: {self:?}");
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn report(self) -> Report {
        let report: Value = serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"));
        let verdicts = ["pass", "fail", "", "review", "inconclusive"];
        assert_eq!(report["verdict"], verdicts[self.status as usize], "{self:?}");
        Report(report)
    }
}

impl Repo {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
        let repo = Self { root: folder.join("repo"), folder, env: Vec::new() };
        fs::create_dir(&repo.root).unwrap();
        repo.git("init -q --initial-branch=main");
        repo.write(".gitignore", "__pycache__/\n");
        for (path, text) in files {
            repo.write(path, text);
        }
        repo.commit();
        repo
    }

    /// Sets it up and builds it, once for all the tests that take a [`Repo::worktree`] of it. It goes when they all end.
    pub fn shared(self) -> Self {
        self.check_with(&[]).is("pass");
        let mut reaper = Command::new("sh");
        reaper.args(["-c", r#"cat; chmod -R u+rwX "$0"; rm -rf "$0""#]).arg(&self.folder);
        std::mem::forget(reaper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        self
    }

    /// It has the same layers and records.
    pub fn worktree(&self) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let (folder, _turn) = (tempfile::tempdir().unwrap().keep().canonicalize().unwrap(), TURN.lock());
        std::os::unix::fs::symlink(self.folder.join("state"), folder.join("state")).unwrap();
        self.git(&format!("worktree add -q --detach {}/repo", folder.display()));
        Self { root: folder.join("repo"), folder, env: Vec::new() }
    }

    /// A project that needs nothing but Python, with further or other files.
    pub fn cart(more: &[(&str, &str)]) -> Self {
        Self::new(&[&[("cart.py", CART), ("test_cart.py", CART_TESTS), ("proofbox.toml", CART_POLICY)], more].concat())
    }

    pub fn with_variable(&mut self, name: &'static str, value: &str) -> &Self {
        self.env.push((name, value.into()));
        self
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let (mut command, state) = (Command::new(program.as_ref()), self.folder.join("state"));
        // No test is to reach a real model or forge.
        let services = ["OPENAI_", "ANTHROPIC_", "GITHUB_", "GH_", "GITEA_"];
        std::env::vars()
            .filter(|(name, _)| services.iter().any(|start| name.starts_with(start)))
            .for_each(|(name, _)| _ = command.env_remove(name));
        command
            .current_dir(&self.root)
            .env("PROOFBOX_HOME", fs::read_link(&state).unwrap_or(state))
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.envs(self.env.clone());
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Tests").env(format!("GIT_{role}_EMAIL"), "tests@example.invalid");
        }
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        run(self.command("sh").args(["-ec", script]), "").ok()
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        self.sh(&format!("git -c protocol.file.allow=always {arguments}"))
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        self
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = fs::read_to_string(self.root.join(path)).unwrap();
        assert!(text.contains(old), "{path} lacks {old:?}");
        self.write(path, &text.replace(old, new))
    }

    pub fn remove(&self, path: &str) -> &Self {
        proofbox_sandbox::remove_tree(&self.root.join(path)).unwrap();
        self
    }

    pub fn commit(&self) -> &Self {
        self.sh("git add --all && git commit -q --allow-empty -m Work");
        self
    }

    pub fn reset(&self) -> &Self {
        self.sh("git reset -q --hard && git clean -qfd");
        self
    }

    pub fn proofbox(&self, arguments: &[&str]) -> Said {
        run(self.command(binary()).args(arguments), "")
    }

    /// The operator's configuration.
    pub fn configure(&self, text: &str) -> &Self {
        fs::create_dir_all(self.folder.join("state")).unwrap();
        fs::write(self.folder.join("state/config.toml"), text).unwrap();
        self
    }

    /// Runs statements on the database of checks.
    pub fn sql(&self, statements: &str) -> Said {
        let script = "import sqlite3, sys; sqlite3.connect('../state/checks.db').executescript(sys.stdin.read())";
        run(self.command("python3").args(["-c", script]), statements)
    }

    /// `proofbox box` with these words.
    pub fn boxes(&self, words: &str) -> Said {
        run(self.command(binary()).arg("box").args(words.split(' ')), "")
    }

    /// Runs a script in a box.
    pub fn in_box(&self, name: &str, script: &str) -> Said {
        self.proofbox(&["box", "exec", name, "--", "sh", "-ec", script])
    }

    /// Runs a script in `proofbox run`.
    pub fn inside(&self, flags: &[&str], script: &str) -> Said {
        self.proofbox(&[&["run"], flags, &["--", "sh", "-c", script]].concat())
    }

    #[track_caller]
    pub fn check_with(&self, arguments: &[&str]) -> Report {
        self.proofbox(&[&["check", "--json"], arguments].concat()).report()
    }

    /// Checks the work tree, then takes the edits back.
    #[track_caller]
    pub fn check(&self) -> Report {
        let report = self.check_with(&[]);
        self.reset();
        report
    }

    pub fn log(&self, report: &Report, name: &str) -> String {
        self.proofbox(&["show", report.text("id"), "--log", name]).ok()
    }
}

pub struct Report(pub Value);

impl Report {
    pub fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap()
    }

    #[track_caller]
    pub fn is(self, verdict: &str) -> Self {
        assert_eq!(self.0["verdict"], verdict, "{:#}", self.0["findings"]);
        self
    }

    #[track_caller]
    pub fn lists(self, list: &str, ids: &[&str]) -> Self {
        let mut listed: Vec<&str> =
            self.0["tests"][list].as_array().unwrap().iter().map(|id| id.as_str().unwrap()).collect();
        listed.sort_unstable();
        assert_eq!(listed, ids, "{:#}", self.0);
        self
    }

    /// Some finding of this kind shows all these texts, where its place reads `path:line`.
    #[track_caller]
    pub fn finds(self, kind: &str, texts: &[&str]) -> Self {
        let shows = |finding: &Value| {
            let field = |key: &str| finding[key].as_str().unwrap_or_default();
            let all = format!(
                "{} {}:{} {} {}",
                field("message"),
                field("path"),
                finding["line"],
                field("detail"),
                field("remedy")
            );
            finding["kind"] == kind && texts.iter().all(|text| all.contains(text))
        };
        assert!(
            self.0["findings"].as_array().unwrap().iter().any(shows),
            "no {kind} with {texts:?}: {:#}",
            self.0["findings"]
        );
        self
    }

    /// The tests that ran a changed line.
    #[track_caller]
    pub fn ran(self, path: &str, line: u32, tests: &[&str]) -> Self {
        let lines = &self.0["lines"];
        let file = lines["files"].as_array().unwrap().iter().find(|file| file["path"] == path);
        let found = file.and_then(|file| file["lines"].as_array().unwrap().iter().find(|one| one["line"] == line));
        let places = found.unwrap_or_else(|| panic!("{:#}", self.0))["tests"].as_array().unwrap().iter();
        let ids: Vec<&str> =
            places.map(|place| lines["tests"][place.as_u64().unwrap() as usize].as_str().unwrap()).collect();
        assert_eq!(ids, tests, "{lines:#}");
        self
    }

    #[track_caller]
    pub fn has_evidence(self, path: &str, level: &str) -> Self {
        let file = self.0["lines"]["files"].as_array().unwrap().iter().find(|file| file["path"] == path);
        assert_eq!(file.map(|file| file["evidence"].as_str().unwrap()), Some(level), "{:#}", self.0);
        self
    }

    /// It passes, and says nothing at all.
    #[track_caller]
    pub fn passes_quietly(self) -> Self {
        assert_eq!(self.0["findings"], serde_json::json!([]));
        self.is("pass")
    }
}

/// A server on the host's loopback that answers every request with `hello`.
pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = Arc::clone(&server.requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
                loop {
                    let head: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
                    requests.lock().unwrap().push(head.join("\n"));
                    // As a proxy, it is also the far end of the tunnel.
                    let tunnel = head.first().is_some_and(|line| line.starts_with("CONNECT"));
                    let _ = write!(
                        stream,
                        "HTTP/1.1 200 OK\r\n{}",
                        if tunnel { "\r\n" } else { "Content-Length: 5\r\n\r\nhello" }
                    );
                    if !tunnel {
                        break;
                    }
                }
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(300), "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// How many processes on this machine run `sleep` with this argument.
pub fn sleepers(seconds: &str) -> usize {
    let command = format!("sleep\0{seconds}\0");
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == command.as_bytes()))
        .count()
}

/// An argument for `sleep` that no other test uses.
pub fn long_time() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(100);
    format!("900.{}{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Runs proofbox on a terminal. After `ready` the terminal is resized, and a word is typed.
pub fn on_a_terminal(repo: &Repo, arguments: &[&str]) -> String {
    let driver = r#"
import fcntl, os, pty, struct, sys, termios
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], [*sys.argv[1:], "sh", "-c", "tty; echo ready; read word; until [ \"$(stty size)\" = '33 99' ]; do sleep .05; done; echo got $word"])
seen = b""
while b"ready" not in seen:
    seen += os.read(terminal, 999)
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 33, 99, 0, 0))
os.write(terminal, b"typed\r")
while b"got typed" not in seen:
    seen += os.read(terminal, 999)
status = os.waitpid(pid, 0)[1]
print(b"/dev/pts/" in seen, status, bool(termios.tcgetattr(terminal)[3] & termios.ICANON))
"#;
    run(repo.command("timeout").args(["120", "python3", "-c", driver]).arg(binary()).args(arguments), "").ok()
}
