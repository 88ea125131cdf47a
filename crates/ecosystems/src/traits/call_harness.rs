//! What makes calls in one language, for a comparison of the base and the change.
//!
//! A *worker* is a process in a sandbox that reads one request on each line. It answers each with a line that begins with
//! [`REPLY`] and holds an [`Outcome`] as JSON. A line with [`BEGIN`] comes just before the call, and all between the two is
//! the call's own output.

use proofbox_calls::{Catalog, Dialect, Input, Outcome, RunOptions, Witness};
use proofbox_report::Files;

pub const BEGIN: char = '\u{2}';
pub const REPLY: char = '\u{1}';

/// A worker's source, for a language that is compiled. A line that ends in `// optional` is dropped if it does not compile.
pub struct WorkerSource {
    pub text: String,
    /// Reads the text from its input, and builds it. Errors name the file `proofbox_calls`.
    pub build: String,
}

pub trait CallHarness: Sync {
    fn dialect(&self) -> &dyn Dialect;

    /// Whether a worker is built for the project's functions. The calls of tests are then not recorded.
    fn is_compiled(&self) -> bool {
        false
    }

    /// How many inputs a search tries for one changed function: about as many as small calls take a second for.
    fn inputs(&self) -> usize {
        3000
    }

    /// Fills in what the project's files say: where functions are, and the tests' literals. `dir` is the suite's.
    fn prepare(&self, _files: &dyn Files, _dir: &str, _catalog: &mut Catalog) {}

    fn source(&self, _files: &dyn Files, _dir: &str, _catalog: &Catalog) -> Option<WorkerSource> {
        None
    }

    /// The command that starts a worker.
    fn command(&self) -> String;

    /// The first request, which loads the project's code. The answer maps the ids of the loaded functions to their locations,
    /// or to `null`. `None` if
    /// `prepare` finds those.
    fn loading_request(&self, _catalog: &Catalog) -> Option<String> {
        None
    }

    fn request(&self, catalog: &Catalog, input: &Input, options: RunOptions) -> String;

    /// Completes an outcome that a worker gave.
    fn interpret(&self, _catalog: &Catalog, _outcome: &mut Outcome) {}

    /// Whether a call of this file's functions may write files, start programs or use the network without the worker
    /// noticing.
    fn hides_effects(&self, _source: &str) -> bool {
        false
    }

    /// The expression for the witness's place, given that for its root.
    fn place(&self, root: &str, witness: &Witness) -> String;

    /// A test that asserts what the change does.
    fn test(&self, project: &TestContext<'_>, witness: &Witness) -> TestFile;
}

pub struct TestContext<'a> {
    pub files: &'a dyn Files,
    pub dir: &'a str,
    pub catalog: &'a Catalog,
    /// One of the suite's tests: the name of its runner, and its file.
    pub example: Option<(&'a str, &'a str)>,
}

pub struct TestFile {
    pub path: String,
    pub text: String,
}
