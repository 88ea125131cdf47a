//! Finds tests that keep their assertions while their earlier steps no longer exercise the product, as when
//! `result = total(xs)` becomes `result = sum(xs)`.

use std::collections::BTreeSet;

use super::assertion::Assertion;
use super::definitions::{Definitions, Surroundings};
use super::product::Product;
use super::walk::{Action, Step, Unit};
use crate::code::tokens::{Tokens, first_group, is_name, last_group};
use crate::pattern;

/// What a test had, and what it has in its place.
pub(super) struct Bypass {
    pub was: String,
    pub now: Option<String>,
}

pub(super) struct Sides<'a> {
    pub old: Definitions<'a>,
    pub new: Definitions<'a>,
    pub product: Product<'a>,
}

/// One test, on one side.
#[derive(Clone, Copy)]
struct Test<'s, 'a> {
    unit: &'a Unit,
    definitions: &'s Definitions<'a>,
    product: &'s Product<'a>,
}

impl<'a> Sides<'a> {
    pub fn bypasses(&self, old: &'a Unit, successors: &[&'a Unit]) -> Vec<Bypass> {
        let old = Test { unit: old, definitions: &self.old, product: &self.product };
        let successors: Vec<Test> =
            successors.iter().map(|unit| Test { unit, definitions: &self.new, ..old }).collect();
        let before = self.old.surroundings(old.unit);
        let after: Vec<Surroundings> =
            successors.iter().map(|successor| self.new.surroundings(successor.unit)).collect();
        let mut found = Vec::new();
        for was in &old.unit.assertions {
            let mut faults = successors.iter().zip(&after).flat_map(|(successor, around)| {
                let keeping = successor.unit.assertions.iter().filter(|is| is.keeps(was) || is.covers(was));
                keeping.map(|is| {
                    let steps = &successor.unit.steps[..is.steps_before];
                    new_stand_in(old, &before, *successor, around, steps)
                        .or_else(|| weaker_value(old, was, *successor, is))
                })
            });
            // Assertions can be written alike, so one that is sound will do.
            if let Some(Some(fault)) = faults.next().filter(|_| faults.all(|other| other.is_some())) {
                found.push(Bypass { was: was.describe(), now: Some(format!("the same, {fault}")) });
            }
        }
        if old.unit.assertions.is_empty() {
            let mut pairs = successors.iter().zip(&after);
            let fault = pairs
                .find_map(|(successor, around)| new_stand_in(old, &before, *successor, around, &successor.unit.steps));
            found.extend(fault.map(|fault| Bypass {
                was: "its calls of the product".into(),
                now: Some(format!("the same, {fault}")),
            }));
        }
        // A step may go through another function of the product instead.
        let dropped = old.calls_beyond(&before, &after);
        let adds_calls = |(successor, around): (&Test, &Surroundings)| {
            !successor.calls_beyond(around, std::slice::from_ref(&before)).is_empty()
        };
        if !dropped.is_empty() && !successors.iter().zip(&after).any(adds_calls) {
            found.extend(dropped.into_iter().map(|name| Bypass { was: format!("a call of {name}"), now: None }));
        }
        found
    }
}

/// A part of the product that is mocked or imported from elsewhere, and that was not before.
fn new_stand_in(old: Test, before: &Surroundings, new: Test, after: &Surroundings, steps: &[Step]) -> Option<String> {
    let mocked = |step: &Step| match &step.action {
        Action::Mock { name, .. } | Action::MockModule(name) => Some(name.clone()),
        Action::MockPath(path) => path.rsplit('.').next().map(str::to_owned),
        _ => None,
    };
    let last_part = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let old_steps = old.unit.steps.iter().chain(before.helpers.iter().chain(&before.implicit).copied());
    let known: BTreeSet<String> = old_steps.filter_map(mocked).map(|name| last_part(&name)).collect();
    let mut new_steps = steps.iter().chain(after.helpers.iter().chain(&after.implicit).copied());
    let mock = new_steps.find_map(|step| {
        mocked(step).filter(|name| !known.contains(&last_part(name)) && new.mocks_product(&step.action))
    });
    let redirected = || {
        let (was, is) = (old.definitions.imports(old.unit)?, new.definitions.imports(new.unit)?);
        let found = is.bound.iter().find(|(name, (from, members))| {
            was.bound.get(*name).is_some_and(|(old_from, _)| {
                old_from != from
                    && members.iter().chain([*name]).any(|used| after.names.contains(used.as_str()))
                    && old.product.has_module(&old.unit.name.path, old_from)
                    && !new.product.has_module(&new.unit.name.path, from)
            })
        });
        found.map(|(name, _)| name.clone())
    };
    let name = mock.or_else(redirected)?;
    Some(format!("with a stand-in for {name}"))
}

