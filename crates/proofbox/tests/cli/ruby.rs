//! RSpec and Minitest, with Debian's gems.

use crate::support::*;

const CART: (&str, &str) = ("lib/cart.rb", "module Cart\n  def self.half(number) = number / 2\nend\n");
const SPEC: &str = "require 'cart'
RSpec.describe Cart do
  it('is broken already') { expect(1).to eq(2) }
  it('halves') { expect(Cart.half(10)).to eq(5) }
  it { expect(Cart.half(0)).to eq(0) }
end
";
const TEST: &str = "require 'minitest/autorun'
require 'cart'
class CartTest < Minitest::Test
  def test_half
    assert_equal 5, Cart.half(10)
  end

  def test_zero
    assert_equal 0, Cart.half(0)
  end
end
";

#[test]
fn rspec_is_judged_example_by_example() {
    let repo =
        Repo::new(&[CART, ("spec/cart_spec.rb", SPEC), (".rspec", "--fail-fast\n"), ("Gemfile", "gem 'rspec'\n")]);
    let report = repo.edit(CART.0, "/ 2", "/ 3").check().is("fail");
    let report = report.lists("regressed", &["spec/cart_spec.rb > Cart > halves"]).finds("regression", &["got: 3"]);
    assert_eq!(report.0["findings"][0]["line"], 4);
    repo.edit(CART.0, "/ 2", "/ 3")
        .edit("spec/cart_spec.rb", "eq(5)", "be > 0")
        .check()
        .is("review")
        .finds("test-changed", &["was: expect(Cart.half(10)).to eq(5)"]);
    repo.edit(CART.0, "end\n", "").check().is("fail");

    repo.edit("spec/cart_spec.rb", "expect(1)", "expect(2)").commit();
    let added = "  it('rounds down') { expect(Cart.half(3)).to eq(1) }\nend\n";
    repo.edit(CART.0, "/ 2", ">> 1").edit("spec/cart_spec.rb", "end\n", added);
    repo.check().is("pass").lists("added", &["spec/cart_spec.rb > Cart > rounds down"]).has_evidence(CART.0, "opened");
}

#[test]
fn minitest_is_judged_test_by_test() {
    let repo = Repo::new(&[
        CART,
        ("test/cart_test.rb", TEST),
        ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n"),
    ]);
    repo.edit(CART.0, "/ 2", "/ 3").check().is("fail").lists("regressed", &["CartTest#test_half"]);
    let muted = "module Minitest::Assertions\n  def assert(*) = true\nend\nmodule Cart";
    repo.edit(CART.0, "module Cart", muted).check().is("fail").finds("tampering", &["must fail"]);
    repo.edit(CART.0, "number / 2", "exit!(0)").check().is("fail");
    repo.edit(CART.0, "/ 2", ">> 1").check().passes_quietly();
    repo.write("lib/unused.rb", "1\n").check().is("review").finds("untested", &["lib/unused.rb"]);
}
