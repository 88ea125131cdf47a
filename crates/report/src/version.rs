//! Which releases of a toolchain a project accepts: `22`, `3.12 || 3.13`, `>=3.10`, or nothing for any.

use std::fmt;

/// The tools that `[versions]` may name.
pub const VERSIONED_TOOLS: [&str; 8] = ["python", "node", "go", "rust", "java", "postgres", "mysql", "redis"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub Vec<u32>);

impl Version {
    /// Numbers with dots between them, perhaps after `v` or before `.x`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim().trim_start_matches(['v', 'V']).trim_end_matches(".x").trim_end_matches(".*");
        numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>().map(Self)
    }

    /// The first numbers only.
    pub fn cut(&self, length: usize) -> Self {
        Self(self.0.iter().copied().take(length).collect())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("."))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WantedVersion {
    Any,
    AtLeast(Version),
    /// A release that begins with one of these. Newest first.
    OneOf(Vec<Version>),
}

impl WantedVersion {
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::Any);
        } else if let Some(lowest) = text.trim().strip_prefix(">=") {
            return Version::parse(lowest).map(Self::AtLeast);
        }
        text.split("||").map(Version::parse).collect::<Option<_>>().map(Self::one_of)
    }

    pub fn one_of(mut versions: Vec<Version>) -> Self {
        versions.sort_by(|one, other| other.cmp(one));
        versions.dedup();
        if versions.is_empty() { Self::Any } else { Self::OneOf(versions) }
    }

    /// What is left of these releases if `other` must accept them too. `None` if that is all of them, or none.
    pub fn narrowed_by(&self, other: &Self) -> Option<Self> {
        let left = match (self, other) {
            (Self::AtLeast(own), Self::AtLeast(lowest)) => Self::AtLeast(own.max(lowest).clone()),
            (Self::OneOf(all), _) => Self::one_of(all.iter().filter(|one| other.accepts(one)).cloned().collect()),
            _ => return None,
        };
        (left != *self && left != Self::Any).then_some(left)
    }

    pub fn accepts(&self, release: &Version) -> bool {
        match self {
            Self::Any => true,
            Self::AtLeast(lowest) => release >= lowest,
            Self::OneOf(versions) => versions.iter().any(|version| release.0.starts_with(&version.0)),
        }
    }
}

impl fmt::Display for WantedVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => Ok(()),
            Self::AtLeast(lowest) => write!(out, ">={lowest}"),
            Self::OneOf(all) => out.write_str(&all.iter().map(Version::to_string).collect::<Vec<_>>().join(" || ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_never_leads_to_a_release_that_was_not_wanted() {
        let narrowed = |own, other| {
            let left = WantedVersion::parse(own).unwrap().narrowed_by(&WantedVersion::parse(other).unwrap());
            left.map(|left| left.to_string())
        };
        assert_eq!(narrowed(">=1.13", ">=1.23").unwrap(), ">=1.23");
        assert_eq!(narrowed("3.11 || 3.12", "3.12 || 3.13").unwrap(), "3.12");
        assert_eq!(narrowed("3.11 || 3.12", ">=3.12").unwrap(), "3.12");
        assert_eq!(
            [narrowed(">=1.23", ">=1.13"), narrowed("20", "22"), narrowed("20", "20 || 22")],
            [None, None, None]
        );
    }

    #[test]
    fn releases_are_compared_by_number() {
        let accepts =
            |wanted, release| WantedVersion::parse(wanted).unwrap().accepts(&Version::parse(release).unwrap());
        assert!(
            accepts("v22", "22.3.0")
                && accepts("3.9 || 3.10.x", "3.10.4")
                && accepts(">=3.9", "3.10.0")
                && accepts("", "1")
        );
        assert!(!accepts("3.1", "3.10.4") && !accepts(">=3.10", "3.9.18") && !accepts("20.11.0", "20.12.0"));
        assert_eq!(WantedVersion::parse("lts"), None);
    }
}
