//! Maven and Gradle, with Debian's Maven repository in place of the public one.

use crate::support::*;

const CART: &str = "package shop;\npublic class Cart {\n    public static int half(int n) { return n / 2; }\n}\n";
const TESTS: &str = r#"package shop;
import static org.junit.Assert.assertEquals;
public class CartTest {
    @org.junit.Test public void halves() { assertEquals(5, Cart.half(10)); }
    @org.junit.Test public void keepsZero() { assertEquals(0, Cart.half(0)); }
}
"#;
const FAILING: &str =
    "package old; public class OldTest { @org.junit.Test public void fails() { throw new Error(); } }";
const SOURCE: &str = "cart/src/main/java/shop/Cart.java";
const TEST: &str = "cart/src/test/java/shop/CartTest.java";
const REPOSITORY: &str = "file:///usr/share/maven-repo";

/// The module `cart` depends on one whose test fails already.
fn project(build_files: &[(&str, &str)]) -> Repo {
    Repo::new(
        &[&[(SOURCE, CART), (TEST, TESTS), ("old/src/test/java/old/OldTest.java", FAILING)], build_files].concat(),
    )
}

fn is_judged_test_by_test(repo: &Repo) {
    let report = repo.edit(SOURCE, "n / 2", "n / 3").check().is("fail").lists("regressed", &["shop.CartTest::halves"]);
    let report = report.lists("still_failing", &["old.OldTest::fails"]);
    assert_eq!((&report.0["findings"][0]["path"], &report.0["findings"][0]["line"]), (&TEST.into(), &4.into()));
    repo.edit(SOURCE, "n / 2", "n >> 1").check().is("pass").has_evidence(SOURCE, "compiled");
}

#[test]
fn maven_tests_every_module_and_uses_the_machines_mirror() {
    let release = |plugin: &str| {
        let folder = std::fs::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/{plugin}")).unwrap();
        let has_jar = |entry: &std::fs::DirEntry| std::fs::read_dir(entry.path()).unwrap().count() > 1;
        let release = folder.flatten().find(has_jar).unwrap().file_name().into_string().unwrap();
        format!("<plugin><artifactId>{plugin}</artifactId><version>{release}</version></plugin>")
    };
    let plugins = ["maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"].map(release).concat();
    let named = |group: &str, name: &str, version: &str| {
        format!("<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>")
    };
    let pom = |text: String| format!("<project><modelVersion>4.0.0</modelVersion>{text}</project>");
    let needing = |what: String| format!("<dependencies><dependency>{what}</dependency></dependencies>");
    let root = pom(format!(
        "{}<packaging>pom</packaging><modules><module>old</module><module>cart</module></modules>
        <properties><maven.compiler.release>11</maven.compiler.release></properties>{}<build><plugins>{plugins}</plugins></build>",
        named("shop", "all", "1"),
        needing(named("junit", "junit", "4.x"))
    ));
    let module = |name: &str, more: &str| {
        pom(format!("<parent>{}</parent><artifactId>{name}</artifactId>{more}", named("shop", "all", "1")))
    };
    let mut repo = project(&[
        ("pom.xml", &root),
        // Maven would spend half of its time on optimising itself.
        (".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
        ("old/pom.xml", &module("old", "")),
        ("cart/pom.xml", &module("cart", &needing(named("shop", "old", "1")))),
    ]);
    let settings = format!(
        "<settings><servers><server><password>hunter2</password></server></servers>
        <mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf><url>{REPOSITORY}</url></mirror></mirrors></settings>"
    );
    repo.write("../home/.m2/settings.xml", &settings);
    repo.env.push(("HOME", repo.folder.join("home").display().to_string()));

    is_judged_test_by_test(&repo);
    repo.edit(SOURCE, "n / 2", "m / 2").check().is("fail").finds("compile", &["cannot find symbol"]);
    let inside = repo.inside(&[], "cat ~/.m2/settings.xml").ok();
    assert!(inside.contains(REPOSITORY) && !inside.contains("hunter2"), "{inside}");
}

#[test]
fn gradle_tests_every_project() {
    let build = format!(
        "subprojects {{ apply plugin: 'java'; repositories {{ maven {{ url '{REPOSITORY}' }} }}
        dependencies {{ testImplementation 'junit:junit:4.x' }} }}
        project(':cart') {{ dependencies {{ implementation project(':old') }} }}"
    );
    is_judged_test_by_test(&project(&[("settings.gradle", "include 'old', 'cart'"), ("build.gradle", &build)]));
}
