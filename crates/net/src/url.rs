//! The little of URLs that settings need: who, where and on which port.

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
        let default = match scheme.rsplit(|c: char| !c.is_ascii_alphabetic()).next()? {
            "http" => 80,
            "https" => 443,
            _ => return None,
        };
        let (credentials, place) = match authority(rest).rsplit_once('@') {
            Some((credentials, place)) => (Some(credentials.to_owned()), place),
            None => (None, authority(rest)),
        };
        let (host, port) = match place.rsplit_once(':') {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (place, default),
        };
        (!host.is_empty()).then(|| Self { credentials, host: host.to_ascii_lowercase(), port })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_are_found_and_lose_their_credentials() {
        let text = "index = \"sparse+https://me:p@ss@Mirror.example/a@b\" http://other.example:8081,direct";
        let places: Vec<_> = urls_in(text).into_iter().map(|url| (url.host, url.port)).collect();
        assert_eq!(places, [("mirror.example".to_owned(), 443), ("other.example".to_owned(), 8081)]);
        assert_eq!(without_credentials(text), text.replace("me:p@ss@", ""));
    }
}
