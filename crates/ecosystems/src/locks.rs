//! Which lock files a change may have outdated.

use std::collections::BTreeSet;

use proofbox_report::Files;
use proofbox_syntax::path::{below, split};

use crate::project::Project;
use crate::registry::package_managers;
use crate::suite::Suite;
use crate::traits::package_manager::LockCheck;

/// The checks for the suite's lock files whose manifests, or which themselves, are among the `changed` paths.
pub fn checks(files: &dyn Files, suite: &Suite, changed: &BTreeSet<String>) -> Vec<LockCheck> {
    let project = Project { files, dir: &suite.dir };
    let in_use = package_managers().filter(|(ecosystem, _)| suite.may_use(ecosystem.name()));
    let touched = in_use.filter(|(ecosystem, manager)| {
        let manifests = changed.iter().filter(|path| manager.is_manifest(path));
        manifests
            .filter_map(|path| below(&suite.dir, path))
            .any(|path| !path.contains('/') || ecosystem.covers(&project, split(path).0))
    });
    touched.filter_map(|(_, manager)| manager.lock_check(&project)).filter(|check| project.has(check.file)).collect()
}
