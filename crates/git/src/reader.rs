//! One long-running `git cat-file` that reads many objects.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};

use gix_object::Kind;

use crate::Error;
use crate::command::{self, Git};
use crate::object::Object;

pub(crate) struct Reader {
    child: Child,
    answers: BufReader<ChildStdout>,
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
                let kind = Kind::from_bytes(kind.as_bytes()).map_err(Error::format)?;
                Ok(Some(Object { oid: command::oid(oid.as_bytes())?, kind, contents }))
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
