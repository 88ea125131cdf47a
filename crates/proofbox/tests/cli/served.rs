//! A running `proofbox serve`, and the clients that speak to it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::{Value, json};

use crate::support::{CART, Repo, binary, run};

/// It is killed when this goes.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&mut self, name: &str) -> std::process::ExitStatus {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]), "").ok();
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Served<'a> {
    repo: &'a Repo,
    flags: Vec<String>,
    pub process: Running,
    pub url: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.text).unwrap_or(self.text.into())
    }

    #[track_caller]
    pub fn refused(self, status: u16, cause: &str) {
        assert!(
            self.head.contains("application/problem+json") && self.text.contains(cause),
            "wanted {cause:?}: {self:?}"
        );
        assert_eq!(self.is(status)["status"], status);
    }
}

impl<'a> Served<'a> {
    /// On an address that no connection comes from, so that its port is still free after a restart.
    pub fn start(repo: &'a Repo, flags: &[&str]) -> Self {
        Self::at(repo, "127.0.0.2:0", flags.iter().map(ToString::to_string).collect())
    }

    fn at(repo: &'a Repo, address: &str, flags: Vec<String>) -> Self {
        Self::through(repo.command(binary()), repo, address, flags)
    }

    pub fn through(mut command: Command, repo: &'a Repo, address: &str, flags: Vec<String>) -> Self {
        command.args(["serve", "--listen", address]).args(&flags).stdout(Stdio::piped());
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut process = Running(command.stderr(log.reopen().unwrap()).spawn().unwrap());
        let Some(Ok(url)) = BufReader::new(process.0.stdout.take().unwrap()).lines().next() else {
            panic!("the server did not start: {:?}", std::fs::read_to_string(log));
        };
        Self { repo, flags, process, url }
    }

    pub fn restart(&mut self, signal: &str) {
        self.process.signal(signal);
        *self = Self::at(self.repo, &self.url["http://".len()..], self.flags.clone());
    }

    pub fn curl(&self, key: &str, path: &str, flags: &[&str], input: &str) -> Reply {
        let mut curl = Command::new("curl");
        curl.args([
            "-sSig",
            "--noproxy",
            "*",
            "--max-time",
            "300",
            "-H",
            "Expect:",
            "-H",
            &format!("Authorization: Bearer {key}"),
        ]);
        let said = run(curl.args(flags).arg(format!("{}{path}", self.url)), input);
        let (head, text) = said.out.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{said:?}"));
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), text: text.into() }
    }

    pub fn get(&self, key: &str, path: &str) -> Reply {
        self.curl(key, path, &[], "")
    }

    pub fn post(&self, key: &str, path: &str, body: &Value) -> Reply {
        self.post_with(key, path, body, "Accept: */*")
    }

    pub fn post_with(&self, key: &str, path: &str, body: &Value, header: &str) -> Reply {
        self.curl(
            key,
            path,
            &["-H", header, "-H", "Content-Type: application/json", "--data-binary", "@-"],
            &body.to_string(),
        )
    }

    /// The path of the finished check.
    #[track_caller]
    pub fn check(&self, key: &str, proposal: &Value, verdict: &str) -> String {
        let report = self.post(key, "/v1/checks?wait=true", proposal).is(200);
        assert_eq!(report["verdict"], verdict, "{report:#}");
        path_of(&report)
    }

    /// The path of the queued check.
    #[track_caller]
    pub fn submit(&self, key: &str, proposal: &Value) -> String {
        path_of(&self.post(key, "/v1/checks", proposal).is(202))
    }
}

pub fn path_of(check: &Value) -> String {
    format!("/v1/checks/{}", check["id"].as_str().unwrap())
}

pub fn cart_with(old: &str, new: &str) -> Value {
    assert!(CART.contains(old));
    json!({"files": [{"path": "cart.py", "content": CART.replace(old, new)}]})
}

pub fn good(remark: &str) -> Value {
    cart_with("// 2", &format!("// 2  # {remark}"))
}

pub fn bad() -> Value {
    cart_with("sum(", "max(")
}

/// Its tests wait in `sleep`, with this argument.
pub fn slow(seconds: &str) -> Value {
    cart_with("def total", &format!("import subprocess\nsubprocess.run(['sleep', '{seconds}'])\ndef total"))
}

/// What `scripts/rigs/clients` has installed.
/// Gitea, llama.cpp and its model, and Kubernetes.
pub fn servers() -> PathBuf {
    let usual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/test-tools/servers");
    let folder = PathBuf::from(std::env::var_os("PROOFBOX_TEST_SERVERS").unwrap_or(usual.into()));
    assert!(folder.join("smollm.gguf").exists(), "run scripts/rigs/servers {}", folder.display());
    folder
}

/// An address on loopback that no other test has. A port that was only free a moment ago might be taken again.
pub fn own_address() -> String {
    static NEXT: AtomicU8 = AtomicU8::new(1);
    let host = format!("127.0.1.{}", NEXT.fetch_add(1, Ordering::Relaxed));
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string()
}

pub fn clients() -> PathBuf {
    let usual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/test-tools/clients");
    let folder = PathBuf::from(std::env::var_os("PROOFBOX_TEST_CLIENTS").unwrap_or(usual.into()));
    assert!(folder.join("sdk.tgz").exists(), "run scripts/rigs/clients {}", folder.display());
    folder
}

impl Repo {
    #[track_caller]
    pub fn key(&self, flags: &str) -> String {
        run(self.command(binary()).args(["key", "create"]).args(flags.split(' ')), "").ok()
    }

    /// An empty project that has installed the packed SDK. The other clients are found in the folder above it.
    pub fn client_project(&self) -> PathBuf {
        let project = self.folder.join("client");
        if fs::create_dir(&project).is_ok() {
            std::os::unix::fs::symlink(clients().join("node_modules"), self.folder.join("node_modules")).unwrap();
            fs::write(project.join("package.json"), r#"{"type": "module"}"#).unwrap();
            fs::write(project.join("support.mjs"), include_str!("../clients/support.mjs")).unwrap();
            run(
                Command::new("npm")
                    .args(["install", "--offline", "--no-audit"])
                    .arg(clients().join("sdk.tgz"))
                    .current_dir(&project),
                "",
            )
            .ok();
        }
        project
    }

    /// Has TypeScript check values against published types. `imports` name those.
    #[track_caller]
    pub fn holds_to_types(&self, imports: &str, typed: &[(String, Value)]) {
        std::os::unix::fs::symlink(clients().join("node_modules"), self.folder.join("node_modules")).unwrap();
        let lines: String = typed.iter().map(|(name, value)| format!("({value}) satisfies {name};\n")).collect();
        let some = "type Some<T> = T extends object ? { [Key in keyof T]?: Some<T[Key]> } : T;";
        fs::write(self.folder.join("typed.mts"), format!("{imports}\n{some}\n{lines}")).unwrap();
        let mut tsc = self.command(clients().join("node_modules/typescript/bin/tsc"));
        let flags = "--strict --noEmit --skipLibCheck --module nodenext --lib es2022 typed.mts";
        run(tsc.args(flags.split(' ')).current_dir(&self.folder), "").ok();
    }

    /// Node with a script, which finds `given` in `support.mjs`.
    pub fn node(&self, script: &str, given: &Value) -> Command {
        let file = self.client_project().join("script.mjs");
        fs::write(&file, script).unwrap();
        let mut node = self.command("timeout");
        node.args(["600", "node"]).arg(file).env("GIVEN", given.to_string()).env("PROOFBOX", binary());
        node
    }
}
