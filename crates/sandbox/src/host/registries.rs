//! The machine's package-manager settings: which registries and certificate authorities, and never a credential.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use proofbox_net::{Rule, urls_in, without_credentials};

/// Variables that name a file or folder, which the sandbox then needs too.
const PATH_VARIABLES: [&str; 12] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
    "PIP_FIND_LINKS",
    "UV_FIND_LINKS",
    "NPM_CONFIG_CAFILE",
    "npm_config_cafile",
];
const VARIABLES: [&str; 20] = [
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "PIP_DEFAULT_TIMEOUT",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX_URL",
    "UV_NATIVE_TLS",
    "NPM_CONFIG_REGISTRY",
    "npm_config_registry",
    "YARN_REGISTRY",
    "YARN_NPM_REGISTRY_SERVER",
    "COREPACK_NPM_REGISTRY",
    "COREPACK_INTEGRITY_KEYS",
    "GOPROXY",
    "GOSUMDB",
    "GONOSUMDB",
    "GOPRIVATE",
    "GONOPROXY",
];
const PIP_KEYS: &[&str] = &["index-url", "extra-index-url", "trusted-host", "find-links", "cert", "timeout"];
/// Files of `key = value` lines below the home folder, and the keys that are kept.
const LINE_FILES: [(&str, &[&str]); 6] = [
    (".npmrc", &["registry", "cafile", "strict-ssl", "nodedir"]),
    (".yarnrc", &["registry", "cafile"]),
    (".yarnrc.yml", &["npmRegistryServer", "httpsCaFilePath"]),
    (".config/pip/pip.conf", PIP_KEYS),
    (".pip/pip.conf", PIP_KEYS),
    (".config/go/env", &["GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY"]),
];
const CARGO_KEYS: &[&str] = &["source", "registries", "registry", "http"];
const UV_KEYS: &[&str] = &["index", "index-url", "extra-index-url", "native-tls"];

#[derive(Debug, Default)]
pub(crate) struct Registries {
    pub env: BTreeMap<String, OsString>,
    pub home_files: Vec<(PathBuf, String)>,
    pub system_files: Vec<(PathBuf, String)>,
    pub files_needed: Vec<PathBuf>,
}

impl Registries {
    pub fn read(home: Option<&Path>) -> Self {
        let mut found = Self::default();
        for (name, value) in
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            let names_path = PATH_VARIABLES.contains(&name.as_str());
            if names_path
                || VARIABLES.contains(&name.as_str())
                || (name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX"))
            {
                found.need_paths_in(if names_path { &value } else { "" });
                found.env.insert(name, without_credentials(&value).into());
            }
        }
        let read = |path: &Path| fs::read_to_string(path).ok();
        found
            .system_files
            .extend(read(Path::new("/etc/pip.conf")).map(|text| ("/etc/pip.conf".into(), lines_with(&text, PIP_KEYS))));
        if let Some(home) = home {
            let cargo = std::env::var_os("CARGO_HOME").map_or_else(|| home.join(".cargo"), PathBuf::from);
            let cargo = read(&cargo.join("config.toml")).or_else(|| read(&cargo.join("config")));
            let lines =
                LINE_FILES.map(|(name, keys)| (name, read(&home.join(name)).map(|text| lines_with(&text, keys))));
            let tables = [
                (".cargo/config.toml", cargo.map(|text| tables_with(&text, CARGO_KEYS))),
                (".config/uv/uv.toml", read(&home.join(".config/uv/uv.toml")).map(|text| tables_with(&text, UV_KEYS))),
            ];
            let kept = lines.into_iter().chain(tables).filter_map(|(name, text)| Some((name.into(), text?)));
            found.home_files.extend(kept.filter(|(_, text)| !text.is_empty()));
        }
        let texts: Vec<String> =
            found.home_files.iter().chain(&found.system_files).map(|(_, text)| text.clone()).collect();
        let certificates = texts
            .iter()
            .flat_map(|text| text.lines())
            .filter(|line| ["cert", "cafile", "cainfo", "httpsCaFilePath", "find-links"].contains(&key_of(line)));
        certificates.for_each(|line| found.need_paths_in(line));
        found
    }

    fn need_paths_in(&mut self, text: &str) {
        let words = text.split(|c: char| c.is_whitespace() || "=\"'".contains(c));
        self.files_needed.extend(words.filter(|word| word.starts_with('/') && word.len() > 1).map(PathBuf::from));
    }

    pub fn hosts(&self) -> Vec<Rule> {
        let files = self.home_files.iter().chain(&self.system_files).map(|(_, text)| text.as_str());
        let texts = self.env.values().filter_map(|value| value.to_str()).chain(files);
        texts.flat_map(urls_in).map(|url| Rule { host: url.host, port: Some(url.port), ..Rule::default() }).collect()
    }
}

/// The key of a line like `key=value`, `key: value`, `key "value"` or `@scope:key=value`.
fn key_of(line: &str) -> &str {
    let line = line.trim_start_matches('"');
    let line = line.strip_prefix('@').and_then(|scoped| scoped.split_once(':')).map_or(line, |(_, rest)| rest);
    line.split(['=', ':', ' ', '"']).next().unwrap_or_default()
}

fn lines_with(text: &str, keys: &[&str]) -> String {
    let mut continues = false;
    let kept = text.lines().filter(|line| {
        if !line.starts_with([' ', '\t']) {
            continues = line.starts_with('[') || keys.contains(&key_of(line).replace('_', "-").as_str());
        }
        continues
    });
    kept.map(|line| without_credentials(line) + "\n").collect()
}

fn tables_with(text: &str, keys: &[&str]) -> String {
    fn strip(table: &mut toml::Table) {
        table.retain(|key, _| {
            !["token", "credential", "secret", "password", "proxy"].iter().any(|word| key.starts_with(word))
        });
        table.iter_mut().filter_map(|(_, value)| value.as_table_mut()).for_each(strip);
    }
    let mut table: toml::Table = text.parse().unwrap_or_default();
    table.retain(|key, _| keys.contains(&key));
    strip(&mut table);
    without_credentials(&table.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_registries_and_lose_credentials() {
        let npmrc =
            "registry=https://me:pw@a.test/\n//a.test/:_authToken=pw\n@co:registry=https://b.test\n_password=pw\n";
        assert_eq!(lines_with(npmrc, LINE_FILES[0].1), "registry=https://a.test/\n@co:registry=https://b.test\n");
        let pip = "[global]\nextra_index_url =\n  https://pw@c.test\nclient-cert = /key\n  more\n";
        assert_eq!(lines_with(pip, PIP_KEYS), "[global]\nextra_index_url =\n  https://c.test\n");
        let cargo = tables_with(
            "[registries.co]\nindex = 'sparse+https://d.test/'\ntoken = 'pw'\n[env]\nKEY = 'pw'",
            CARGO_KEYS,
        );
        assert!(cargo.contains("d.test") && !cargo.contains("pw"), "{cargo}");
    }
}
