//! Minimal URL parsing for settings: credentials, host and port.

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Url {
    pub credentials: Option<String>,
    pub host: String,
    pub port: u16,
}

fn authority(rest: &str) -> &str {
    rest.split(|c: char| c.is_whitespace() || "/?#\"',|".contains(c)).next().unwrap_or_default()
}

impl Url {
    /// Without a scheme, `http` is meant.
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        // Cargo writes `sparse+https`.
        let scheme =
            scheme.rsplit(|c: char| !c.is_ascii_alphabetic()).next().filter(|one| ["http", "https"].contains(one))?;
        let url = ::url::Url::parse(&format!("{scheme}://{}", authority(rest))).ok()?;
        let credentials = url.authority().rsplit_once('@').map(|(credentials, _)| credentials.to_owned());
        Some(Self { credentials, host: url.host_str()?.to_owned(), port: url.port_or_known_default()? })
    }
}

/// The HTTP and HTTPS URLs in a piece of configuration.
pub fn urls_in(text: &str) -> Vec<Url> {
    text.match_indices("http")
        .map(|(at, _)| &text[at..])
        .filter(|rest| rest.starts_with("http://") || rest.starts_with("https://"))
        .filter_map(Url::parse)
        .collect()
}

/// The same text, with `user:password@` taken out of every URL.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let before_path = piece.split(|c: char| c == '/' || c.is_whitespace()).next().unwrap_or_default();
        format!("{done}://{}", &piece[before_path.rfind('@').map_or(0, |at| at + 1)..])
    })
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_count_as_loopback() {
        let is_local = |text| Url::parse(text).is_some_and(|url| is_loopback(&url.host));
        assert!(["http://[::1]/", "127.0.0.2:80", "https://LocalHost"].into_iter().all(is_local));
        assert!(!is_local("http://127.example.com/"));
    }

    #[test]
    fn registries_are_found_and_lose_their_credentials() {
        let text = "index = \"sparse+https://me:p@ss@Mirror.example/a@b\" http://other.example:8081,direct";
        let places: Vec<_> = urls_in(text).into_iter().map(|url| (url.host, url.port)).collect();
        assert_eq!(places, [("mirror.example".to_owned(), 443), ("other.example".to_owned(), 8081)]);
        assert_eq!(without_credentials(text), text.replace("me:p@ss@", ""));
    }
}
