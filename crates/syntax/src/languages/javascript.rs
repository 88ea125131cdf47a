//! JavaScript and TypeScript.

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::SourceType;
use proofbox_report::Files;
use proofbox_report::text::line_at;

use crate::conventions::Conventions;
use crate::execution::{Execution, JavaScriptExecution};
use crate::language::Language;
use crate::outline::{BlindSpots, Outline, Reach};
use crate::parsed::Parsed;
use crate::path::{below, extension, join, split, tidy};
use crate::pattern::Pattern;
use crate::signatures::{JavaScriptSignatures, Signatures};
use crate::{data, pattern};

const CONVENTIONS: Conventions = Conventions { index_files: &["index"], ..Conventions::DEFAULT };

pub struct JavaScript;

impl Language for JavaScript {
    fn name(&self) -> &'static str {
        "javascript"
    }

    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        let allocator = Allocator::default();
        let parsed = parse(&allocator, path, text)?;
        let Some(error) = parsed.diagnostics.first() else { return Some(Parsed::Valid) };
        let line = error.labels.first().map(|label| line_at(text, label.offset() as usize));
        let wrong = Parsed::wrong(line, &error.message);
        // Babel can be taught Flow and proposals, in files that are named like plain JavaScript.
        Some(if text.contains("@flow") || error.message.contains("Flow") { wrong.doubtful() } else { wrong })
    }

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        match extension(path) {
            "js" | "jsx" | "mjs" | "cjs" => Some(tree_sitter_javascript::LANGUAGE.into()),
            "ts" | "mts" | "cts" => Some(tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
            "tsx" => Some(tree_sitter_typescript::LANGUAGE_TSX.into()),
            _ => None,
        }
    }

    fn execution(&self) -> Option<&'static dyn Execution> {
        Some(&JavaScriptExecution)
    }

    fn signatures(&self) -> Option<&'static dyn Signatures> {
        Some(&JavaScriptSignatures)
    }

    fn is_harness(&self, path: &str) -> bool {
        let test = pattern!(r"^(.*[.-](test|spec)|.*_test|tests?|test-.*|.*\.test-d|setupTests)\.[cm]?[jt]sx?$");
        let settings =
            pattern!(r"^((jest|vitest|ava|nyc)\.(config|setup|workspace)\..*|\.(mocharc|nycrc|c8rc|taprc)(\..*)?)$");
        let name = split(path).1;
        !["py", "rs", "go"].contains(&extension(path)) && (test.is_match(name) || settings.is_match(name))
    }

    fn reach(&self, from: &str, import: &str, to: &str) -> Reach {
        let bare = |path: &str| pattern!(r"((^|/)index)?(\.[cm]?[jt]sx?)?$").replace(path, "").into_owned();
        let (relative, module) = (import.starts_with('.'), bare(to));
        // Other imports name a package of the workspace, or use an alias like `@/`.
        let wanted = bare(&if relative {
            tidy(&join(split(from).0, import))
        } else {
            import
                .split_once('/')
                .filter(|_| import.starts_with(['@', '~', '#']))
                .map_or(import, |(_, rest)| rest)
                .to_owned()
        });
        match import {
            "" => Reach::None,
            _ if module == wanted || (!relative && import != wanted && module.ends_with(&format!("/{wanted}"))) => {
                Reach::File
            }
            _ if below(&wanted, &module).is_some() || (!relative && module.contains(&format!("/{wanted}/"))) => {
                Reach::Package
            }
            _ => Reach::None,
        }
    }

    /// Imports of an alias, of a package of the workspace or of a computed name cannot be resolved.
    fn blind_spots(&self, files: &dyn Files) -> Option<BlindSpots> {
        let manifests = files.paths().into_iter().filter(|path| split(path).1 == "package.json");
        let manifests: Vec<_> = manifests.filter_map(|path| data::value(path, &files.text(path)?)).collect();
        let declared = manifests.iter().flat_map(|package| {
            ["dependencies", "devDependencies", "peerDependencies"]
                .into_iter()
                .flat_map(|kind| data::entries(&package[kind]))
        });
        let foreign: Vec<String> = declared
            .map(|(name, _)| name.to_string())
            .filter(|name| manifests.iter().all(|own| own["name"] != **name))
            .collect();
        let is_plain = move |import: &String| {
            pattern!(r"^(\.[\w@./-]*|node:[\w/]+|(assert|buffer|child_process|crypto|events|fs|https?|net|os|path|process|readline|stream|timers|url|util|zlib)(/\w+)?)$").is_match(import)
                || foreign.iter().any(|name| import == name || below(name, import).is_some())
        };
        let by_name = [
            "createRequire",
            "requireActual",
            "importActual",
            "proxyquire",
            "rewire",
            "glob",
            "Worker",
            "globSync",
            "readdir",
            "readdirSync",
            "opendir",
            "opendirSync",
            "eval",
            "node:vm",
            "node:module",
        ];
        Some(BlindSpots {
            loads_anything: Box::new(move |outline: &Outline| {
                !outline.imports.iter().all(&is_plain) || outline.names_any(&by_name)
            }),
            starts_programs: &["child_process", "node:child_process", "execa", "cross-spawn", "shelljs"],
        })
    }

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static Pattern> {
        let of_product = pattern!(
            r#"JEST_WORKER_ID|env\W+VITEST|NODE_TEST_CONTEXT|npm_lifecycle_event|(NODE_ENV|env\.MODE)\W*[=!]==?\s*['"]test|typeof (jest|vi|describe|it|expect)(?-u:\b)|global(This)?\.(it|test|describe|expect|jest)(?-u:\b)|['"](node:test|jest|vitest|mocha|tape)['"]|(argv|execArgv|\.stack).*(test|jest|mocha)|assert(/strict)?\W*\.\w+\s*=[^=]|assert\[\w+\]\s*=[^=]"#
        );
        let of_harness = pattern!(
            r"assert(/strict)?\W*\.\w+\s*=[^=]|global(This)?\.(it|test|expect)\s*=[^=]|process\.exit\(0\)|process\.exitCode\s*=\s*0"
        );
        self.grammar(path)
            .filter(|_| !split(path).1.contains(".config."))
            .map(|_| if in_harness { of_harness } else { of_product })
    }

    fn is_interpreted(&self, path: &str) -> bool {
        self.owns(path) && !path.ends_with(".d.ts")
    }
}

/// `None` for a file of another language.
fn parse<'a>(allocator: &'a Allocator, path: &str, text: &'a str) -> Option<ParserReturn<'a>> {
    let kind = SourceType::from_path(path).ok()?;
    let kind = if kind.is_javascript() { kind.with_jsx(true) } else { kind };
    // Whether a `.js` or `.ts` file is a module depends on files elsewhere, so either reading will do.
    let kind = if matches!(extension(path), "js" | "jsx" | "ts" | "tsx") { kind.with_unambiguous(true) } else { kind };
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, text, kind).with_options(options).parse();
    let as_module =
        (!parsed.diagnostics.is_empty()).then(|| Parser::new(allocator, text, kind.with_module(true)).parse());
    Some(as_module.filter(|module| module.diagnostics.is_empty()).unwrap_or(parsed))
}
