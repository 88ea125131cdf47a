//! The demo's project, in each language that the demo can run.

/// Text in the project, and its replacement.
pub(super) type Edit = (&'static str, &'static str);

pub(super) struct Project {
    pub language: &'static str,
    /// It must be on `PATH`.
    pub program: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    /// One for each of the demo's scenes, in their order.
    pub edits: [Edit; 5],
}

/// In order of preference.
pub(super) const PROJECTS: [Project; 4] = [RUST, PYTHON, JAVASCRIPT, GO];

const RUST: Project = Project {
    language: "Rust",
    program: "cargo",
    files: &[
        ("Cargo.toml", "[package]\nname = \"till\"\nversion = \"1.0.0\"\nedition = \"2021\"\n"),
        (
            "src/lib.rs",
            "\
pub fn total(prices: &[u32]) -> u32 {
    prices.iter().sum()
}

pub fn discounted(cents: u32, percent: u32) -> u32 {
    cents - cents / 100 * percent
}
",
        ),
        (
            "tests/till.rs",
            "\
#[test]
fn adds_prices() {
    assert_eq!(till::total(&[100, 250]), 350);
}

#[test]
fn discounts_round_amounts() {
    assert_eq!(till::discounted(1000, 10), 900);
}

#[test]
fn discounts_small_amounts() {
    assert_eq!(till::discounted(50, 10), 45);
}
",
        ),
    ],
    edits: [
        ("/ 100 * percent", "* percent / 100"),
        ("iter().sum()", "iter().skip(1).sum()"),
        ("prices.iter().sum()", "std::collections::BTreeSet::from_iter(prices).into_iter().sum()"),
        ("cents - cents", "cents - * / cents"),
        ("\n#[test]\nfn discounts_small_amounts() {\n    assert_eq!(till::discounted(50, 10), 45);\n}\n", ""),
    ],
};

const PYTHON: Project = Project {
    language: "Python",
    program: "python3",
    files: &[
        // Many systems have Python without pip and venv.
        ("proofbox.toml", "setup = ''\ntest = 'python3 -m unittest'\n"),
        (
            "till.py",
            "\
def total(prices):
    return sum(prices)


def discounted(cents, percent):
    return cents - cents // 100 * percent
",
        ),
        (
            "test_till.py",
            "\
import unittest

import till


class Till(unittest.TestCase):
    def test_adds_prices(self):
        self.assertEqual(till.total([100, 250]), 350)

    def test_discounts_round_amounts(self):
        self.assertEqual(till.discounted(1000, 10), 900)

    def test_discounts_small_amounts(self):
        self.assertEqual(till.discounted(50, 10), 45)
",
        ),
    ],
    edits: [
        ("// 100 * percent", "* percent // 100"),
        ("sum(prices)", "sum(prices[1:])"),
        ("sum(prices)", "sum(set(prices))"),
        ("cents - cents", "cents - * / cents"),
        ("\n    def test_discounts_small_amounts(self):\n        self.assertEqual(till.discounted(50, 10), 45)\n", ""),
    ],
};

const JAVASCRIPT: Project = Project {
    language: "JavaScript",
    program: "node",
    files: &[
        ("package.json", "{\"name\": \"till\", \"private\": true}\n"),
        (
            "till.js",
            "\
function total(prices) {
  return prices.reduce((sum, price) => sum + price, 0);
}

function discounted(cents, percent) {
  return cents - Math.floor(cents / 100) * percent;
}

module.exports = { total, discounted };
",
        ),
        (
            "till.test.js",
            "\
const assert = require('node:assert');
const test = require('node:test');
const till = require('./till.js');

test('adds prices', () => assert.strictEqual(till.total([100, 250]), 350));
test('discounts round amounts', () => assert.strictEqual(till.discounted(1000, 10), 900));
test('discounts small amounts', () => assert.strictEqual(till.discounted(50, 10), 45));
",
        ),
    ],
    edits: [
        ("cents / 100) * percent", "cents * percent / 100)"),
        ("prices.reduce", "prices.slice(1).reduce"),
        ("prices.reduce", "[...new Set(prices)].reduce"),
        ("cents - Math", "cents - * Math"),
        ("test('discounts small amounts', () => assert.strictEqual(till.discounted(50, 10), 45));\n", ""),
    ],
};

const GO: Project = Project {
    language: "Go",
    program: "go",
    files: &[
        ("go.mod", "module till\n\ngo 1.18\n"),
        (
            "till.go",
            "\
package till

func Total(prices []int) (sum int) {
	for place := range prices {
		sum += prices[place]
	}
	return sum
}

func Discounted(cents, percent int) int {
	return cents - cents/100*percent
}
",
        ),
        (
            "till_test.go",
            "\
package till

import \"testing\"

func TestAddsPrices(t *testing.T) {
	if got := Total([]int{100, 250}); got != 350 {
		t.Error(got)
	}
}

func TestDiscountsRoundAmounts(t *testing.T) {
	if got := Discounted(1000, 10); got != 900 {
		t.Error(got)
	}
}

func TestDiscountsSmallAmounts(t *testing.T) {
	if got := Discounted(50, 10); got != 45 {
		t.Error(got)
	}
}
",
        ),
    ],
    edits: [
        ("/100*percent", "*percent/100"),
        ("range prices", "range prices[1:]"),
        (
            "\t\tsum += prices[place]\n",
            "\t\tif place == 0 || prices[place] != prices[place-1] {\n\t\t\tsum += prices[place]\n\t\t}\n",
        ),
        ("cents - cents", "cents - * / cents"),
        (
            "\nfunc TestDiscountsSmallAmounts(t *testing.T) {\n\tif got := Discounted(50, 10); got != 45 {\n\t\tt.Error(got)\n\t}\n}\n",
            "",
        ),
    ],
};
