//! One long-running `git cat-file` that reads many objects.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};

use proofbox_report::Oid;

use crate::Error;
use crate::command::{self, Git};

pub(crate) struct Reader {
    child: Child,
    answers: BufReader<ChildStdout>,
}

pub(crate) struct Object {
    pub oid: Oid,
    /// `blob`, `tree`, `commit` or `tag`.
    pub kind: String,
    pub contents: Vec<u8>,
}

impl Object {
    /// The objects that a commit's or a tag's header names under this key.
    pub fn named(&self, key: &str) -> Vec<Oid> {
        let text = String::from_utf8_lossy(&self.contents);
        let header = text.lines().take_while(|line| !line.is_empty());
        header.filter_map(|line| Oid::parse(line.strip_prefix(key)?.strip_prefix(' ')?)).collect()
    }
}

fn stopped() -> Error {
    Error::Machine("git stopped while reading objects; run `git fsck`".into())
}

impl Reader {
    pub fn start(git: Git) -> Result<Self, Error> {
        let mut child = git.args(["cat-file", "--batch"]).spawn()?;
        Ok(Self { answers: BufReader::new(child.stdout.take().ok_or_else(stopped)?), child })
    }

    /// `None` if there is no such object.
    pub fn read(&mut self, name: &str) -> Result<Option<Object>, Error> {
        self.child.stdin.as_mut().ok_or_else(stopped)?.write_all(format!("{name}\n").as_bytes())?;
        let mut head = String::new();
        self.answers.read_line(&mut head)?;
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [.., "missing"] => Ok(None),
            [oid, kind, size] => {
                let mut contents = vec![0; size.parse::<usize>().map_err(|_| stopped())? + 1];
                self.answers.read_exact(&mut contents)?;
                contents.pop();
                Ok(Some(Object { oid: command::oid(oid.as_bytes())?, kind: kind.into(), contents }))
            }
            _ => Err(stopped()),
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
