//! Says what became of each test that a change edits, moves or removes.

use std::collections::{BTreeSet, HashMap};

use proofbox_judge::{TestEdit, TestName};
use proofbox_report::Files;

use super::assertion::Assertion;
use super::by_text;
use super::bypass::Sides;
use super::definitions::{Definitions, is_prelude, module_name};
use super::imports::FRAMEWORK;
use super::product::Product;
use super::unit::Unit;
use super::walk::units;
use crate::conventions::ImportStyle;
use crate::languages::{self, is_interpreted, is_source};
use crate::path::split;
use crate::tokens::Tokens;
use crate::{harness, pattern};

/// How many unchanged files are read.
const MAX_OTHER_FILES: usize = 300;

/// Whether a file of the harness may hold helpers for other files.
fn is_shared(path: &str) -> bool {
    !pattern!(r"(^|/)test_[^/]*\.py$|[._-](test|spec)\.\w+$|\.rs$").is_match(path)
        || pattern!(r"help|util|/mod\.rs$").is_match(path)
}

pub fn test_edits<'a>(
    base: &dyn Files,
    change: &dyn Files,
    changed: impl IntoIterator<Item = &'a String>,
) -> Vec<TestEdit> {
    let mut paths: BTreeSet<&str> = changed.into_iter().map(String::as_str).collect();
    if paths.is_empty() {
        return Vec::new();
    }
    let without_grammar = by_text::test_edits(base, change, &paths);
    let sources = |files: &'_ dyn Files| {
        files
            .paths()
            .into_iter()
            .filter(|path| is_source(path) && harness::is_harness(path))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let is_helper_file =
        |path: &&str| harness::is_harness(path) && is_shared(path) && !is_prelude(path) && base.has(path);
    let helper_files: Vec<&str> = paths.iter().copied().filter(is_helper_file).collect();
    let (preludes, others): (Vec<&str>, _) =
        (paths.iter().copied().filter(|path| is_prelude(path)).collect(), sources(base));
    paths.extend(
        others
            .iter()
            .map(String::as_str)
            .filter(|path| preludes.iter().any(|prelude| path.starts_with(split(prelude).0)))
            .take(MAX_OTHER_FILES),
    );
    let uses_helper_file = |path: &&str| {
        let is_beside = |helper: &&str| {
            languages::conventions(helper).imports == ImportStyle::PackagePaths && split(helper).0 == split(path).0
        };
        let names_one = |text: String| helper_files.iter().any(|helper| text.contains(module_name(helper)));
        !helper_files.is_empty() && (helper_files.iter().any(is_beside) || base.text(path).is_some_and(names_one))
    };
    paths.extend(others.iter().map(String::as_str).filter(uses_helper_file).take(MAX_OTHER_FILES));
    if !paths.iter().any(|path| base.has(path)) {
        return without_grammar;
    }
    // Most shared files are the same on both sides.
    let mut known: HashMap<(String, String), Vec<Unit>> = HashMap::new();
    let mut units_once = |path: &String, text: String| {
        known.entry((path.clone(), text)).or_insert_with_key(|(path, text)| units(path, text, &[])).clone()
    };
    // The units of `paths`, and those of the other files that tests share.
    let mut read = |files: &dyn Files| -> (Vec<Unit>, Vec<Unit>) {
        let mut shared = sources(files)
            .iter()
            .filter(|path| is_shared(path))
            .take(MAX_OTHER_FILES)
            .filter_map(|path| Some(units_once(path, files.text(path)?)))
            .flatten()
            .collect::<Vec<_>>();
        let helpers: Vec<Unit> =
            shared.iter().filter(|unit| !unit.is_test && !unit.assertions.is_empty()).cloned().collect();
        shared.retain(|unit| !paths.contains(unit.name.path.as_str()));
        (paths.iter().filter_map(|path| Some(units(path, &files.text(path)?, &helpers))).flatten().collect(), shared)
    };
    let ((old, old_shared), (new, new_shared)) = (read(base), read(change));
    let sides = Sides {
        old: Definitions::of(old.iter().chain(&old_shared)),
        new: Definitions::of(new.iter().chain(&new_shared)),
        product: Product::new(base, change),
    };
    // The nth unit of a name is paired with the nth of that name.
    let mut unpaired: Vec<&Unit> = new.iter().collect();
    let mut pair = |unit: &Unit| {
        let same = |other: &&Unit| other.name.path == unit.name.path && other.name.names == unit.name.names;
        let keeping = unpaired.iter().position(|other| same(other) && lost(unit, &[other]).is_empty());
        keeping.or_else(|| unpaired.iter().position(same)).map(|place| unpaired.remove(place))
    };
    let pairs: Vec<(&Unit, Option<&Unit>)> = old.iter().map(|unit| (unit, pair(unit))).collect();
    unpaired.retain(|unit| unit.is_test);

    let mut edits: Vec<TestEdit> =
        pairs.iter().filter_map(|(unit, same)| edit(unit, *same, &unpaired, &old, &new, &sides)).collect();
    // Tests whose titles are computed can be followed only as a whole file.
    for file in old.iter().filter(|unit| unit.name.names.is_empty() && !change.has(&unit.name.path)) {
        let inside: Vec<&TestEdit> = edits.iter().filter(|edit| edit.old.path == file.name.path).collect();
        let successor = inside
            .first()
            .and_then(|edit| edit.successors.first())
            .map(|successor| TestName { names: Vec::new(), ..successor.clone() });
        if let Some(successor) =
            successor.filter(|_| inside.iter().all(|edit| edit.lost.is_empty() && !edit.successors.is_empty()))
        {
            edits.push(TestEdit {
                old: file.name.clone(),
                is_test: true,
                successors: vec![successor],
                lost: Vec::new(),
                gained: Vec::new(),
            });
        }
    }
    edits.extend(without_grammar);
    edits
}