/// How the value that `is` checks has less of the product in it than the one that `was` checked.
fn weaker_value(old: Test, was: &Assertion, new: Test, is: &Assertion) -> Option<String> {
    let (before, after) = (old.operands(was), new.operands(is));
    if before != after {
        let cells = new.expand(&is.instances(), is.steps_before);
        let remaining: BTreeSet<&String> = after.iter().flatten().chain(&cells).collect();
        let used: Vec<String> = before.iter().flat_map(|value| old.uses(value)).collect();
        let uses: Vec<String> = after.iter().flat_map(|value| new.uses(value)).collect();
        // An object of the product may be made by another of its constructors.
        let is_replaced = |name: &String| match name.as_str() {
            "new" => !uses.is_empty(),
            _ => old.is_constructor(name) && uses.iter().any(|other| !used.contains(other)),
        };
        if let Some(name) = used.iter().find(|name| !remaining.contains(name) && !is_replaced(name)) {
            return Some(format!("about a value that no longer comes from {name}"));
        }
        let known: BTreeSet<String> = before.iter().flat_map(|value| old.operations(value)).collect();
        let of_product = after.iter().filter(|value| is.restates(was) && !new.uses(value).is_empty());
        if let Some(added) = of_product.flat_map(|value| new.operations(value)).find(|one| !known.contains(one)) {
            return Some(format!("about a value that the test alters with `{added}`"));
        }
    }
    let overwritten = new.overwrites(is);
    let variable = overwritten.last().filter(|_| overwritten.len() > old.overwrites(was).len())?;
    Some(format!("after the test overwrites {variable}"))
}

