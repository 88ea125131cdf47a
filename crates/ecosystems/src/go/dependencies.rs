//! What go.mod, go.work and go.sum name.

use proofbox_syntax::path::extension;

use crate::traits::package_manager::Dependency;

pub(super) fn read(path: &str, text: &str) -> Vec<Dependency> {
    let (mut found, mut block) = (Vec::new(), "");
    for line in text.lines() {
        let words: Vec<&str> = line.split(" //").next().unwrap_or_default().split_whitespace().collect();
        let (verb, words) = match words[..] {
            [name, version, hash] if extension(path) == "sum" => {
                found.extend(
                    (!version.ends_with("/go.mod"))
                        .then(|| Dependency { checksum: Some(hash.into()), ..Dependency::new(name, version) }),
                );
                continue;
            }
            [verb, "("] | [verb @ ")"] => {
                block = verb.trim_matches(')');
                continue;
            }
            [verb, ..] if block.is_empty() => (verb, &words[1..]),
            _ => (block, &words[..]),
        };
        match (verb, words) {
            ("require", [name, version]) if *name != "//" => found.push(Dependency::new(*name, *version)),
            ("replace", [name, .., "=>", folder]) => {
                found.push(Dependency { source: Some(format!("path {folder}")), ..Dependency::new(*name, "") })
            }
            ("replace", [name, .., "=>", other, version]) => {
                found.push(Dependency { source: Some(format!("url {other}")), ..Dependency::new(*name, *version) })
            }
            _ => {}
        }
    }
    found
}
