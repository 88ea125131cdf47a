//! The names of files that hold one machine's credentials.

use std::path::Path;

/// Files that only ever hold credentials.
const PRIVATE: [&str; 12] = [
    ".env",
    ".dev.vars",
    ".git-credentials",
    ".my.cnf",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".pypirc",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
/// Files that may hold credentials, but that projects also commit with harmless settings.
const OFTEN_SHARED: [&str; 2] = [".envrc", ".npmrc"];
/// Words that mark a template, such as `.env.example`, which is meant to be committed.
const TEMPLATE_WORDS: [&str; 5] = ["dist", "example", "sample", "template", "tpl"];

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// Unless git tracks it, such a file enters no sandbox and no change.
pub fn is_credential_file(path: &Path) -> bool {
    let name = file_name(path);
    let is_dotenv = name.starts_with(".env.") || name.ends_with(".env");
    let is_template = name.split('.').any(|word| TEMPLATE_WORDS.contains(&word));
    PRIVATE.contains(&&*name) || OFTEN_SHARED.contains(&&*name) || (is_dotenv && !is_template)
}

/// A credential file that projects do not commit on purpose.
pub fn is_private_file(path: &Path) -> bool {
    let name = file_name(path);
    PRIVATE.contains(&&*name) || (name.starts_with(".env.") && name.ends_with(".local"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_apart_in_any_folder_and_letter_case() {
        for (names, expected) in [
            (".env api/.ENV .env.local .env.test.local deploy/id_rsa .pgpass", (true, true)),
            (".env.test prod.env .npmrc .envrc", (true, false)),
            (".env.example sample.env .env.local.template env.py .env/config.py id_rsa.pub", (false, false)),
        ] {
            for path in names.split(' ').map(Path::new) {
                assert_eq!((is_credential_file(path), is_private_file(path)), expected, "{path:?}");
            }
        }
    }
}
