//! Finds out what a command does with the changed files: which it opens, and which of their markers it runs.
//!
//! Collectors append a marker's number and a test's name to one file. Opened files are known by their time of access,
//! which works alike in every back end.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proofbox_calls::requests::Exchange;
use proofbox_judge::{Cause, TestResult, Trace};
use proofbox_syntax::path::{below, join};

use crate::mounts::{OUT, WORK};
use crate::registry::{runner_of, runners};
use crate::reported::reported_id;
use crate::shell::quote;

/// The paths go into one argument of a command, which Linux limits to 128 KiB.
const MAX_PATH_BYTES: usize = 64 << 10;
const LIST_OPENED: &str = r#"find "$@" -atime -3650 -print0"#;

/// What to trace in a command.
#[derive(Clone, Debug, Default)]
pub struct Tracing {
    /// Files that are not empty. If there are too many, the first are watched.
    pub watched: Vec<String>,
    pub has_markers: bool,
}

impl Tracing {
    /// A line of shell that makes the watched files its arguments. It has to fit after being quoted once more.
    fn arguments(&self) -> String {
        let mut room = MAX_PATH_BYTES;
        let quoted = self.watched.iter().map(|path| format!(" {}", quote(&join(WORK, path))));
        let fits = |path: &String| room.checked_sub(quote(path).len()).inspect(|left| room = *left).is_some();
        "set --".to_owned() + &quoted.take_while(fits).collect::<String>()
    }

    /// The variables that collectors need.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.has_markers.then(|| ("PROOFBOX_OUT".into(), OUT.into())).into_iter()
    }

    /// Lines of shell to run first. They set the files' times of access back, and read one file to see that this shows.
    pub fn begin(&self) -> String {
        let markers = if self.has_markers { format!(": >>{OUT}/lines; : >>{OUT}/calls\n") } else { String::new() };
        if self.watched.is_empty() {
            return markers;
        }
        let reset = "touch -c -a -t 198001020000";
        format!(
            "{markers}: >>{OUT}/requests; printf '%s\\n' {} >{OUT}/watched\n\
             (. {OUT}/watched; {reset} \"$@\"; head -c 1 \"$1\" >/dev/null; {LIST_OPENED}; {reset} \"$1\") \
             >{OUT}/opened-before 2>/dev/null\n",
            quote(&self.arguments())
        )
    }

    /// Lines of shell to run last.
    pub fn end(&self) -> String {
        let find = format!("(. {OUT}/watched; {LIST_OPENED}) >{OUT}/opened 2>/dev/null\n");
        if self.watched.is_empty() { String::new() } else { find }
    }

    pub fn around(&self, command: &str) -> String {
        match self.begin() {
            begin if begin.is_empty() => command.into(),
            begin => format!("{begin}(eval {}); status=$?\n{}exit $status\n", quote(command), self.end()),
        }
    }

    /// `reports` are the files that the command left, and `tests` its results in the suite at `dir`.
    pub fn read(&self, reports: &BTreeMap<String, Vec<u8>>, dir: &str, tests: &[TestResult]) -> Trace {
        let text = |name: &str| String::from_utf8_lossy(reports.get(name).map_or(&[], Vec::as_slice));
        let listed = |name| {
            text(name).split('\0').filter_map(|path| below(WORK, path)).map(Into::into).collect::<BTreeSet<String>>()
        };
        let can_tell = listed("opened-before").iter().eq(self.watched.first());
        let markers = if self.has_markers { markers(&text("lines"), dir, tests) } else { BTreeMap::new() };
        let exchanges: Vec<Exchange> =
            text("requests").lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let cause_of = causes(dir, if exchanges.is_empty() { &[] } else { tests });
        let requests = exchanges.into_iter().map(|exchange| (cause_of(&exchange.origin), exchange)).collect();
        let calls = text("calls").lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Trace { markers, calls, requests, opened: if can_tell { listed("opened") } else { BTreeSet::new() } }
    }
}

