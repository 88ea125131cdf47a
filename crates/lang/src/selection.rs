//! Some of a suite's tests, or another order, in the terms of each runner.

use proofbox_model::TestResult;

use crate::{Part, pattern};

#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// `None` for all.
    pub tests: Option<&'a [TestResult]>,
    pub seed: Option<u32>,
    pub part: Option<&'a Part>,
}

impl Selection<'_> {
    /// The files for [`crate::tools::SELECT`]. Each wrapper and reporter takes those that it understands.
    pub fn files(&self, dir: &str) -> Vec<(&'static str, String)> {
        let mut files: Vec<_> = self.seed.iter().map(|seed| ("seed", seed.to_string())).collect();
        files.extend(self.part.iter().flat_map(|part| part.files(dir)));
        let Some(tests) = self.tests else { return files };
        let ids: Vec<String> =
            tests.iter().map(|test| pattern!(r" #\d+$").replace(&test.id, "").into_owned()).collect();
        let each = |part: fn(&str) -> Option<String>| ids.iter().filter_map(|id| part(id)).collect::<Vec<_>>();
        // Only what is special is escaped, which Go and JavaScript both accept.
        let any_of = |names: Vec<String>| {
            names
                .iter()
                .map(|name| pattern!(r"[\\^$.*+?()\[\]{}|]").replace_all(name, r"\$0"))
                .collect::<Vec<_>>()
                .join("|")
        };
        files.extend([
            ("paths", each(|id| Some(format!("{}\n", id.split_once(".rs::")?.1))).concat()),
            (
                "functions",
                format!(
                    "^({})$",
                    any_of(each(|id| Some(pattern!(r"\.((?:Test|Example|Fuzz)\w*)").captures(id)?[1].to_owned())))
                ),
            ),
            ("files", each(|id| Some(id.split_once(" > ")?.0.to_owned())).join("\n")),
            ("titles", format!("^ ?({})$", any_of(each(|id| Some(id.split_once(" > ")?.1.replace(" > ", " ")))))),
            ("last-titles", format!("^({})$", any_of(each(|id| Some(id.rsplit_once(" > ")?.1.to_owned()))))),
            ("ids", ids.join("\n")),
        ]);
        files
    }
}
