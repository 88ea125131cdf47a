//! What composer.json and composer.lock name.

use proofbox_syntax::data::entries;
use proofbox_syntax::path::split;
use proofbox_syntax::pattern::Pattern;
use serde_json::Value;

use crate::project::Project;
use crate::suite::Suite;
use crate::traits::package_manager::{Dependency, Fetch, PackageManager};

pub(super) struct Composer;

impl PackageManager for Composer {
    fn is_manifest(&self, path: &str) -> bool {
        ["composer.json", "composer.lock"].contains(&split(path).1)
    }

    fn dependencies(&self, _path: &str, text: &str) -> Vec<Dependency> {
        let file: Value = serde_json::from_str(text).unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let list =
            |key: &str| file[key].as_array().into_iter().flatten().chain(entries(&file[key]).map(|(_, one)| one));
        // Names without a slash are PHP itself and its extensions.
        let required = ["require", "require-dev"].into_iter().flat_map(|key| entries(&file[key]));
        let required =
            required.filter(|(name, _)| name.contains('/')).map(|(name, range)| Dependency::new(name, text(range)));
        let locked = list("packages").chain(list("packages-dev")).map(|package| Dependency {
            checksum: package["dist"]["url"].as_str().map(Into::into),
            install_script: package["type"] == "composer-plugin",
            ..Dependency::new(text(&package["name"]), text(&package["version"]))
        });
        required.chain(locked).chain(list("repositories").map(|one| Dependency::index(&text(&one["url"])))).collect()
    }

    fn fetch(&self, _project: &Project<'_>, _suite: &Suite, _arriving: &[&Dependency]) -> Result<Fetch, String> {
        Err("proofbox runs Composer with network only on the base".into())
    }

    fn missing_package_errors(&self) -> Vec<&'static Pattern> {
        Vec::new()
    }
}