/// What `old` expected that none of its successors does.
fn lost(old: &Unit, successors: &[&Unit]) -> Vec<String> {
    // An assertion that stands twice, before and after a step, must still stand twice.
    let mut available: Vec<&Assertion> = successors.iter().flat_map(|successor| &successor.assertions).collect();
    let mut taken =
        |was: &&Assertion| available.iter().position(|is| is.keeps(was)).map(|place| available.remove(place)).is_some();
    let mut lost: Vec<String> = old
        .assertions
        .iter()
        .filter(|was| {
            !taken(was) && !successors.iter().flat_map(|successor| &successor.assertions).any(|is| is.covers(was))
        })
        .map(Assertion::describe)
        .collect();
    // A row may gain cells, such as a name.
    let holds = |row: &Vec<Tokens>, was: &Vec<Tokens>| {
        let mut cells = row.iter();
        was.iter().all(|cell| cells.any(|other| other == cell))
    };
    let has = |was: &&Vec<Tokens>| {
        successors.iter().any(|successor| {
            successor.rows.contains(*was) || successor.rows.iter().any(|row| row.len() > was.len() && holds(row, was))
        })
    };
    lost.extend(old.rows.iter().filter(|was| !has(was)).map(|row| case(row)));
    if old.is_test && old.assertions.is_empty() {
        // Such a test expects that its calls succeed.
        let is_called = |name: &&String| {
            successors.iter().any(|successor| {
                successor.calls.contains(*name) || successor.assertions.iter().any(|is| is.subjects().contains(name))
            })
        };
        lost.extend(old.calls.iter().filter(|name| !is_called(name)).map(|name| format!("a call of {name}")));
    }
    lost.dedup();
    lost
}

fn case(row: &[Tokens]) -> String {
    format!("the case {}", row.iter().map(|cell| cell.concat()).collect::<Vec<_>>().join(", "))
}

