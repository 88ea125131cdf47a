//! The providers that `--model` can name: where they are, and how they take a key.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    OpenAi,
    Anthropic,
}

impl Provider {
    pub const ALL: [Self; 2] = [Self::OpenAi, Self::Anthropic];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
        }
    }

    pub fn default_url(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com",
        }
    }

    pub fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        match self {
            Self::OpenAi => Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}")))),
            Self::Anthropic => key
                .map(|key| ("x-api-key", key.into()))
                .into_iter()
                .chain([("anthropic-version", "2023-06-01".into())])
                .collect(),
        }
    }
}

/// Whether the server is OpenAI's own, in any region, and not merely a compatible one.
pub(super) fn is_openai(url: &str) -> bool {
    proofbox_net::Url::parse(url)
        .is_some_and(|url| url.host == "api.openai.com" || url.host.ends_with(".api.openai.com"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openai_is_told_from_compatible_servers() {
        assert!([Provider::OpenAi.default_url(), "https://EU.api.openai.com/v1/"].into_iter().all(is_openai));
        assert!(!["http://localhost:11434/v1", "https://api.openai.com.example/v1"].into_iter().any(is_openai));
    }
}