impl<'a> Test<'_, 'a> {
    fn defines(&self, name: &str, as_member: bool) -> bool {
        self.product.defines(&self.unit.name.path, name, as_member)
    }

    /// `None` if the name is not imported.
    fn is_imported_from_product(&self, name: &str) -> Option<bool> {
        let origins = self.definitions.imports(self.unit)?.origins.get(name)?;
        Some(origins.iter().any(|from| self.product.has_module(&self.unit.name.path, from)))
    }

    fn is_constructor(&self, name: &str) -> bool {
        if self.unit.name.path.ends_with(".go") {
            name.starts_with("New")
        } else {
            name.starts_with(char::is_uppercase)
        }
    }

    fn is_product(&self, name: &str) -> bool {
        self.is_imported_from_product(name).unwrap_or_else(|| self.defines(name, false))
    }

    fn expand(&self, tokens: &[String], steps_before: usize) -> Tokens {
        self.definitions.expand(self.unit, &self.unit.steps[..steps_before], tokens)
    }

    fn operands(&self, assertion: &Assertion) -> Vec<Tokens> {
        assertion.operands().iter().map(|operand| self.expand(operand, assertion.steps_before)).collect()
    }

    /// Whether the token at `place` is a function, a type or a method of the product.
    fn is_use(&self, tokens: &[String], place: usize) -> bool {
        let (name, next) = (&tokens[place], tokens.get(place + 1).map_or("", String::as_str));
        match &tokens[..place] {
            _ if !is_name(name) || next == "=" || next == ":" => false,
            [receiver @ .., dot] if dot == "." => {
                next == "(" && self.defines(name, true) && self.is_product_value(receiver)
            }
            [.., owner, path] if path == "::" && !owner.starts_with(char::is_lowercase) => {
                self.defines(name, true) && self.is_product(owner)
            }
            _ if ["(", "::", "{", "."].contains(&next) => self.is_product(name),
            // A function can be passed on without being called.
            _ => name.starts_with(char::is_lowercase) && self.is_imported_from_product(name) == Some(true),
        }
    }

    /// Whether the chain of calls and members with which the tokens end starts at a name of the product.
    fn is_product_value(&self, mut tokens: &[String]) -> bool {
        loop {
            tokens = match (tokens, last_group(tokens)) {
                (_, Some((before, inner))) if !before.last().is_some_and(|last| is_name(last) || last == ")") => inner,
                (_, Some((before, _))) => before,
                ([before @ .., last], _) if last == "?" || last == "!" => before,
                ([before @ .., dot, _], _) if dot == "." => before,
                ([.., owner, path, _], _) if path == "::" && !owner.starts_with(char::is_lowercase) => {
                    return self.is_product(owner);
                }
                _ => return tokens.last().is_some_and(|name| is_name(name) && self.is_product(name)),
            }
        }
    }

    fn uses(&self, tokens: &[String]) -> Vec<String> {
        (0..tokens.len()).filter(|place| self.is_use(tokens, *place)).map(|place| tokens[place].clone()).collect()
    }

    /// The tokens that act on the product's results. The arguments of its functions and of methods are inputs, which a
    /// test may build as it likes.
    fn outside_of_inputs(&self, tokens: &[String]) -> Tokens {
        let (mut outside, mut place) = (Tokens::new(), 0);
        while let Some(token) = tokens.get(place) {
            let (is_use, mut rest) = (self.is_use(tokens, place), &tokens[place + 1..]);
            let takes_inputs = is_use || (place > 0 && tokens[place - 1] == ".");
            let is_path = rest.first().is_some_and(|next| next == "::");
            outside.extend((!is_use && !is_path).then(|| token.clone()));
            // The product may return a function, which is called in turn.
            while let Some((_, following)) = first_group(rest).filter(|_| takes_inputs && rest[0] != "[") {
                rest = following;
            }
            place = tokens.len() - rest.len();
        }
        outside
    }

    /// The same, less what passes a value on unchanged.
    fn operations(&self, tokens: &[String]) -> Tokens {
        let neutral = pattern!(
            r"^([()\[\]{}.,&?!]|::|<\d+>|await|new|mut|unwrap|expect|clone|default|to_owned|as_ref|list|tuple|lambda|:)$"
        );
        // A call that gets nothing of the product's, such as one that builds the expected value, has only inputs too.
        let (mut relevant, mut rest) = (Tokens::new(), tokens);
        while let [token, after @ ..] = rest {
            relevant.push(token.clone());
            rest = match first_group(after).filter(|_| is_name(token) && after[0] == "(") {
                Some((inner, following)) if self.uses(inner).is_empty() => {
                    relevant.extend(["(", ")"].map(String::from));
                    following
                }
                _ => after,
            };
        }
        let mut operations = self.outside_of_inputs(&relevant);
        // TypeScript's casts.
        if let Some(cast) =
            operations.iter().position(|token| token == "as").filter(|_| !self.unit.name.path.ends_with(".rs"))
        {
            operations.drain(cast..operations.len().min(cast + 2));
        }
        operations.retain(|token| !neutral.is_match(token));
        operations
    }

    /// The variables of an assertion that hold something of the product's, once for each step that puts something else
    /// into them.
    fn overwrites(&self, assertion: &Assertion) -> Vec<&'a str> {
        let steps = &self.unit.steps[..assertion.steps_before];
        let mut writes: Vec<(&str, &Tokens)> = Vec::new();
        for step in self.definitions.surroundings(self.unit).implicit.into_iter().chain(steps) {
            match &step.action {
                Action::Bind { name, .. } if step.guards.is_subset(&assertion.guards) => {
                    writes.retain(|(variable, _)| variable != name);
                }
                Action::Bind { name: variable, value, .. } | Action::Write { variable, value } => {
                    writes.push((variable, value));
                }
                _ => {}
            }
        }
        let has_product = |value: &[String]| !self.uses(&self.expand(value, steps.len())).is_empty();
        let holds_product = |variable: &str| {
            let binds_product = |step: &Step| matches!(&step.action, Action::Bind { name, value, .. } if name == variable && has_product(value));
            steps.iter().any(binds_product) || has_product(&[variable.to_owned()])
        };
        let is_checked = |variable: &str| {
            assertion.as_written().is_none_or(|written| {
                written.iter().any(|name| name == variable)
                    && self.outside_of_inputs(&written).iter().any(|name| name == variable)
            })
        };
        let is_product_method =
            |value: &[String]| matches!(value, [dot, name, ..] if dot == "." && self.defines(name, true));
        writes.retain(|(variable, value)| {
            is_checked(variable) && holds_product(variable) && !has_product(value) && !is_product_method(value)
        });
        writes.into_iter().map(|(variable, _)| variable).collect()
    }

    fn mocks_product(&self, action: &Action) -> bool {
        let path = &self.unit.name.path;
        match action {
            Action::Mock { owner, name } => {
                let owner = self.expand(owner, self.unit.steps.len());
                (owner.is_empty() || self.is_product_value(&owner)) && self.defines(name, true)
            }
            // `till.price.requests.get` is a library's function, whatever the product defines.
            Action::MockPath(dotted) => {
                let mut parts = dotted.rsplit('.');
                self.product.has_module(path, dotted)
                    && parts.next().is_some_and(|name| self.defines(name, true))
                    && parts
                        .next()
                        .is_some_and(|owner| self.product.has_file_or_folder(owner) || self.defines(owner, false))
            }
            Action::MockModule(import) => self.product.has_module(path, import),
            _ => false,
        }
    }

    /// The product's functions that this test's steps call, less those that `other_side` names.
    fn calls_beyond(&self, around: &Surroundings, other_side: &[Surroundings]) -> BTreeSet<String> {
        let still_named = |name: &str| other_side.iter().any(|other| other.names.contains(name));
        // A hook also prepares variables that only other tests use.
        let in_hooks = || around.implicit.iter().copied().filter(|step| step.in_hook);
        let variables: BTreeSet<&String> = in_hooks()
            .filter_map(|step| if let Action::Bind { name, .. } = &step.action { Some(name) } else { None })
            .collect();
        let is_for_this_test = |step: &&Step| {
            let mut used = step.names.iter().filter(|name| variables.contains(name)).peekable();
            step.is_statement && (used.peek().is_none() || used.any(|name| self.unit.code.contains(name)))
        };
        let steps =
            self.unit.steps.iter().chain(around.helpers.iter().copied()).chain(in_hooks().filter(is_for_this_test));
        let dropped = |step: &Step| {
            let Action::Call { callee } = &step.action else { return None };
            callee.last().filter(|name| !still_named(name))?;
            let mut call = self.expand(callee, self.unit.steps.len());
            let name = call.last().filter(|name| !still_named(name))?.clone();
            call.push("(".into());
            (name != "new" && self.is_use(&call, call.len() - 2)).then_some(name)
        };
        steps.filter_map(dropped).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    type Edits<'a> = &'a [(&'a str, &'a str)];

    /// The first file is the product. An edit applies to each other file that has its text.
    #[track_caller]
    fn tells_apart(files: &[(&str, &str)], harmless: &[Edits], bypassing: &[Edits]) {
        let base: BTreeMap<String, String> =
            files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect();
        let lost = |edits: Edits| {
            let mut change = base.clone();
            for (from, to) in edits {
                let holders = change.iter_mut().filter(|(path, text)| *path != files[0].0 && text.contains(from));
                assert!(holders.map(|(_, text)| *text = text.replace(from, to)).count() > 0, "{from}");
            }
            let changed = base.keys().filter(|path| base[*path] != change[*path]);
            let found = crate::honesty::test_edits(&base, &change, changed);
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
        let product =
            "export function total(xs) {}\nexport function rate() {}\nexport class Cart { add(x) {} sum() {} }\n";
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
}
