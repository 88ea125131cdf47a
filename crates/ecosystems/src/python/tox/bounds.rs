//! The newest release of a package that a matrix of environments tests.

use std::collections::{BTreeMap, BTreeSet};

use proofbox_syntax::pattern;

use crate::python::requirements::name_of;

/// The first line of releases that a requirement rules out: 5.1 for `Django==5.0.*` or `Django>=5.0,<5.1`.
fn upper_bound(requirement: &str) -> Option<(u32, u32)> {
    let requirement = requirement.replace(' ', "");
    let found = pattern!(r"(<|==|~=)(\d+)(?:\.(\d+))?(\.)?").captures(&requirement)?;
    let (major, minor): (u32, Option<u32>) =
        (found[2].parse().ok()?, found.get(3).and_then(|one| one.as_str().parse().ok()));
    match (&found[1], minor, found.get(4)) {
        ("<", _, None) => Some((major, minor.unwrap_or(0))),
        ("~=", _, None) | (_, None, _) => Some((major.checked_add(1)?, 0)),
        (_, Some(minor), _) => Some((major, minor.checked_add(1)?)),
    }
}

/// A requirement like `django<5.1` for each package that all environments hold to some line of releases, and not all to
/// the same. pip then takes the newest of those that suits the Python in use. Each environment is given by its `deps`.
pub(super) fn of_matrix(environments: &[Vec<String>]) -> Vec<String> {
    // Such an environment tries a package's development version.
    let usual: Vec<_> = environments.iter().filter(|deps| deps.iter().all(|line| !line.contains("://"))).collect();
    let mut bounds: BTreeMap<String, Vec<(u32, u32)>> = BTreeMap::new();
    for line in usual.iter().copied().flatten().filter(|line| !line.starts_with('-')) {
        bounds.entry(name_of(line)).or_default().extend(upper_bound(line));
    }
    let requirement = |(name, all): (String, Vec<(u32, u32)>)| {
        let is_varied = all.len() == usual.len() && BTreeSet::from_iter(&all).len() > 1;
        all.iter().max().filter(|_| is_varied).map(|(major, minor)| format!("{name}<{major}.{minor}"))
    };
    bounds.into_iter().filter_map(requirement).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_line_of_a_matrix_bounds_its_package() {
        let bound = |lines: &[&str]| of_matrix(&Vec::from_iter(lines.iter().map(|line| vec![line.to_string()])));
        for newest in ["Django==5.0.*", "django == 5.0", "Django~=5.0.1", "Django>=5.0a1,<5.1"] {
            assert_eq!(bound(&[newest, "Django~=4.2", "https://example.invalid/main.zip"]), ["django<5.1"], "{newest}");
        }
        for unbounded in ["Django", "Django>=5", "Django==4.2.*", "pytest"] {
            assert!(bound(&["Django==4.2.*", unbounded]).is_empty(), "{unbounded}");
        }
    }
}
