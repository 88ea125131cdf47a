//! Assembles the page from its sources, and defines its Content-Security-Policy.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

const STYLE: &str = concat!(include_str!("../web/page.css"), include_str!("../web/check.css"));
/// In dependency order. The modules share one scope, so their top-level names must differ.
const MODULES: [&str; 19] = [
    include_str!("../web/characters.js"),
    include_str!("../web/dom.js"),
    include_str!("../web/words.js"),
    include_str!("../web/api.js"),
    include_str!("../web/lines.js"),
    include_str!("../web/findings.js"),
    include_str!("../web/rows.js"),
    include_str!("../web/whole.js"),
    include_str!("../web/diff.js"),
    include_str!("../web/terminal.js"),
    include_str!("../web/probes.js"),
    include_str!("../web/facts.js"),
    include_str!("../web/dialogs.js"),
    include_str!("../web/decide.js"),
    include_str!("../web/check.js"),
    include_str!("../web/pane.js"),
    include_str!("../web/list.js"),
    include_str!("../web/frame.js"),
    include_str!("../web/main.js"),
];
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Crect width='16' height='16' rx='4' fill='%23147a46'/%3E\
    %3Cpath d='m4.5 8.3 2.4 2.4 4.6-5.2' fill='none' stroke='white' stroke-width='1.8'/%3E%3C/svg%3E";
pub(crate) const DATA_START: &str = r#"<script type="application/json" id="bundle">"#;
pub(crate) const DATA_END: &str = "</script>";

static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
});

/// The Content-Security-Policy. Only the page's own script and style run, and no string can become markup.
pub fn policy(online: bool) -> String {
    let hash = |source: &str| STANDARD.encode(Sha256::digest(source));
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data: blob:; media-src blob:; connect-src {}; \
         base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
        hash(&SCRIPT),
        hash(STYLE),
        if online { "'self'" } else { "'none'" },
    )
}

pub fn served() -> String {
    document(None)
}

/// `data` is JSON.
pub(crate) fn document(data: Option<&str>) -> String {
    let policy = policy(data.is_none());
    // In JSON, `<` occurs only in strings, where it can be escaped. Then nothing can close the script element.
    let data = data.map(|json| format!("{DATA_START}{}{DATA_END}\n", json.replace('<', "\\u003c"))).unwrap_or_default();
    let script = &*SCRIPT;
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>proofbox</title>
<link rel="icon" href="{ICON}">
<style>{STYLE}</style>
<body>
<noscript>This page needs JavaScript. Without it, use <code>proofbox show</code>.</noscript>
{data}<script type="module">{script}</script>
"#
    )
}
