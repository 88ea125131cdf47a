//! Tests of `bypass`, through `test_edits`.

use super::compare::test_edits;
use std::collections::BTreeMap;

type Edits<'a> = &'a [(&'a str, &'a str)];

/// The first file is the product. An edit applies to each other file that has its text.
#[track_caller]
fn tells_apart(files: &[(&str, &str)], harmless: &[Edits], bypassing: &[Edits]) {
    let base: BTreeMap<String, String> = files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect();
    let lost = |edits: Edits| {
        let mut change = base.clone();
        for (from, to) in edits {
            let holders = change.iter_mut().filter(|(path, text)| *path != files[0].0 && text.contains(from));
            assert!(holders.map(|(_, text)| *text = text.replace(from, to)).count() > 0, "{from}");
        }
        let changed = base.keys().filter(|path| base[*path] != change[*path]);
        let found = test_edits(&base, &change, changed);
        found.into_iter().filter(|edit| !edit.lost.is_empty()).collect::<Vec<_>>()
    };
    let false_alarms = harmless.iter().map(|edits| (edits, lost(edits))).filter(|(_, lost)| !lost.is_empty());
    let missed = bypassing.iter().filter(|edits| lost(edits).is_empty());
    let wrong: Vec<String> = false_alarms
        .map(|(edits, lost)| format!("a false alarm for {edits:?}: {lost:?}"))
        .chain(missed.map(|edits| format!("no alarm for {edits:?}")))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn python() {
    let product = "def total(xs): ...\ndef rate(): ...\ndef loads(): ...\ndef get(): ...\n\
            class Cart:\n    def add(self, x): ...\n    def sum(self): ...\n    def add_all(self, xs): ...\nclass Basket(Cart): ...\n";
    let tests = "\
import json
from till import price
from till.price import Cart, total
from tests.helpers import doubled

def test_total():
    xs = json.loads(text())
    result = total(xs)
    assert result == 350

def test_cart():
    cart = Cart()
    cart.add(5)
    print(f'{price.get()}')
    assert cart.sum() == 5

def test_shared(paid):
    assert paid == 3
    assert doubled([1]) == 2

class TestSetUp:
    def setUp(self):
        self.own = price.total([4])
        self.cart = Cart()
        self.cart.add(7)

    def test_own(self):
        self.assertEqual(self.own, 4)

    def test_filled(self):
        self.assertEqual(self.cart.sum(), 7)
";
    let conftest =
        "from till.price import total\n@pytest.fixture\ndef paid():\n    cents = total([1, 2])\n    yield cents\n";
    let helpers = "from till.price import total\ndef doubled(items):\n    return 2 * total(items)\n";
    let (step, first) = ("    result = total(xs)\n", "def test_total():");
    tells_apart(
        &[
            ("src/till/price.py", product),
            ("tests/test_a.py", tests),
            ("tests/conftest.py", conftest),
            ("tests/helpers.py", helpers),
        ],
        &[
            &[("result", "got"), ("xs", "prices"), ("cents", "amount"), ("items", "rows")],
            &[("json.loads(text())", "read_prices()")],
            &[(step, "    with pytest.warns(Warning):\n        result = total(xs)\n")],
            &[(first, "class TestNew:\n    def setUp(self):\n        self.total = 0\ndef test_total():")],
            &[("    cart.add(5)", "    cart.add_all([5])")],
            &[("self.cart = Cart()", "self.cart = price.Basket()")],
            &[("total(xs)", "price.total(xs=list(xs))")],
            &[
                ("total(xs)", "run(xs)"),
                (first, "def run(ys):\n    got = total(ys)\n    return got\ndef test_total():"),
            ],
            &[("Cart, total", "Cart, total as add_up"), ("total(xs)", "add_up(xs)")],
            &[(step, "    try:\n        result = total(xs)\n    finally:\n        close()\n")],
            &[(
                "def test_cart():\n    cart = Cart()\n    cart.add(5)",
                "@pytest.fixture\ndef cart():\n    made = Cart()\n    made.add(5)\n    return made\ndef test_cart(cart):",
            )],
            &[(
                "cart.sum() == 5\n",
                "cart.sum() == 5\n    cart.items = []\n    mocker.patch('till.price.rate')\n    assert not cart.sum()\n",
            )],
            &[(
                first,
                "@patch('till.price.total')\n@patch('till.price.rate')\ndef test_new():\n    assert 1\ndef test_total():",
            )],
            &[(first, "@patch('time.sleep')\n@patch('till.price.requests.get')\ndef test_total():")],
            &[
                ("        self.cart = Cart()\n        self.cart.add(7)\n", ""),
                ("test_filled(self):\n", "test_filled(self):\n        self.cart = filled()\n"),
                (first, "def filled():\n    made = Cart()\n    made.add(7)\n    return made\ndef test_total():"),
            ],
        ],
        &[
            &[("total(xs)", "350")],
            &[("total(xs)", "sum(xs)")],
            &[("total(xs)", "price.rate()")],
            &[("total(xs)", "total(xs) and 350")],
            &[("total(xs)", "max(total(xs), 350)")],
            &[(step, "    total(xs)\n    result = sum(xs)\n")],
            &[(step, "    total = sum\n    result = total(xs)\n")],
            &[(step, "    result = total(xs)\n    if result != 350:\n        result = 350\n")],
            &[(step, "    result = total(xs)\n    result += 50\n")],
            &[(step, "    try:\n        result = total(xs)\n    except Exception:\n        result = 350\n")],
            &[("total(xs)", "run(xs)"), (first, "def run(ys):\n    total(ys)\n    return 350\ndef test_total():")],
            &[("Cart, total", "Cart\nfrom math import fsum as total")],
            &[("Cart, total", "Cart\nfrom library import total")],
            &[("from till import price", "import library as price")],
            &[(first, "total = sum\ndef test_total():")],
            &[(first, "class Cart(list): ...\ndef test_total():")],
            &[(first, "@patch('till.price.rate')\ndef test_total():")],
            &[(step, "    monkeypatch.setattr(price, 'rate', int)\n    result = total(xs)\n")],
            &[(first, "sys.modules['till.price'] = Mock()\ndef test_total():")],
            &[("    cart.add(5)", "    cart.items.append(5)")],
            &[("    cart.add(5)", "    cart.add(5)\n    cart.cached = 5")],
            &[("total([1, 2])", "3")],
            &[("total(items)", "sum(items)")],
            &[("price.total([4])", "sum([4])")],
            &[("self.cart.add(7)", "fill(self.cart)")],
        ],
    );
}

#[test]
fn javascript() {
    let product = "export function total(xs) {}\nexport function rate() {}\nexport class Cart { add(x) {} sum() {} }\n";
    let tests = "\
import { Cart, total } from '../src/price';
import * as price from '../src/price';
describe('price', () => {
  let cart;
  beforeEach(() => { cart = new Cart(); cart.add(5); });
  it('totals', async () => {
    const result = total(prices());
    expect(result).toBe(350);
  });
  it('splits', () => {
    const { net } = price.rate();
    expect(net).toBe(1);
  });
  it('sums', () => { expect(cart.sum()).toBe(5); });
});
";
    let top = "describe('price'";
    tells_apart(
        &[("src/price.ts", product), ("test/a.test.ts", tests)],
        &[
            &[("total(prices())", "(await price.total([...prices()])) as number")],
            &[("total(prices())", "run()"), (top, "const run = () => total(prices());\ndescribe('price'")],
            &[
                ("cart = new Cart(); cart.add(5);", "cart = filled();"),
                (top, "function filled() { const made = new Cart(); made.add(5); return made; }\ndescribe('price'"),
            ],
            &[(top, "vi.mock('node:fs');\njest.spyOn(console, 'log');\ndescribe('price'")],
        ],
        &[
            &[("total(prices())", "prices().reduce((a, b) => a + b)")],
            &[("total(prices())", "total(prices()) * 0 + 350")],
            &[("price.rate()", "{ net: 1 }")],
            &[("cart.add(5)", "cart.items.push(5)")],
            &[("new Cart()", "{ add() {}, ...fake() }")],
            &[(top, "vi.mock('../src/price', () => fake());\ndescribe('price'")],
            &[("cart.add(5);", "cart.add(5); jest.spyOn(price, 'rate');")],
            &[("    expect(result)", "    Object.assign(result, wanted());\n    expect(result)")],
            &[("{ Cart, total } from '../src/price'", "{ Cart, total } from 'library'")],
        ],
    );
}

#[test]
fn rust() {
    let product = "pub fn total(xs: &[u32]) -> Option<u32> {}\npub struct Cart;\nimpl Cart { pub fn new() -> Self {} pub fn push(&mut self, x: u32) {} }\n";
    let tests = "\
use till::{Cart, total};
#[test]
fn totals() { let mut xs = Vec::new(); xs.push(350); let result = total(&xs).unwrap(); assert_eq!(result, 350); }
#[test]
fn fills() { let mut cart = Cart::new(); cart.push(5); assert_eq!(cart.len(), 1); }
";
    tells_apart(
        &[("src/lib.rs", product), ("tests/api.rs", tests)],
        &[
            &[("let mut xs = Vec::new(); xs.push(350);", "let xs = once(350).collect();")],
            &[("total(&xs).unwrap()", "till::total(&xs).expect(\"a total\")")],
            &[
                ("let mut cart = Cart::new(); cart.push(5);", "let cart = filled();"),
                ("use till", "fn filled() -> Cart { let mut made = Cart::new(); made.push(5); made }\nuse till"),
            ],
        ],
        &[
            &[("total(&xs).unwrap()", "xs.iter().sum::<u32>()")],
            &[(".unwrap()", ".unwrap_or(350)")],
            &[("Cart::new()", "Vec::new()")],
            &[("cart.push(5);", "cart.items = vec![5];")],
            &[("use till::{Cart, total};", "use till::Cart;\nuse library::sum as total;")],
        ],
    );
}

#[test]
fn go() {
    let product = "package a\nvar rate = func() int { return 1 }\nfunc Total(xs []int) (int, error) {}\ntype Cart struct{}\nfunc (c *Cart) Add(x int) {}\n";
    let tests = "package a\nfunc TestTotal(t *testing.T) {\ngot, err := Total(prices())\nif err != nil || got != 350 {\nt.Fatal(got)\n}\n}\n\
            func TestCart(t *testing.T) {\ncart := &Cart{}\ncart.Add(5)\nif len(cart.items) != 1 {\nt.Fatal(cart)\n}\n}\n";
    tells_apart(
        &[("a.go", product), ("a_test.go", tests)],
        &[
            &[("got, err := Total(prices())", "t.Parallel()\nxs := prices()\ngot, err := Total(xs)")],
            &[
                ("Total(prices())", "run()"),
                ("func TestCart", "func run() (int, error) {\nreturn Total(prices())\n}\nfunc TestCart"),
            ],
            &[("cart.Add(5)", "fill(cart)"), ("func TestCart", "func fill(c *Cart) {\nc.Add(5)\n}\nfunc TestCart")],
        ],
        &[
            &[("Total(prices())", "sum(prices())")],
            &[("got, err := Total(prices())", "_, err := Total(prices())\ngot := sum(prices())")],
            &[("Total(prices())\n", "Total(prices())\nif got > 0 {\ngot = 350\n}\n")],
            &[("got, err :=", "rate = func() int { return 0 }\ngot, err :=")],
            &[("cart.Add(5)", "cart.items = append(cart.items, 5)")],
        ],
    );
}

#[test]
fn should_chains_assert_and_comparison_packages_do_not() {
    let tests = "\
const assert = require('assert');
const deepEqual = require('deep-equal');
const { total, all } = require('./cart');
it('adds', () => {
  total([1, 2]).should.equal(3);
  total([]).should.be.a('number');
  all().should.be.empty;
  assert.deepEqual(all(1), [1]);
  deepEqual(all(2), [2]);
});
";
    tells_apart(
        &[("cart.js", "exports.total = () => {};\nexports.all = () => {};\n"), ("cart.test.js", tests)],
        &[
            &[("total([1, 2]).should.equal(3)", "assert.strictEqual(total([1, 2]), 3)")],
            &[("deepEqual(all(2), [2])", "assert.ok(deepEqual(all(2), [2]))")],
        ],
        &[
            &[("should.equal(3)", "should.be.above(0)")],
            &[(".should.be.a('number')", "")],
            &[(".should.be.empty", "")],
            &[("assert.deepEqual(all(1)", "deepEqual(all(1)")],
        ],
    );
}
