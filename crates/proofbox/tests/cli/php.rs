//! Composer and PHPUnit, as Debian has them.

use crate::support::*;

const CART: &str = "<?php\nnamespace Shop;\nclass Cart { static function half($n) { return intdiv($n, 2); } }\n";
const TESTS: &str = r#"<?php
namespace Shop;
class CartTest extends \PHPUnit\Framework\TestCase {
    function testBrokenAlready() { $this->assertSame(1, 2); }
    function testHalf() { $this->assertSame(5, Cart::half(10)); }
    function testZero() { $this->assertSame(0, Cart::half(0)); }
}
"#;
const SETTINGS: &str = r#"<phpunit bootstrap="vendor/autoload.php" stopOnFailure="true">
    <testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>
</phpunit>"#;

#[test]
fn phpunit_is_judged_test_by_test() {
    let repo = Repo::new(&[
        ("composer.json", r#"{"autoload": {"classmap": ["src/"]}, "repositories": [{"packagist.org": false}]}"#),
        ("phpunit.xml.dist", SETTINGS),
        ("src/Cart.php", CART),
        ("tests/CartTest.php", TESTS),
    ]);
    let report = repo.edit("src/Cart.php", "$n, 2", "$n, 3").check().is("fail");
    assert_eq!(report.lists("regressed", &["Shop.CartTest::testHalf"]).0["findings"][0]["line"], 5);
    repo.edit("src/Cart.php", "return intdiv($n, 2)", "exit(0)").check().is("fail");

    repo.edit("tests/CartTest.php", "(1, 2)", "(2, 2)").commit();
    repo.write("src/Tip.php", "<?php namespace Shop; class Tip { const PERCENT = 10; }");
    let added = "function testTip() { $this->assertSame(10, Tip::PERCENT); }\n    function testZero";
    let report = repo.edit("tests/CartTest.php", "function testZero", added).check().is("pass");
    report.lists("added", &["Shop.CartTest::testTip"]).has_evidence("src/Tip.php", "opened");
    // Composer reads every class, to list it.
    repo.write("src/Idle.php", "<?php namespace Shop; class Idle {}").check().is("review").finds("untested", &["Idle"]);
}
