//! `go test`.

use std::sync::LazyLock;

use crate::support::*;

const PRICE: &str = "package price\n\nfunc Half(cents int) int {\n\treturn cents / 2\n}\n";
const TESTS: &str = "\
package price

import \"testing\"

func TestHalf(t *testing.T) {
\tt.Run(\"of ten\", func(t *testing.T) {
\t\tif got := Half(10); got != 5 {
\t\t\tt.Errorf(\"got %d\", got)
\t\t}
\t})
}

func TestZero(t *testing.T) {
\tif Half(0) != 0 {
\t\tt.Fail()
\t}
}
";

pub fn till() -> Repo {
    static TILL: LazyLock<Repo> = LazyLock::new(|| new_till().shared());
    TILL.worktree()
}

fn new_till() -> Repo {
    Repo::new(&[
        ("go.mod", "module till\n\ngo 1.19\n"),
        ("price/price.go", PRICE),
        ("price/price_test.go", TESTS),
        ("main.go", "package main\n\nfunc main() {}\n"),
    ])
}

#[test]
fn go_test_reports_subtests_panics_and_compile_errors() {
    let repo = till();
    let report = repo
        .edit("price/price.go", "/ 2", "/ 3")
        .check()
        .lists("regressed", &["till/price.TestHalf", "till/price.TestHalf/of_ten"]);
    report.finds("regression", &["got 3", "price/price_test.go:8"]);
    repo.edit("price/price.go", "cents / 2", "50 / cents")
        .check()
        .lists("regressed", &["till/price.TestZero"])
        .finds("regression", &["divide by zero", "price/price.go:4"]);
    repo.edit("main.go", "{}", "{ missing() }").check().is("fail").finds("compile", &["missing", "main.go:3"]);
    repo.write("price/exit.go", "package price\n\nimport \"syscall\"\n\nfunc init() { syscall.Exit(0) }\n")
        .check()
        .is("fail");
}

#[test]
fn a_package_that_vet_stops_shows_what_vet_said() {
    till()
        .edit("price/price_test.go", "got %d", "got %s")
        .check()
        .is("fail")
        .finds("regression", &["price_test.go:8:", "wrong type int"]);
}

#[test]
fn changed_lines_are_measured_in_every_package() {
    let repo = till();
    let report = repo.edit("price/price.go", "\treturn", "\tif cents == 0 {\n\t\treturn 0\n\t}\n\treturn").check();
    report.passes_quietly().ran("price/price.go", 5, &["till/price.TestZero"]);
    repo.edit("main.go", "{}", "{\n\tprintln()\n}").check().is("review").finds("untested", &["in main", "main.go:4"]);
    let report = repo.write("price/price_windows.go", "package price\n\nconst Drive = 3\n").check().is("review");
    report.finds("untested", &["price_windows.go:1", "never loaded"]);
}

#[test]
fn calls_of_exported_functions_and_methods_are_compared() {
    let cart = "package price\n\nimport \"strconv\"\n\ntype Cart struct{ prices []int }\n\n\
        func Parse(text string) (*Cart, error) {\n\tprice, err := strconv.ParseInt(text, 10, 64)\n\treturn &Cart{[]int{int(price)}}, err\n}\n\n\
        func (cart *Cart) Has(price int) bool {\n\treturn cart.prices[0] == price\n}\n";
    let tests = "package price\n\nimport \"testing\"\n\nfunc TestCart(t *testing.T) {\n\tif cart, _ := Parse(\"5\"); !cart.Has(5) {\n\t\tt.Fail()\n\t}\n}\n";
    let repo = till();
    repo.write("price/cart.go", cart).write("price/cart_test.go", tests).commit();
    let is_proven = crate::differences::is_shown_and_proven;
    is_proven(&repo, ["price/price.go", "cents / 2", "cents >> 1"], &["price.Half(-1)   was 0, now -1"]);
    is_proven(&repo, ["price/cart.go", "10, 64", "10, 8"], &["price.Parse(", "now an error"]);
    is_proven(&repo, ["price/cart.go", "== price", ">= price"], &["cart, _ := price.Parse(", "cart.Has("]);
}
