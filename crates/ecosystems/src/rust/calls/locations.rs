//! The paths by which other crates name a library's items, as far as `pub mod` and `pub use` show.

use proofbox_calls::{Catalog, Location, Name, Role};
use proofbox_report::Files;
use proofbox_syntax::path::{below, join};
use proofbox_syntax::pattern;
use regex::Regex;

use crate::compiled_calls::read_tests;
use crate::project::Project;

/// The traits whose methods can be called without an import, and how.
pub(super) const TRAIT_METHODS: [(&str, &str, &str); 6] = [
    ("Display", "fmt", "to_string"),
    ("FromStr", "from_str", "from_str"),
    ("Default", "default", "default"),
    ("Ord", "cmp", "cmp"),
    ("PartialOrd", "partial_cmp", "partial_cmp"),
    ("PartialEq", "eq", "eq"),
];

pub(super) struct Library {
    /// The folder of its manifest.
    pub folder: String,
    pub name: String,
    /// In the first edition, a crate has to be declared before it is used.
    pub needs_declaration: bool,
    /// The path of each module, and its source.
    modules: Vec<(Vec<String>, String)>,
}

impl Library {
    /// The library that holds the first changed function.
    pub fn of(files: &dyn Files, catalog: &Catalog) -> Option<Self> {
        let path = &catalog.changed().next()?.path;
        let folder = path
            .rmatch_indices('/')
            .map(|(at, _)| &path[..at])
            .chain([""])
            .find(|folder| files.has(&join(folder, "Cargo.toml")))?;
        let manifest = Project { files, dir: folder }.data("Cargo.toml");
        let name = manifest["lib"]["name"].as_str().or(manifest["package"]["name"].as_str())?.replace('-', "_");
        let edition = &manifest["package"]["edition"];
        let needs_declaration = edition.is_null() || edition == "2015";
        let mut library = Self { folder: folder.into(), name, needs_declaration, modules: Vec::new() };
        library.modules = files
            .paths()
            .into_iter()
            .filter_map(|path| Some((library.module_of(path)?, files.text(path)?)))
            .take(500)
            .collect();
        library.modules.iter().any(|(module, _)| module.is_empty()).then_some(library)
    }

    fn module_of(&self, path: &str) -> Option<Vec<String>> {
        let inner = below(&join(&self.folder, "src"), path)?.strip_suffix(".rs")?;
        let parts = inner.trim_end_matches("/mod").split('/').filter(|_| inner != "lib");
        (inner != "main" && !inner.starts_with("bin/")).then(|| parts.map(Into::into).collect())
    }

    fn source(&self, module: &[String]) -> &str {
        self.modules.iter().find(|(own, _)| own == module).map_or("", |(_, source)| source)
    }

    fn says(&self, module: &[String], pattern: &str) -> bool {
        Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(self.source(module)))
    }

    /// The shortest public path of the module that offers an item.
    fn public_module(&self, module: &[String], item: &str) -> Option<String> {
        let is_public = |length: usize| {
            (0..length).all(|depth| self.says(&module[..depth], &format!(r"\bpub mod {}\b", module[depth])))
        };
        let offers = |length: &usize| {
            let exported = |inner: &String| format!(r"\bpub use [^;]*(\b{item}\b|\b{inner}::\*)");
            is_public(*length)
                && module.get(*length).is_none_or(|inner| self.says(&module[..*length], &exported(inner)))
        };
        let length = (0..=module.len()).find(offers)?;
        Some([std::slice::from_ref(&self.name), &module[..length]].concat().join("::"))
    }

    pub fn module_of_type(&self, name: &str) -> Option<String> {
        let declares = |source: &str| {
            pattern!(r"\bpub (?:struct|enum) (\w+)").captures_iter(source).any(|found| &found[1] == name)
        };
        self.public_module(&self.modules.iter().find(|(_, source)| declares(source))?.0, name)
    }
}

pub(super) fn locate(files: &dyn Files, catalog: &mut Catalog) {
    let Some(library) = Library::of(files, catalog) else { return };
    for function in catalog.functions.values_mut().filter(|function| function.is_public) {
        let of_trait = TRAIT_METHODS
            .iter()
            .find(|(name, method, _)| function.interface.as_deref() == Some(*name) && function.name == *method);
        let called = of_trait.map(|(.., called)| *called).or(function.interface.is_none().then_some(&function.name));
        let location =
            library.module_of(&function.path).zip(called).and_then(|(module, called)| match &function.owner {
                Some(owner) => {
                    Some(Name { module: library.module_of_type(owner)?, name: format!("{owner}::{called}") })
                }
                None => Some(Name { module: library.public_module(&module, called)?, name: called.into() }),
            });
        if called == Some("to_string") && function.role == Role::Method {
            (function.parameters, function.result) = (Vec::new(), "String".into());
        }
        function.location = location.map(|name| Location { name, is_internal: false });
    }
    let sources = || library.modules.iter().map(|(_, source)| source);
    let in_enums = sources().flat_map(|source| pattern!(r"(?ms)^pub enum .*?^\}").find_iter(source));
    let fields = sources().flat_map(|source| pattern!(r"\bpub (\w+):").captures_iter(source));
    let fields = fields.chain(in_enums.flat_map(|found| pattern!(r"\b([a-z_]\w*): ").captures_iter(found.as_str())));
    catalog.public_fields = fields.map(|found| found[1].to_owned()).collect();
    let paths = files
        .paths()
        .into_iter()
        .filter(|path| path.ends_with(".rs") && below(&library.folder, path).is_some())
        .collect();
    read_tests(
        files,
        paths,
        |path, text| if path.contains("tests") { 0 } else { text.find("#[cfg(test)]").unwrap_or(text.len()) },
        catalog,
    );
}
