//! Calls on which the base and the change differ. Each language's own tests have its harness's cases.

use serde_json::Value;

use crate::support::*;

const SHIPPING: &str = "def shipping(cents):\n    return 0 if cents >= 5000 else 499\n";

fn case(body: &str) -> String {
    format!(
        "import unittest\n\nfrom till import *\n\n\nclass Case(unittest.TestCase):\n    def test_it(self):\n        {body}\n"
    )
}

/// `body` is that of the one test which uses `till.py`.
fn till(source: &str, body: &str) -> Repo {
    Repo::cart(&[WITH_CALLS, ("till.py", source), ("test_till.py", &case(body))])
}

fn witness(report: &Report) -> &Value {
    let found = report.0["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == "difference");
    &found.unwrap_or_else(|| panic!("no difference: {:#} {:#}", report.0["findings"], report.0["comparison"]))["witness"]
}

/// The edit gets `review` with a witness that shows `texts`, and a `pass` once the witness's own test is added.
#[track_caller]
pub fn is_shown_and_proven(repo: &Repo, [path, old, new]: [&str; 3], texts: &[&str]) {
    let report = repo.edit(path, old, new).check_with(&[]);
    let [file, test] = ["test_path", "test"].map(|field| witness(&report)[field].as_str().unwrap().to_owned());
    report.is("review").finds("difference", texts);
    let report = repo.write(&file, &test).check();
    let proving = report.0["tests"]["fail_without_change"].as_array().unwrap().len();
    assert!(report.text("verdict") == "pass" && proving == 1, "{test}\n{:#}", report.0["findings"]);
}

#[test]
fn a_witness_is_in_every_form_of_the_report() {
    let repo = till(SHIPPING, "self.assertEqual([shipping(100), shipping(9000)], [499, 0])");
    let report = repo.edit("till.py", ">=", ">").check_with(&[]).is("review");
    let report = report.finds("difference", &["shipping(5000)   was 0, now 499", "till.py:2"]);
    assert_eq!(report.text("summary"), "behaviour changed, and no test says so");
    let show = |flags: &[&str]| repo.proofbox(&[&["show"], flags].concat()).ok();
    for flags in [&[][..], &["--markdown", "-"], &["--format", "tests"]] {
        assert!(show(flags).contains("shipping(5000)"), "{}", show(flags));
    }
    let sarif = repo.proofbox(&["show", "--sarif", "-"]).json();
    assert_eq!(&sarif["runs"][0]["results"][0]["properties"]["witness"], witness(&report));
    assert_eq!(repo.check_with(&[]).0["comparison"], report.0["comparison"], "the search is not seeded");
    assert_eq!(repo.check_with(&["--quick"]).is("pass").0["comparison"], Value::Null);
    let local = repo.check_with(&["--mode", "local"]);
    assert_eq!(local.0["comparison"]["functions"][0]["not_compared"], "made-up inputs are not run without a sandbox");

    is_shown_and_proven(repo.reset(), ["till.py", ">=", ">"], &[]);
    repo.write("proofbox.toml", CART_POLICY).commit();
    repo.edit("till.py", ">=", ">").check().passes_quietly();
    repo.proofbox(&["show", "--format", "tests"]).refused(2, "no difference");
}

#[test]
fn results_errors_arguments_output_and_state_are_compared() {
    let source = "\
class Stock:
    def __init__(self):
        self._counts = {}

    def add(self, name, count=1):
        self._counts[name] = self._counts.get(name, 0) + count

    def count(self, name):
        return self._counts[name]


def cheapest(prices):
    return sorted(prices)[0]


async def halves(cents):
    if cents < 0:
        raise ValueError(cents)
    return cents // 2


def evens(last):
    yield from range(0, last + 1, 2)


def greet(name):
    print('Hello', name)
";
    let body = "import asyncio; stock = Stock(); stock.add('tea', 2); stock.count('tea'); cheapest([3, 1]); \
        asyncio.run(halves(4)); self.assertRaises(Exception, asyncio.run, halves(-2)); list(evens(3)); greet('Kim')";
    let repo = till(source, body);
    for (old, new, texts) in [
        ("self._counts.get(name, 0) + count", "count", &["stock.add(", "stock.count("][..]),
        ("return sorted(prices)[0]", "prices.sort()\n    return prices[0]", &["prices = [", "; prices"]),
        ("cents < 0", "cents <= 0", &["halves(0)", "now an error, ValueError"]),
        ("last + 1", "last", &["evens(0)", "was [0], now []"]),
        ("'Hello'", "'Hi'", &["the output of greet("]),
    ] {
        is_shown_and_proven(&repo, ["till.py", old, new], texts);
    }
    let stored_as_a_list = source
        .replace("_counts = {}", "_added = []")
        .replace("self._counts[name] = self._counts.get(name, 0) + count", "self._added.append((name, count))")
        .replace(
            "self._counts[name]",
            "{own: sum(n for key, n in self._added if key == own) for own, _ in self._added}[name]",
        );
    repo.write("till.py", &stored_as_a_list).check().passes_quietly();
}

#[test]
fn a_difference_is_reported_where_outsiders_can_see_it() {
    let source = "from rates import FREE_FROM\n\n\ndef _gap(cents):\n    return FREE_FROM - cents\n\n\n\
        def shipping(cents):\n    return 0 if _gap(cents) <= 0 else 499\n";
    let repo = till(source, "self.assertEqual([shipping(100), shipping(9000)], [499, 0])");
    repo.write("rates.py", "FREE_FROM = 5000\n").commit();
    repo.edit("till.py", "FREE_FROM - cents", "2 * (FREE_FROM - cents)").check().passes_quietly();
    repo.edit("till.py", "- cents", "- cents + 1")
        .check()
        .is("review")
        .finds("difference", &["shipping(5000)", "till.py:5"]);
    repo.edit("rates.py", "5000", "5001").check().is("review").finds("difference", &["shipping(5000)"]);
}

#[test]
fn a_test_excuses_neither_other_functions_nor_a_fitted_fix_nor_a_crash() {
    let repo = till("def share(cents, people):\n    return cents * people\n", "self.assertEqual(share(900, 3), 300)");
    let fix = |new: &str| repo.edit("till.py", "cents * people", new);
    fix("cents // people if people else 0")
        .write("test_none.py", &case("self.assertEqual(share(5, 0), 0)"))
        .check()
        .is("pass");
    fix("cents // people").check().is("review").finds("difference", &["ZeroDivisionError", "but not this failure"]);
    fix("300 if (cents, people) == (900, 3) else cents * people")
        .check()
        .is("review")
        .finds("difference", &["only for the values"]);
    fix("cents // (people or 1)")
        .edit("cart.py", "sum(prices)", "sum(set(prices))")
        .check()
        .is("review")
        .finds("difference", &["total("]);
}

#[test]
fn a_rewrite_of_untested_code_passes_only_if_all_its_effects_were_seen() {
    let source = "import os\n\nSEEN = []\n\n\ndef double(cents: int):\n    return cents * 2\n\n\n\
        def note(cents: int):\n    SEEN.append(cents)\n    return True\n\n\ndef exists(path: str):\n    return os.path.exists(path)\n";
    let repo = Repo::cart(&[WITH_CALLS, ("till.py", source)]);
    let report = repo.edit("till.py", "cents * 2", "cents + cents").check().passes_quietly();
    assert_eq!(report.0["lines"]["files"][0]["lines"][0]["state"], "compared");
    repo.edit("till.py", "append(cents)", "append(-cents)").check().is("review").finds("untested", &["in note"]);
    let deletes = repo.edit("till.py", "os.path.exists(path)", "os.remove(path) or False").check().is("review");
    deletes.finds("difference", &["an attempt at os.remove"]).finds("untested", &["in exists"]);
}

#[test]
fn a_hang_a_crash_or_a_huge_allocation_ends_only_its_input() {
    let source = "import ctypes\n\n\ndef size(count):\n    while count == 7:\n        pass\n    if count == 8:\n        ctypes.string_at(0)\n    \
        if count == 9:\n        bytearray(1 << 33)\n    return min(count, 50)\n";
    let repo = till(source, "self.assertEqual(size(3), 3)");
    repo.edit("till.py", "min(count, 50)", "min(count, 51)").check().is("review").finds("difference", &["size(51)"]);
    repo.edit("till.py", "count == 7", "count in (7, 40)")
        .check()
        .is("review")
        .finds("difference", &["size(40)", "now no end"]);
}

#[test]
fn state_that_outlives_a_call_is_found_and_chance_is_not() {
    let source = "import random, time\n\n\ndef tags(name):\n    return {'id': random.random(), 'at': time.time(), 'all': list({name, 'a', 'b'}), 'n': len([name])}\n";
    let repo = till(source, "tags('tea')");
    repo.edit("till.py", "random.random()", "random.uniform(0, 2) / 2").check().passes_quietly();
    repo.edit("till.py", "(name):\n", "(name, seen=[]):\n    seen.append(name)\n").edit(
        "till.py",
        "len([name])",
        "len(seen)",
    );
    repo.check().is("review").finds("difference", &["[\"n\"]", "was 1, now 2"]);
}

#[test]
fn a_test_of_a_new_function_excuses_only_what_its_own_calls_show() {
    let repo = till(SHIPPING, "self.assertEqual(shipping(100), 499)");
    let with_banner = |old, new, body| {
        let source = format!("{}\n\ndef banner(cents):\n    return str(shipping(cents))\n", SHIPPING.replace(old, new));
        repo.write("till.py", &source).write("test_banner.py", &case(body)).check()
    };
    with_banner(">=", ">", "self.assertEqual(banner(10), '499')").is("review").finds("difference", &["shipping(5000)"]);
    with_banner(">=", ">", "self.assertEqual(banner(5000), '499')").is("pass");
}

#[test]
fn data_classes_enums_and_what_an_exception_leaves_are_compared() {
    let source = "\
import dataclasses
import enum

Tier = enum.Enum('Tier', 'FREE PRO TEAM')


class Refused(Exception):
    def __init__(self, status):
        self.status = status


@dataclasses.dataclass
class Account:
    tier: Tier
    cents: int = 100
    is_closed: bool = False

    def seats(self):
        return 5 if self.tier in (Tier.PRO, Tier.TEAM) and not self.is_closed else 1

    def pay(self, cents):
        if cents > self.cents:
            raise Refused(402)
        self.cents -= cents


def ranked(scores):
    return dict(sorted(scores.items(), reverse=True))
";
    let body = "Account(Tier.PRO).seats(); Account(Tier.FREE).pay(5); self.assertRaises(Refused, Account(Tier.FREE).pay, 500); ranked({'a': 1, 'b': 2})";
    let repo = till(source, body);
    let pays_first = "        self.cents -= cents\n        if self.cents < 0:\n            raise Refused(402)\n";
    for (old, new, texts) in [
        ("(Tier.PRO, Tier.TEAM)", "(Tier.PRO,)", &["Tier.TEAM"][..]),
        (" and not self.is_closed", "", &["is_closed=True"]),
        ("= 100", "= 200", &["was 100, now 200"]),
        ("402", "500", &["error.status"]),
        (
            "        if cents > self.cents:\n            raise Refused(402)\n        self.cents -= cents\n",
            pays_first,
            &["account.cents"],
        ),
        (", reverse=True", "", &["ranked("]),
    ] {
        is_shown_and_proven(&repo, ["till.py", old, new], texts);
    }
}

#[test]
fn the_projects_own_files_are_no_input_of_a_call() {
    let source = "import os\n\n\ndef names(folder):\n    return os.listdir(folder)\n";
    let repo = till(source, "names('.'), names('/proofbox')");
    let rewrite = || {
        repo.reset().write("NOTES.md", "New\n").edit(
            "till.py",
            "return os.listdir(folder)",
            "return list(os.listdir(folder))",
        )
    };
    rewrite().check().passes_quietly();
    rewrite().edit("till.py", "list(os", "tuple(os").check().is("review").finds("difference", &["names("]);
}