/// Finds the tests that a recorder's name stands for.
fn causes(dir: &str, tests: &[TestResult]) -> impl Fn(&str) -> Cause + use<> {
    // Runners differ in how they join the titles of a test and its groups.
    let folder = format!("{WORK}/{}", join(dir, ""));
    let plain = move |name: &str| {
        name.replace(&folder, "").split_whitespace().filter(|word| *word != ">").collect::<Vec<_>>().join(" ")
    };
    let mut by_name: HashMap<(&str, String), Vec<String>> = HashMap::new();
    for (test, runner) in tests.iter().filter_map(|test| Some((test, runner_of(test)?))) {
        let name = runner.name_in_traces(reported_id(test));
        name.into_iter()
            .for_each(|name| by_name.entry((runner.name(), plain(name))).or_default().push(test.id.clone()));
    }
    let used: Vec<_> = runners().filter(|runner| by_name.keys().any(|(name, _)| *name == runner.name())).collect();
    move |written: &str| {
        let known = used.iter().find_map(|runner| by_name.get(&(runner.name(), plain(runner.traced_name(written)))));
        known.cloned().map_or(Cause::Unknown, Cause::Tests)
    }
}

fn markers(records: &str, dir: &str, tests: &[TestResult]) -> BTreeMap<u32, BTreeSet<Cause>> {
    let cause_of = causes(dir, tests);
    let (mut causes, mut markers) = (HashMap::new(), BTreeMap::<u32, BTreeSet<Cause>>::new());
    for (marker, written) in records.lines().filter_map(|line| line.split_once(' ')) {
        let cause = causes.entry(written).or_insert_with(|| cause_of(written));
        marker.parse().into_iter().for_each(|marker| _ = markers.entry(marker).or_default().insert(cause.clone()));
    }
    markers
}

#[cfg(test)]
mod tests {
    use proofbox_judge::Outcome;

    use super::*;
    use crate::reported::result;

    #[test]
    fn each_collectors_name_leads_to_its_test() {
        for (runner, id, written) in [
            ("pytest", "a.py::test[x y]", "a.py::test[x y]"),
            ("jest", "a.test.js > cart > adds #2", "/sandbox/work/web/a.test.js cart adds"),
            ("cargo", "src/lib.rs::tests::adds", "tests::adds"),
            ("cargo", "src/lib.rs - total (doc test)", "doc test"),
            ("go", "example.test/till.TestAdds", "example.test/till_test.TestAdds.func1"),
        ] {
            let tests = [TestResult { runner: Some(runner.into()), ..result(id, Outcome::Passed) }];
            let read = markers(&format!("7 {written}\n7 main\nbroken\n"), "web", &tests);
            assert_eq!(read, [(7, [Cause::Tests(vec![id.into()]), Cause::Unknown].into())].into());
        }
    }

    #[test]
    fn nothing_counts_as_opened_unless_times_of_access_work() {
        let tracing = Tracing { watched: vec!["a".into(), "b".into()], has_markers: false };
        let opened = |before: &str| {
            let reports = [("opened-before", before), ("opened", "/sandbox/work/b\0")];
            tracing.read(&reports.map(|(name, text)| (name.into(), text.into())).into(), "", &[]).opened.len()
        };
        assert_eq!(["/sandbox/work/a\0", "", "/sandbox/work/a\0/sandbox/work/b\0"].map(opened), [1, 0, 0]);
    }

    #[test]
    fn the_shell_gets_each_path_as_it_is() {
        let watched = ["a b", "it's $(x)", "line\nbreak", "back\\n"].map(String::from).to_vec();
        let line = quote(&Tracing { watched: watched.clone(), has_markers: false }.arguments()).into_owned();
        let script = format!(r#"eval "$(printf '%s\n' {line})"; printf '%s\0' "$@""#);
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        assert_eq!(output, watched.iter().map(|path| format!("{WORK}/{path}\0")).collect::<String>().as_bytes());
    }
}
