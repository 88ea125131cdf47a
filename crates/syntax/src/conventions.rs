//! The differences between languages that the shared walks over syntax trees need to know.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImportStyle {
    /// `import a.b`, and `from ..a import b`.
    Dotted,
    /// `"./a/b"` names a file.
    FilePaths,
    /// `use a::b`.
    UseDeclarations,
    /// `"host/a/b"` names a folder, whose files see each other without imports.
    PackagePaths,
}

pub struct Conventions {
    pub imports: ImportStyle,
    /// Stems of the files that are imported under their folder's name.
    pub index_files: &'static [&'static str],
    /// Only names with a capital are public.
    pub exports_by_capital: bool,
    /// How the names of constructors begin. `None` if a type is called by its own name.
    pub constructor_prefix: Option<&'static str>,
    /// A later function replaces an earlier one of the same name.
    pub allows_redefinition: bool,
    /// A test class may inherit the helpers of another.
    pub inherits_helpers: bool,
    /// A block's last expression is its value.
    pub blocks_have_values: bool,
    /// `as` converts a value, and does not only name its type.
    pub casts_convert: bool,
    /// Tests are marked by attributes, not by their names, and may stand in any source file.
    pub has_inline_tests: bool,
    /// Tests are known by titles, which may be computed, and not by the names of functions.
    pub tests_have_titles: bool,
    /// The runner calls a function named `setup` before tests.
    pub has_setup_hook: bool,
    /// `assert` is a statement, so a test cannot replace it.
    pub has_assert_statement: bool,
    /// What opens and closes a stretch of text that does nothing.
    pub block_comment: [&'static str; 2],
    pub mutations: Mutations,
}

/// How mutations are spelled.
pub struct Mutations {
    pub negate: fn(&str) -> String,
    pub has_not_in: bool,
    pub empty_statement: &'static str,
    pub empty_return: &'static str,
    /// The kinds of returned node for which `empty_return` is not tried.
    pub kept_returns: &'static [&'static str],
}

impl Conventions {
    pub const DEFAULT: Self = Self {
        imports: ImportStyle::FilePaths,
        index_files: &[],
        exports_by_capital: false,
        constructor_prefix: None,
        allows_redefinition: false,
        inherits_helpers: false,
        blocks_have_values: false,
        casts_convert: false,
        has_inline_tests: false,
        tests_have_titles: true,
        has_setup_hook: false,
        has_assert_statement: false,
        block_comment: ["/* ", "*/"],
        mutations: Mutations {
            negate: |condition| {
                if condition.starts_with('(') { format!("(!({condition}))") } else { format!("!({condition})") }
            },
            has_not_in: false,
            empty_statement: ";",
            empty_return: "return undefined;",
            kept_returns: &["null", "undefined", "true", "false", "expression_list"],
        },
    };
}
