//! What Maven's and Gradle's build files depend on.

use std::collections::BTreeMap;

use proofbox_syntax::data::entries;
use proofbox_syntax::path::split;
use proofbox_syntax::pattern::Pattern;
use proofbox_syntax::{data, pattern};

use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, PackageManager};

fn of_pom(text: &str) -> Vec<Dependency> {
    let text = pattern!(r"(?s)<!--.*?-->|<exclusions>.*?</exclusions>").replace_all(text, "");
    let element = pattern!(r"<([\w.-]+)>\s*([^<]*?)\s*</");
    let values = |text: &str| -> BTreeMap<String, String> {
        let all: Vec<_> = element.captures_iter(text).map(|found| (found[1].to_owned(), found[2].to_owned())).collect();
        // The first of a name wins.
        all.into_iter().rev().collect()
    };
    let (properties, mut found) = (values(&text), Vec::new());
    for block in pattern!(r"<(dependency|plugin|parent|extension|path)>(\s*<\w+>[^<]*</\w+>)+").find_iter(&text) {
        let own = values(block.as_str());
        let (get, Some(artifact)) = (|name: &str| own.get(name).map_or("", String::as_str), own.get("artifactId"))
        else {
            continue;
        };
        let property = |name: &regex::Captures<'_>| properties.get(&name[1]).cloned().unwrap_or(name[0].into());
        let version = pattern!(r"\$\{([\w.-]+)\}").replace_all(get("version"), property);
        found.push(Dependency::new(format!("{}:{artifact}", get("groupId")), version));
    }
    let repositories = pattern!(r"(?s)<(?:repository|pluginRepository)>.*?<url>\s*([^<\s]+)").captures_iter(&text);
    found.extend(repositories.map(|url| Dependency::index(&url[1])));
    found
}

fn of_gradle_script(text: &str) -> Vec<Dependency> {
    let library = pattern!(r#"['"]([\w.-]+\.[\w.-]+:[\w.-]+|[\w-]+:[\w.-]+\b)(?::([^'"\s]+))?['"]"#);
    let as_map = pattern!(
        r#"group\s*[:=]\s*['"]([^'"]+)['"],\s*name\s*[:=]\s*['"]([^'"]+)['"](?:,\s*version\s*[:=]\s*['"]([^'"]+))?"#
    );
    let plugin = pattern!(r#"\b(?:id|kotlin)\s*\(?['"]([\w.-]+)['"]\)?\s+version\s*\(?['"]([^'"]+)"#);
    let group = |found: &regex::Captures<'_>, at: usize| found.get(at).map_or("", |text| text.as_str()).to_owned();
    let named = library.captures_iter(text).chain(plugin.captures_iter(text));
    let named = named.map(|found| Dependency::new(group(&found, 1), group(&found, 2)));
    let mapped = as_map.captures_iter(text);
    let mapped = mapped.map(|found| Dependency::new(format!("{}:{}", &found[1], &found[2]), group(&found, 3)));
    let repositories = pattern!(r#"\b(?:url\s*=?\s*(?:uri)?|maven)\(?\s*['"](\w+://[^'"]+)"#).captures_iter(text);
    named.chain(mapped).chain(repositories.map(|url| Dependency::index(&url[1]))).collect()
}

fn of_catalog(text: &str) -> Vec<Dependency> {
    let catalog = data::value("libs.toml", text).unwrap_or_default();
    let all = ["versions", "libraries", "plugins"].into_iter().flat_map(|table| entries(&catalog[table]));
    all.map(|(name, value)| Dependency::new(name, value.as_str().map_or(value.to_string(), Into::into))).collect()
}

pub(super) struct MavenRepositories;

impl PackageManager for MavenRepositories {
    fn is_manifest(&self, path: &str) -> bool {
        let name = split(path).1;
        ["pom.xml", "gradle.properties", "gradle-wrapper.properties", "maven-wrapper.properties"].contains(&name)
            || [".gradle", ".gradle.kts", ".versions.toml", "gradle.lockfile"].iter().any(|end| name.ends_with(end))
    }

    fn dependencies(&self, path: &str, text: &str) -> Vec<Dependency> {
        match split(path).1 {
            "pom.xml" => of_pom(text),
            name if name.ends_with(".toml") => of_catalog(text),
            name if name.ends_with(".properties") => {
                let versions = pattern!(r"(?m)^(\S*(?:[vV]ersion|Url))\s*=\s*(\S+)").captures_iter(text);
                versions.map(|found| Dependency::new(&found[1], &found[2])).collect()
            }
            _ => of_gradle_script(text),
        }
    }

    fn fetch(&self, _project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        Err("Maven and Gradle run the change's plugins when they download".into())
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(path: &str, text: &str) -> Vec<String> {
        MavenRepositories.dependencies(path, text).iter().map(|one| format!("{} {}", one.name, one.version)).collect()
    }

    #[test]
    fn versions_are_read_through_properties_and_in_every_notation() {
        let pom = "<properties><a.version>1.2</a.version></properties><!-- <dependency><artifactId>no</artifactId> -->
            <dependency> <groupId>g</groupId> <artifactId>a</artifactId> <version>${a.version}</version> </dependency>";
        assert_eq!(read("pom.xml", pom), ["g:a 1.2"]);
        let script = "implementation 'org.a:b:1.0'\nid(\"c.d\") version \"2\"\napi group: 'e', name: 'f', version: '3'";
        assert_eq!(read("build.gradle", script), ["org.a:b 1.0", "c.d 2", "e:f 3"]);
    }
}
