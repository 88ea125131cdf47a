//! The machine's package-manager settings: which registries and certificate authorities, and never a credential.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use proofbox_ecosystems::toolchains::{SettingsFile, SettingsFormat, all};
use proofbox_net::{Rule, urls_in, without_credentials};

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
        let paths = Vec::from_iter(all(|toolchain| toolchain.path_variables));
        let registries = Vec::from_iter(all(|toolchain| toolchain.registry_variables));
        let families = Vec::from_iter(all(|toolchain| toolchain.registry_variable_families));
        for (name, value) in
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        {
            let names_path = paths.contains(&name.as_str());
            if names_path
                || registries.contains(&name.as_str())
                || families.iter().any(|(prefix, suffix)| name.starts_with(prefix) && name.ends_with(suffix))
            {
                found.need_paths_in(if names_path { &value } else { "" });
                found.env.insert(name, without_credentials(&value).into());
            }
        }
        for file in all(|toolchain| toolchain.settings_files) {
            let Some(text) = read_settings(&file, home) else { continue };
            if file.path.starts_with('/') {
                found.system_files.push((file.path.into(), text));
            } else if !text.is_empty() {
                found.home_files.push((file.path.into(), text));
            }
        }
        let texts: Vec<String> =
            found.home_files.iter().chain(&found.system_files).map(|(_, text)| text.clone()).collect();
        let certificates = texts
            .iter()
            .flat_map(|text| text.lines())
            .filter(|line| all(|toolchain| toolchain.path_keys).any(|key| key == key_of(line)));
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

/// The part of a settings file that a sandbox may see. `None` if the machine has no such file.
fn read_settings(file: &SettingsFile, home: Option<&Path>) -> Option<String> {
    let mut path = if file.path.starts_with('/') { PathBuf::from(file.path) } else { home?.join(file.path) };
    if let Some(folder) = file.folder_variable.and_then(std::env::var_os) {
        path = Path::new(&folder).join(path.file_name()?);
    }
    let text =
        fs::read_to_string(&path).ok().or_else(|| fs::read_to_string(path.with_file_name(file.older_name?)).ok())?;
    Some(match file.format {
        SettingsFormat::Lines => lines_with(&text, file.keys),
        SettingsFormat::Toml => tables_with(&text, file.keys),
        SettingsFormat::Xml => elements_with(&text, file.keys),
    })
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

/// Maven's settings, with only these elements. Empty if it has none of them.
fn elements_with(text: &str, names: &[&str]) -> String {
    let mut pieces = text.split("<!--");
    let first = pieces.next().unwrap_or_default();
    let text = first.to_owned() + &pieces.filter_map(|piece| Some(piece.split_once("-->")?.1)).collect::<String>();
    let element = |name: &&str| {
        let inner = text.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0;
        // A space keeps a URL apart from the tags around it.
        Some(format!("<{name}>{}</{name}>", without_credentials(&inner.replace("</", " </"))))
    };
    let kept: String = names.iter().filter_map(element).collect();
    if kept.is_empty() { kept } else { format!("<settings>{kept}</settings>\n") }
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

    fn keys_of(path: &str) -> &'static [&'static str] {
        all(|toolchain| toolchain.settings_files).find(|file| file.path == path).unwrap().keys
    }

    #[test]
    fn settings_keep_registries_and_lose_credentials() {
        let npmrc =
            "registry=https://me:pw@a.test/\n//a.test/:_authToken=pw\n@co:registry=https://b.test\n_password=pw\n";
        assert_eq!(lines_with(npmrc, keys_of(".npmrc")), "registry=https://a.test/\n@co:registry=https://b.test\n");
        let pip = "[global]\nextra_index_url =\n  https://pw@c.test\nclient-cert = /key\n  more\n";
        assert_eq!(lines_with(pip, keys_of("/etc/pip.conf")), "[global]\nextra_index_url =\n  https://c.test\n");
        let cargo = tables_with(
            "[registries.co]\nindex = 'sparse+https://d.test/'\ntoken = 'pw'\n[env]\nKEY = 'pw'",
            keys_of(".cargo/config.toml"),
        );
        assert!(cargo.contains("d.test") && !cargo.contains("pw"), "{cargo}");
    }
}