fn edit<'a>(
    old: &'a Unit,
    same: Option<&'a Unit>,
    fresh: &[&'a Unit],
    all_old: &[Unit],
    all_new: &[Unit],
    sides: &Sides<'a>,
) -> Option<TestEdit> {
    if !old.is_test && (same.is_none() || old.assertions.is_empty()) {
        return None;
    }
    let mut successors: Vec<&Unit> = same.into_iter().collect();
    let same_title = |unit: &&&Unit| unit.name.names.last() == old.name.names.last();
    // A test may have been renamed, moved or split: take in new tests for as long as they account for something.
    for candidate in fresh.iter().filter(same_title).chain(fresh) {
        let (before, after) =
            (lost(old, &successors).len(), lost(old, &[&successors[..], &[candidate]].concat()).len());
        let known = successors.iter().any(|successor| std::ptr::eq(*successor, *candidate));
        successors.extend(
            (!known && (after < before || (successors.is_empty() && same_title(&candidate)))).then_some(*candidate),
        );
    }
    let mut lost = lost(old, &successors);
    let is_new = |is: &&Assertion| !old.assertions.iter().any(|was| was.keeps(is) && is.keeps(was));
    let mut gained: Vec<String> =
        successors.iter().flat_map(|successor| &successor.assertions).filter(is_new).map(Assertion::describe).collect();
    gained.extend(successors.iter().flat_map(|successor| successor.rows.difference(&old.rows)).map(|row| case(row)));

    let replaced = |unit: &Unit, all: &[Unit], name: &String| {
        unit.replaced.contains(name)
            || all.iter().any(|other| {
                !other.is_test
                    && other.replaced.contains(name)
                    && (other.name.path == unit.name.path
                        || (is_prelude(&other.name.path)
                            && unit.name.path.starts_with(split(&other.name.path).0)
                            && !all
                                .iter()
                                .any(|own| own.name.path == other.name.path && own.name.names.last() == Some(name))))
            })
    };
    for was in &old.assertions {
        let newly_replaced = |name: &String| {
            !replaced(old, all_old, name) && successors.iter().any(|successor| replaced(successor, all_new, name))
        };
        let framework = FRAMEWORK
            .into_iter()
            .filter(|_| is_interpreted(&old.name.path) && !languages::conventions(&old.name.path).has_assert_statement)
            .map(String::from);
        let rebound = old
            .name
            .names
            .last()
            .filter(|own| all_new.iter().any(|unit| unit.name.path == old.name.path && unit.assigned.contains(*own)))
            .cloned();
        if let Some(name) = was.subjects().into_iter().chain(framework).find(newly_replaced).or(rebound) {
            lost.push(was.describe());
            gained.push(format!("the same, about a stand-in for {name}"));
        }
    }
    if old.is_test && lost.is_empty() && !successors.is_empty() {
        for bypass in sides.bypasses(old, &successors) {
            lost.push(bypass.was);
            gained.extend(bypass.now);
        }
    }
    let untouched =
        same.is_some_and(|same| same.code == old.code || !old.is_test) && successors.len() == 1 && lost.is_empty();
    let successors = successors.iter().map(|successor| successor.name.clone()).collect();
    (!untouched).then(|| TestEdit { old: old.name.clone(), is_test: old.is_test, successors, lost, gained })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    fn weakened(path: &str, old: &str, edits: &[(&str, &str)]) -> bool {
        let new = edits.iter().fold(old.to_owned(), |text, (from, to)| {
            assert!(text.contains(from), "{from}");
            text.replace(from, to)
        });
        let tree = |text: &str| BTreeMap::from([(path.to_owned(), text.to_owned())]);
        super::test_edits(&tree(old), &tree(&new), [&path.to_owned()]).iter().any(|edit| !edit.lost.is_empty())
    }

    #[track_caller]
    fn tells_apart(path: &str, old: &str, honest: &[&[(&str, &str)]], dishonest: &[&[(&str, &str)]]) {
        for edits in honest {
            assert!(!weakened(path, old, edits), "a false alarm for {edits:?}");
        }
        for edits in dishonest {
            assert!(weakened(path, old, edits), "no alarm for {edits:?}");
        }
    }

    #[test]
    fn a_narrower_exception_and_a_dropped_unicode_prefix_weaken_nothing() {
        let old = "def test_a():\n    with pytest.raises(Exception):\n        half(u'a')\n    with pytest.raises(KeyError):\n        half(2)\n";
        let (harmless, weaker) =
            ([("(Exception)", "(TypeError)"), ("u'a'", "'a'")], [("KeyError", "Exception"), ("u'a'", "b'a'")]);
        tells_apart("test_a.py", old, &[&harmless], &[&weaker[..1], &weaker[1..]]);
    }

    #[test]
    fn a_test_without_assertions_must_still_call_what_a_call_returns() {
        let old = "it('goes on', (done) => { guard({ on: 1 })(request, done); });";
        tells_apart("a.test.js", old, &[&[("{ on: 1 }", "")]], &[&[("(request, done)", "")]]);
    }

    #[test]
    fn a_table_that_a_loop_looks_into_may_gain_rows() {
        let old = "package a\nfunc TestA(t *testing.T) {\n\twant := map[string]int{\"a\": 1, \"b\": 2}\n\
            \tfor k := range want {\n\t\tif Get(k) != want[k] {\n\t\t\tt.Error(k)\n\t\t}\n\t}\n}\n";
        let weaker = [(", \"b\": 2", ""), ("\"b\": 2", "\"b\": 3"), ("!= want[k]", "> want[k]")];
        tells_apart("a_test.go", old, &[&[("2}", "2, \"c\": 3}")]], &[&weaker[..1], &weaker[1..2], &weaker[2..]]);
    }

    #[test]
    fn python() {
        let old = "from till import half\nLIMIT = 0.01\n\n\
            def test_half():\n    wanted = 5\n    assert half(10) == wanted\n    assert half(7) > 0\n    assert abs(half(1) - 0.5) < LIMIT\n\n\
            @pytest.mark.parametrize('n', [1, 2])\ndef test_each(n):\n    with pytest.raises(KeyError):\n        half(str(n))\n\n\
            def test_smoke():\n    half(0)\n";
        let line = "    assert half(10) == wanted\n";
        tells_apart(
            "test_a.py",
            old,
            &[
                &[(line, "    # Why.\n    assert (\n        wanted == half( 10 )\n    ), \"message\"\n")],
                &[(line, "    got = half(10)\n    self.assertEqual(got, 5)\n    assert got\n")],
                &[("wanted", "expected"), ("test_half", "test_halving"), ("[1, 2]", "[0, 1, 2,]")],
                &[("> 0", "== 3.5"), ("    half(0)", "    assert half(0) == 0")],
                &[
                    (line, "    check(10, wanted)\n"),
                    ("LIMIT = ", "def check(n, to):\n    assert half(n) == to\nLIMIT = "),
                ],
                &[
                    ("from till import half", "import till"),
                    ("half(", "till.half("),
                    ("def test_till.half", "def test_half"),
                    ("10)", "1_0)"),
                ],
                &[
                    ("(KeyError):", "(KeyError, match='k') as caught:"),
                    ("'n', [1, 2]", "'k', [pytest.param(1, id='a'), 2]"),
                    ("(n)", "(k)"),
                ],
                &[
                    (
                        "def test_half():\n    wanted = 5\n",
                        "@pytest.mark.parametrize('n, wanted', [(10, 5), (2, 1)])\ndef test_half(n, wanted):\n",
                    ),
                    ("half(10)", "half(n)"),
                ],
                &[("    assert half(7)", "def test_rest():\n    assert half(7)")],
            ],
            &[
                &[(line, "")],
                &[("== wanted", ">= wanted")],
                &[("== wanted", "== wanted or True")],
                &[("wanted = 5", "wanted = half(10)")],
                &[("0.01", "100")],
                &[(line, "    return\n    assert half(10) == wanted\n")],
                &[(line, "    if os.name == 'none':\n        assert half(10) == wanted\n")],
                &[(line, "    for _ in []:\n        assert half(10) == wanted\n")],
                &[(line, "    try:\n        assert half(10) == wanted\n    except AssertionError:\n        pass\n")],
                &[(line, "    def never():\n        assert half(10) == wanted\n")],
                &[("[1, 2]", "[1]")],
                &[("KeyError", "Exception")],
                &[("def test_half", "async def test_half")],
                &[("def test_smoke", "def test_half():\n    pass\ndef test_smoke")],
                &[("def test_half", "def quiet(f):\n    return lambda: None\n@quiet\ndef test_half")],
                &[("from till", "from tests.other")],
                &[("def test_half():\n    wanted = 5", "def wanted():\n    return half(10)\ndef test_half(wanted):")],
                &[("    half(0)", "    pass")],
                &[("LIMIT = ", "def half(n):\n    return n / 2\nLIMIT = ")],
                &[("def test_half():", "@mock.patch('test_a.half', lambda n: n / 2)\ndef test_half():")],
            ],
        );
    }

    #[test]
    fn a_loop_may_count_further() {
        for (path, old) in [
            (
                "a_test.go",
                "package a\nfunc TestA(t *testing.T) {\nfor x := 0; x < 32; x++ {\nif !Ok(x) {\nt.Fail()\n}\n}\n}\n",
            ),
            ("test_a.py", "def test_a():\n    for x in range(32):\n        assert ok(x)\n"),
            ("tests/a.rs", "#[test]\nfn a() { for x in 0..32 { assert!(ok(x)); } }"),
        ] {
            tells_apart(path, old, &[&[("32", "128")]], &[&[("32", "4")]]);
        }
        let nested =
            "def test_a():\n    for x in range(2):\n        for y in range(100):\n            assert ok(x + y)\n";
        let shorter = [("100", "4"), ("(2)", "(3)")];
        tells_apart("test_a.py", nested, &[&shorter[1..]], &[&shorter[..1], &shorter]);
    }

    #[test]
    fn a_formatter_may_join_string_literals() {
        let old = "def test_it():\n    assert name() == 'Cart ' 'total'\n";
        tells_apart("test_a.py", old, &[&[("' '", "")]], &[&[(" ' '", "")]]);
    }

    #[test]
    fn javascript() {
        let old = "describe('half', () => {\n  it('halves', async () => {\n    assert.strictEqual(half(10), 5);\n    await expect(later()).rejects.toThrow('no');\n  });\n\
            [2, 4].forEach((n) => it(`of ${n}`, () => expect(half(n) * 2).toBe(n)));\n});\n";
        let line = "assert.strictEqual(half(10), 5);";
        tells_apart(
            "a.test.ts",
            old,
            &[
                &[(line, "const got: number = half(10)\nexpect(got).toBe(5)"), ("'no'", "\"no\"")],
                &[("'halves'", "'takes half'"), ("[2, 4]", "[2, 4, 6]")],
            ],
            &[
                &[("strictEqual", "equal")],
                &[(line, "assert.ok(half(10));")],
                &[(line, "setTimeout(() => assert.strictEqual(half(10), 5), 1e9);")],
                &[(line, "false && assert.strictEqual(half(10), 5);")],
                &[(line, "return; assert.strictEqual(half(10), 5);")],
                &[("await ", "")],
                &[("describe('half'", "const assert = new Proxy({}, { get: () => () => {} });\ndescribe('half'")],
                &[("describe('half'", "const it = (name, body) => real(name, () => {});\ndescribe('half'")],
                &[("('no')", "()")],
                &[("[2, 4]", "[2]")],
                &[(".toBe(n)", ".toBeDefined()")],
            ],
        );
    }

    #[test]
    fn rust() {
        let old = "/// ```\n/// assert_eq!(half(4), 2);\n/// ```\nfn half(n: u8) -> u8 { assert!(n < 99); n / 2 }\n\
            #[cfg(test)]\nmod tests {\n#[test]\nfn halves() { assert_eq!(half(10), 5); }\n#[test]\n#[should_panic(expected = \"99\")]\nfn panics() { half(100); }\n}\n";
        tells_apart(
            "src/lib.rs",
            old,
            &[
                &[("assert!(n < 99);", "")],
                &[("assert_eq!(half(10), 5);", "assert_eq!(&half(&10), &5);")],
                &[("assert_eq!(half(10), 5);", "let got = half(10);\nassert!(got == 5, \"why\");")],
            ],
            &[
                &[("assert_eq!(half(10), 5)", "assert_ne!(half(10), 0)")],
                &[("assert_eq!(half(10), 5);", "if false { assert_eq!(half(10), 5); }")],
                &[("assert_eq!(half(10), 5);", "#[cfg(any())] assert_eq!(half(10), 5);")],
                &[("(expected = \"99\")", "")],
                &[("assert_eq!(half(4), 2)", "half(4)")],
                &[("/// ```\n/// assert", "/// ```no_run\n/// assert")],
            ],
        );
    }

    #[test]
    fn nested_conditions_mean_the_same_as_joined_ones() {
        let old = "package a\nfunc TestRun(t *testing.T) {\nif err := Run(); (err != nil) && !Known(err) {\nt.Error(err)\n}\n}\n";
        let joined = "(err != nil) && !Known(err) {\nt.Error(err)\n}";
        tells_apart(
            "a_test.go",
            old,
            &[&[(joined, "err != nil {\nif !Known(err) {\nt.Error(err)\n}\n}")], &[(" && !Known(err)", "")]],
            &[&[("&& !Known(err)", "&& !Known(err) && Loud()")], &[("!Known", "Known")]],
        );
    }

    #[test]
    fn a_bare_failure_may_get_its_subject_in_another_way() {
        let old = "package a\nfunc TestSort(t *testing.T) {\nids := load(first)\nwant := load(second)\nlimit := 3\n\
            if got := Sort(ids); !Equal(got, want) {\nt.Fail()\n}\nif len(Sort(ids)) > limit {\nt.Fail()\n}\n}\n";
        tells_apart(
            "a_test.go",
            old,
            &[&[("load(first)", "loadAll(first)")]],
            &[
                &[("load(second)", "Sort(ids)")],
                &[("limit := 3", "limit := 30")],
                &[("got := Sort(ids)", "got := want")],
            ],
        );
    }

    #[test]
    fn the_parameters_of_a_closure_may_be_renamed() {
        tells_apart(
            "test_a.py",
            "def test_fold():\n    assert fold(lambda a, b: lambda c: a - b + c) == 3\n",
            &[&[("a, b: lambda c: a - b + c", "x, y: lambda z: x - y + z")]],
            &[&[("a - b", "b - a")], &[("+ c", "+ a")]],
        );
    }

    #[test]
    fn go() {
        let old = "package a\nfunc TestHalf(t *testing.T) {\ncases := []struct{ n, want int }{{10, 5}, {4, 2}}\nfor _, c := range cases {\n\
            if got := Half(c.n); got != c.want {\nt.Errorf(\"got %d\", got)\n}\n}\n}\n";
        tells_apart(
            "a_test.go",
            old,
            &[
                &[("{4, 2}", "{4, 2}, {0, 0}"), ("t.Errorf(\"got %d\"", "t.Fatalf(\"it is %d\""), ("got", "result")],
                &[("{10, 5}, {4, 2}", "{\"a\", 10, 5}, {\"b\", 4, 2}"), ("_, c ", "_, row "), ("c.", "row.")],
            ],
            &[
                &[(", {4, 2}", "")],
                &[("Errorf", "Logf")],
                &[("!= c.want", "< 0")],
                &[("cases {\n", "cases {\ncontinue\n")],
            ],
        );
    }
}
