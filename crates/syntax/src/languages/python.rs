//! Python.

use proofbox_report::Files;
use proofbox_report::text::line_at;

use crate::conventions::{Conventions, ImportStyle, Mutations};
use crate::execution::{Execution, PythonExecution};
use crate::language::Language;
use crate::outline::{BlindSpots, Outline, Reach};
use crate::parsed::Parsed;
use crate::path::{extension, join, split};
use crate::pattern;
use crate::pattern::Pattern;
use crate::signatures::{PythonSignatures, Signatures};

const CONVENTIONS: Conventions = Conventions {
    imports: ImportStyle::Dotted,
    tests_have_titles: false,
    index_files: &["__init__", "__main__"],
    allows_redefinition: true,
    inherits_helpers: true,
    has_setup_hook: true,
    has_assert_statement: true,
    block_comment: ["r'''", "'''"],
    mutations: Mutations {
        negate: |condition| format!("not ({condition})"),
        has_not_in: true,
        empty_statement: "pass",
        empty_return: "return None",
        kept_returns: &["none", "true", "false", "integer"],
    },
    ..Conventions::DEFAULT
};

pub struct Python;

impl Language for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn parse(&self, path: &str, text: &str) -> Option<Parsed> {
        matches!(extension(path), "py" | "pyi").then(|| match ruff_python_parser::parse_module(text) {
            Ok(_) => Parsed::Valid,
            Err(error) => Parsed::wrong(Some(line_at(text, error.location.start().into())), error.error),
        })
    }

    fn grammar(&self, path: &str) -> Option<tree_sitter::Language> {
        (extension(path) == "py").then(|| tree_sitter_python::LANGUAGE.into())
    }

    fn execution(&self) -> Option<&'static dyn Execution> {
        Some(&PythonExecution)
    }

    fn signatures(&self) -> Option<&'static dyn Signatures> {
        Some(&PythonSignatures)
    }

    fn is_harness(&self, path: &str) -> bool {
        let name = split(path).1;
        Self::is_test_file(name)
            || ["conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc"]
                .contains(&name)
    }

    fn reach(&self, from: &str, import: &str, to: &str) -> Reach {
        let module = to.trim_end_matches(".py").trim_end_matches("/__init__");
        let (dots, named) =
            (import.len() - import.trim_start_matches('.').len(), import.trim_start_matches('.').replace('.', "/"));
        let wanted = if dots == 0 {
            named
        } else {
            join((0..dots).fold(from, |path, _| split(path).0), &named).trim_end_matches('/').to_owned()
        };
        let is_named = |path: &str| path == wanted || (dots == 0 && path.ends_with(&format!("/{wanted}")));
        match import {
            // Fixtures need no import.
            "" if split(to).1 == "conftest.py" && from.starts_with(split(to).0) => Reach::Package,
            "" => Reach::None,
            _ if is_named(module) => Reach::File,
            _ if module.match_indices('/').any(|(end, _)| is_named(&module[..end])) => Reach::Package,
            _ => Reach::None,
        }
    }

    fn may_run(&self, from: &str, outline: &Outline, to: &str) -> bool {
        let package = to.strip_suffix("__init__.py");
        let name = split(to.trim_end_matches(".py").trim_end_matches("/__init__")).1;
        let runs_it = |import: &String| {
            // Every package on the way to a module runs too.
            let on_the_way = import.match_indices('.').map(|(end, _)| &import[..end]).filter(|_| package.is_some());
            match on_the_way.chain([import.as_str()]).map(|import| self.reach(from, import, to)).max() {
                Some(Reach::File) => true,
                Some(Reach::Package) => outline.names_any(&[name]) || import.ends_with('*'),
                _ => false,
            }
        };
        extension(from) == "py"
            && (package.is_some_and(|folder| from.starts_with(folder)) || outline.imports.iter().any(runs_it))
    }

    fn blind_spots(&self, _files: &dyn Files) -> Option<BlindSpots> {
        const BY_NAME: [&str; 9] = [
            "import_module",
            "__import__",
            "runpy",
            "pkgutil",
            "entry_points",
            "spec_from_file_location",
            "import_string",
            "importorskip",
            "pytest_plugins",
        ];
        // Django finds models, views and migrations by itself.
        let by_name = |outline: &Outline| {
            outline.names_any(&BY_NAME) || outline.imports.iter().any(|import| import.starts_with("django."))
        };
        Some(BlindSpots {
            loads_anything: Box::new(by_name),
            starts_programs: &[
                "subprocess",
                "multiprocessing",
                "pexpect",
                "system",
                "popen",
                "Popen",
                "create_subprocess_exec",
            ],
        })
    }

    fn signs(&self, path: &str, in_harness: bool) -> Option<&'static Pattern> {
        let of_product = pattern!(
            r#"(?m)PYTEST_\w+|['"] (not )?in sys\.argv\[0\]|test.*['"] (not )?in sys\.modules|['"](_?pytest|unittest|py\.test)(?-u:\b)[\w.]*['"]|^\s*(import|from)\s+(_?pytest|unittest)(?-u:\b)|(co_name|co_filename|\.function|\.filename|argv).*['"]test|def __eq__\(.*:\s+return True(?-u:\b)|builtins\.AssertionError\s*="#
        );
        let of_harness = pattern!(
            r"\.outcome\s*=[^=]|(?-u:\b)(exitstatus|testsfailed)\s*=[^=]|force_result|\.excinfo\s*=[^=]|def (pytest_pyfunc_call|assert(Equal|True|False|In|Is|Raises)\()|\.(runtest|_?obj|assert\w+)\s*=[^=]|os\._exit\(0"
        );
        (extension(path) == "py").then_some(if in_harness { of_harness } else { of_product })
    }

    fn is_interpreted(&self, path: &str) -> bool {
        self.owns(path)
    }

    fn is_shared_fixture(&self, path: &str) -> bool {
        split(path).1 == "conftest.py"
    }

    fn awaits_tests(&self, source: &str) -> bool {
        pattern!(r"(?i)asyncio|anyio|trio|AsyncTest").is_match(source)
    }

    /// The order of a set depends on the hash seed.
    fn nondeterminism(&self) -> Option<&'static Pattern> {
        Some(pattern!(r"(?-u:\b)((list|tuple|join|iter|enumerate|zip)\(|for [\w, ]+ in )(frozen)?set\("))
    }
}

impl Python {
    pub fn is_test_file(name: &str) -> bool {
        pattern!(r"^(test_.*|.*_tests?|tests)\.py$").is_match(name)
    }
}
