//! JavaScript's collector of markers, and the settings of nyc, c8, jest and vitest.

use proofbox_syntax::changed::Collector;
use proofbox_syntax::{data, pattern};
use serde_json::Value;

use crate::mounts::OUT;
use crate::project::Project;
use crate::traits::ecosystem::Exclusions;

/// A hoisted function, on one line so that one comment hides it from TypeScript. It finds `lines.cjs` through the hook,
/// or loads it, or else calls the function that a probe's browser has. It imports nothing, so bundlers accept it.
pub(super) fn collector(name: &str) -> Collector {
    let path = format!(r#"(node.env.PROOFBOX_OUT || "{OUT}") + "/../tools/node_modules/proofbox/lines.cjs""#);
    let load = format!(
        r#"node.getBuiltinModule ? node.getBuiltinModule("module").createRequire("/")({path}) : node.mainModule.require({path})"#
    );
    let in_node = format!("(node.proofboxLines || ({load})).recorder(scope)");
    let in_browser = r#"function (marker) { if (!seen[marker] && scope.proofboxLine) scope.proofboxLine(seen[marker] = "" + marker); }"#;
    let find = format!(
        "var scope = globalThis, node = scope.process, seen = {{}}; own.record = {in_browser}; try {{ own.record = {in_node}; }} catch (error) {{}}"
    );
    let body = format!(
        "var own = {name}; if (!own.record) {{ {find} }} try {{ own.record(marker, call); }} catch (error) {{}}"
    );
    Collector {
        name: name.into(),
        header: String::new(),
        footer: format!("\n// @ts-ignore\nfunction {name}(marker, ...call) {{ {body} }}\n"),
    }
}

/// The strings of the list that follows a key, in JSON or in code.
fn list_after(text: &str, key: &regex::Regex) -> Vec<String> {
    let list = key.find(text).and_then(|found| pattern!(r#"^(?:[^\]"']|"[^"]*"|'[^']*')*"#).find(&text[found.end()..]));
    let strings = pattern!(r#""([^"]*)"|'([^']*)'"#).captures_iter(list.map_or("", |list| list.as_str()));
    strings.map(|found| found.extract::<1>().1[0].to_owned()).collect()
}

pub(super) fn exclusions(project: &Project<'_>) -> Exclusions {
    let package = project.data("package.json");
    let own = [".nycrc", ".nycrc.json", ".c8rc", ".c8rc.json"].map(|name| data::value("rc.json", &project.text(name)));
    let of_tools = own.iter().flatten().chain([&package["nyc"], &package["c8"]]);
    let mut paths: Vec<String> = of_tools.flat_map(|settings| data::strings(&settings["exclude"])).collect();
    let names = ["jest", "vitest", "vite"]
        .map(|tool| ["js", "ts", "cjs", "mjs", "mts", "json"].map(|end| format!("{tool}.config.{end}")));
    let settings =
        names.iter().flatten().map(|name| project.text(name)).chain(package.get("jest").map(Value::to_string));
    for text in settings.filter(|text| !text.is_empty()) {
        paths.extend(list_after(&text, pattern!(r"coverage\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?\bexclude\s*:\s*\[")));
        let collected = list_after(&text, pattern!(r#"collectCoverageFrom"?\s*:\s*\["#));
        paths.extend(collected.iter().filter_map(|glob| Some(glob.strip_prefix('!')?.replace("<rootDir>/", ""))));
        // These are regular expressions, but nearly always parts of a path.
        for part in list_after(&text, pattern!(r#"coveragePathIgnorePatterns"?\s*:\s*\["#)) {
            let part = part.replace("<rootDir>", "").replace(['\\', '$'], "").replace(".*", "*");
            paths.extend([format!("*{part}*"), format!("{}*", part.trim_start_matches('/'))]);
        }
    }
    Exclusions { paths, lines: Vec::new() }
}
