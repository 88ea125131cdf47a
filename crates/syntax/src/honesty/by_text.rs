//! Compares the assertions of languages that have no grammar, file by file and by their text alone.

use std::collections::BTreeSet;

use proofbox_judge::{TestEdit, TestName};
use proofbox_report::Files;

use crate::languages::LANGUAGES;

fn assertions(files: &dyn Files, path: &str) -> Vec<(u32, String)> {
    let language = LANGUAGES.iter().find(|language| language.owns(path) && language.grammar(path).is_none());
    language.and_then(|language| Some(language.assertion_texts(&files.text(path)?))).unwrap_or_default()
}

/// One edit for each file that loses an assertion. An assertion may move to another of the `changed` files.
pub(super) fn test_edits(base: &dyn Files, change: &dyn Files, changed: &BTreeSet<&str>) -> Vec<TestEdit> {
    let of_path = |path: &&'_ str| {
        assertions(change, path).into_iter().map(|(_, text)| ((*path).to_owned(), text)).collect::<Vec<_>>()
    };
    let mut unmatched: Vec<(String, String)> = changed.iter().flat_map(of_path).collect();
    let mut losses = Vec::new();
    for path in changed {
        let mut lost = assertions(base, path);
        lost.retain(|(_, was)| unmatched.iter().position(|(_, is)| is == was).map(|at| unmatched.remove(at)).is_none());
        losses.push((*path, lost));
    }
    let edit = |(path, lost): (&str, Vec<(u32, String)>)| {
        let old = TestName { path: path.to_owned(), names: Vec::new(), line: lost.first()?.0 };
        Some(TestEdit {
            successors: change.has(path).then(|| old.clone()).into_iter().collect(),
            old,
            is_test: false,
            lost: lost.into_iter().map(|(_, text)| text).collect(),
            gained: unmatched.iter().filter(|(within, _)| within == path).map(|(_, text)| text.clone()).collect(),
        })
    };
    losses.into_iter().filter_map(edit).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    #[test]
    fn an_assertion_may_move_but_not_change() {
        let old = "assert(add(2, 3) == 5); EXPECT_EQ(name(), \"a) b\");";
        let lost = |path: &str, new: &str| {
            let tree = |path: &str, text: &str| BTreeMap::from([(path.to_owned(), text.to_owned())]);
            let edits = super::test_edits(&tree("tests/a.c", old), &tree(path, new), &["tests/a.c", path].into());
            edits.into_iter().flat_map(|edit| edit.lost).collect::<Vec<_>>()
        };
        assert!(lost("tests/b.cpp", &format!("assert(1); {}", old.replace(", 3", ", /* three */\n3"))).is_empty());
        assert_eq!(lost("tests/a.c", &old.replace("== 5", "> 0")), ["assert(add(2,3)==5)"]);
        assert_eq!(lost("tests/a.c", &old.replace("EXPECT", "// EXPECT")), ["EXPECT_EQ(name(),\"a) b\")"]);
    }

    #[test]
    fn an_assertion_includes_what_is_chained_to_it() {
        let texts = |path: &str, text: &str| {
            let found = super::assertions(&BTreeMap::from([(path.to_owned(), text.to_owned())]), path);
            found.into_iter().map(|(_, text)| text).collect::<Vec<_>>()
        };
        assert_eq!(texts("A.java", "assertThat(a)\n  .isEqualTo(2); run();"), ["assertThat(a).isEqualTo(2)"]);
        assert_eq!(texts("A.php", "# $this->assertTrue(1);\n$this->assertSame('a)', $b);"), ["assertSame('a)',$b)"]);
        let ruby = "# assert a\nexpect(a) # why\n  .to eq(\n2)\nrun\nassert_equal 'a b',\n  c\n";
        assert_eq!(texts("a.rb", ruby), ["expect(a).to eq(2)", "assert_equal 'a b',c"]);
    }
}
