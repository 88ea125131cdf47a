//! Which forge a remote leads to.

use proofbox_store::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brand {
    GitHub,
    Gitea,
}

/// The operator's settings. Anything unset is derived from the remote's URL.
#[derive(Clone, Debug)]
pub struct ForgeLocation {
    pub remote: String,
    pub brand: Option<Brand>,
    /// The forge's web address.
    pub site: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub brand: Brand,
    pub web: String,
    /// `owner/name`.
    pub repository: String,
}

/// Splits a remote's URL into the forge's web address and `owner/name`.
fn split(url: &str) -> Option<(String, String)> {
    let url = proofbox_net::without_credentials(url.trim().trim_end_matches('/'));
    let url = url.strip_suffix(".git").unwrap_or(&url);
    let whole = match url.split_once("://") {
        Some(("http" | "https", _)) => url.to_owned(),
        Some(("ssh" | "git", rest)) => rest
            .split_once('/')
            .map(|(host, path)| format!("https://{}/{path}", host.split(':').next().unwrap_or(host)))?,
        Some(_) => return None,
        None => url.split_once(':').map(|(host, path)| {
            format!("https://{}/{}", host.rsplit('@').next().unwrap_or(host), path.trim_start_matches('/'))
        })?,
    };
    let mut parts = whole.rsplitn(3, '/');
    let (name, owner, web) = (parts.next()?, parts.next()?, parts.next()?);
    let is_name =
        |part: &str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-".contains(&c));
    (is_name(name) && is_name(owner) && web.contains("://")).then(|| (web.into(), format!("{owner}/{name}")))
}

impl Site {
    pub fn of(urls: &[String], place: &ForgeLocation) -> Result<Self, Error> {
        let (web, repository) = urls.iter().find_map(|url| split(url)).ok_or_else(|| {
            Error::Input(format!(
                "the remote {} leads to no repository on a forge; name another with --remote",
                place.remote
            ))
        })?;
        let web = place.site.as_deref().map_or(web, |site| site.trim_end_matches('/').into());
        let given = |name| std::env::var(name).ok();
        let is_github = web == "https://github.com"
            || given("GITHUB_SERVER_URL").as_ref() == Some(&web) && given("GITEA_ACTIONS").is_none();
        Ok(Self { brand: place.brand.unwrap_or(if is_github { Brand::GitHub } else { Brand::Gitea }), web, repository })
    }

    pub fn api(&self) -> String {
        match self.brand {
            Brand::GitHub if self.web == "https://github.com" => "https://api.github.com".into(),
            Brand::GitHub => format!("{}/api/v3", self.web),
            Brand::Gitea => format!("{}/api/v1", self.web),
        }
    }

    /// The environment variables that may hold the token, in order of preference.
    pub fn token_names(&self) -> &'static [&'static str] {
        match self.brand {
            Brand::GitHub => &["GITHUB_TOKEN", "GH_TOKEN"],
            Brand::Gitea => &["GITEA_TOKEN"],
        }
    }

    /// The URL prefix for viewing a file at this commit.
    pub fn files_at(&self, commit: &str) -> String {
        let way = if self.brand == Brand::GitHub { "blob" } else { "src/commit" };
        format!("{}/{}/{way}/{commit}/", self.web, self.repository)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_names_its_site_however_it_is_written() {
        for (url, site) in [
            ("https://user:secret@forge.example/o/r.git", "https://forge.example"),
            ("git@forge.example:o/r.git", "https://forge.example"),
            ("ssh://git@forge.example:2222/o/r", "https://forge.example"),
            ("http://localhost:3000/git/o/r/", "http://localhost:3000/git"),
        ] {
            assert_eq!(super::split(url), Some((site.into(), "o/r".into())), "{url}");
        }
        assert!(
            ["/srv/o/r.git", "file:///srv/o/r", "https://forge.example/r"]
                .iter()
                .all(|url| super::split(url).is_none())
        );
    }
}
