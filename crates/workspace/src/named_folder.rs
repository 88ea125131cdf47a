//! A second path to the project, which ends in the repository's name, as a checkout in CI does. Everything outside the
//! sandbox knows only the usual path, so texts are translated on their way in and out.

use proofbox_ecosystems::mounts::WORK;
use proofbox_store::Store;
use proofbox_syntax::pattern;
use regex::bytes::Regex;

pub(crate) struct NamedFolder(String);

impl NamedFolder {
    /// Forges name the folder as they name the repository. A user's clone may have another name.
    pub fn of(store: &Store) -> Option<Self> {
        let urls = store.git.repository.remote_urls("origin").unwrap_or_default();
        urls.into_iter().chain([store.repository()]).find_map(|place| Self::after(&place))
    }

    /// `None` if the last name in this URL or path would need quotes in a script.
    fn after(place: &str) -> Option<Self> {
        let found = pattern!(r"[/:]([\w-][\w.-]*?)(\.git)?/?$").captures(place)?;
        Some(Self(format!("/proofbox/checkout/{}", &found[1])))
    }

    pub fn path(&self) -> &str {
        &self.0
    }

    /// A line of shell that enters the suite's folder by this path, and tells the reporters.
    pub fn enter(&self, dir: &str) -> String {
        format!("export PROOFBOX_CHECKOUT={0}; cd {0}/{1} || exit\n", self.0, shell_words::quote(dir))
    }

    pub fn inward(&self, text: &str) -> String {
        text.replace(WORK, &self.0)
    }

    pub fn outward(&self, bytes: &mut Vec<u8>) {
        if let Ok(path) = Regex::new(&regex::escape(&self.0)) {
            *bytes = path.replace_all(bytes, WORK.as_bytes()).into_owned();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_the_last_one_of_a_url_or_a_path() {
        let name = |place| NamedFolder::after(place).map(|folder| folder.0.replace("/proofbox/checkout/", ""));
        for place in ["https://forge.test/a/shop.js.git", "git@forge.test:shop.js", "/home/a/shop.js/"] {
            assert_eq!(name(place).as_deref(), Some("shop.js"), "{place}");
        }
        assert_eq!(["/home/a/my shop", "/home/a/..", "/a/$(b)"].map(name), [None, None, None]);
    }
}
