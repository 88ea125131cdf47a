//! Writes the worker's source: one line for each function, and one for each type whose objects can be made.

use std::collections::BTreeSet;
use std::fmt::Write;

use proofbox_calls::{Catalog, Function, Shape, Type};
use proofbox_report::Files;
use proofbox_syntax::path::join;
use proofbox_syntax::pattern;

use super::code::unwrapping;
use super::locations::Library;
use crate::compiled_calls::WORKER;
use crate::mounts::{TOOLS, WORK};
use crate::project::Project;
use crate::shell::quote;
use crate::traits::call_harness::WorkerSource;

struct Program<'a> {
    library: &'a Library,
    catalog: &'a Catalog,
}

impl Program<'_> {
    fn constructors<'c>(&'c self, class: &'c str) -> impl Iterator<Item = &'c Function> {
        let is_plain = |function: &&Function| {
            function
                .parameters
                .iter()
                .all(|one| !matches!(one.of.shape, Shape::Named(_)) && self.owned(&one.of).is_some())
        };
        self.catalog.callable().filter(move |function| function.makes(class)).filter(is_plain)
    }

    /// The type of a variable whose value, or a reference to it, a parameter takes. `None` if no literal can be written.
    fn owned(&self, of: &Type) -> Option<String> {
        let text = pattern!(r"'\w+\b ?").replace_all(&of.text, "");
        let text = text.trim_start_matches('&').trim_start_matches("mut ");
        let all_fit = |items: &[Type]| {
            items.iter().all(|item| !matches!(item.shape, Shape::Named(_)) && self.owned(item).is_some())
        };
        Some(match &of.shape {
            Shape::Named(name) => self.constructors(name).next().and(self.library.module_of_type(name))? + "::" + name,
            Shape::Text => "String".into(),
            Shape::Bytes => "Vec<u8>".into(),
            Shape::List(item) if all_fit(std::slice::from_ref(item)) => {
                format!("Vec<{}>", pattern!(r"'\w+\b ?").replace_all(&item.text, ""))
            }
            Shape::Tuple(items) | Shape::OneOf(items) if all_fit(items) => text.into(),
            Shape::Bool | Shape::Int(..) | Shape::Float | Shape::Char | Shape::Exactly(_) => text.into(),
            _ => return None,
        })
    }

    /// The statements that read the arguments, and the call.
    fn call(&self, function: &Function, receiver: &str) -> Option<(String, String)> {
        let (mut reading, mut arguments) =
            (format!("words.expect_count({})?; ", function.parameters.len()), Vec::new());
        for (place, parameter) in function.parameters.iter().enumerate() {
            let owned = self.owned(&parameter.of)?;
            // What a constructor borrows has to outlive this block.
            let borrow = if parameter.of.text.contains("mut ") {
                "&mut *"
            } else if parameter.of.text.starts_with('&') {
                "&*"
            } else {
                ""
            };
            let _ = write!(
                reading,
                "let a{place}: {}{owned} = Read::read(words)?; ",
                if borrow.is_empty() { "" } else { "&mut " }
            );
            arguments.push(format!("{borrow}a{place}"));
        }
        let name = &function.location.as_ref()?.name;
        let callee = if function.has_receiver() {
            format!("{receiver}.{}", name.last())
        } else {
            format!("{}::{}", name.module, name.name)
        };
        Some((reading, format!("{callee}({})", arguments.join(", "))))
    }

    fn arm(&self, function: &Function, takes_self: bool) -> Option<String> {
        let receiver = function.owner.as_ref().filter(|_| function.has_receiver());
        let receiver = if let Some(owner) = receiver { Some(self.owned(&Type::parse(owner))?) } else { None };
        let ((reading, mut call), result) = (self.call(function, "receiver")?, &function.result);
        let reading = receiver.iter().fold(reading, |reading, of| {
            reading.replacen("; ", &format!("; let mut receiver: {of} = Read::read(words)?; "), 1)
        });
        if result.starts_with("impl") && result.contains("Iterator") {
            call += ".take(50).collect::<Vec<_>>()";
        }
        let end = if pattern!(r"^[\w:]*Result\b").is_match(result) { "fallible" } else { "returned" };
        let altered =
            function.parameters.iter().enumerate().filter(|(_, parameter)| parameter.of.text.contains("mut "));
        let mut watched: String = altered.map(|(place, _)| format!("(\"{place}\", show!(*a{place})), ")).collect();
        watched += if receiver.is_some() && !takes_self { "(\"self\", show!(receiver))" } else { "" };
        Some(format!(
            "{} => {{ {reading}begin(); let end = {end}!({call}); Some(reply(end, &[{watched}])) }} // optional\n",
            function.id
        ))
    }

    fn reader(&self, class: &str, altering: &[&Function]) -> Option<String> {
        let arm = |function: &Function, ending: &str| {
            self.call(function, "object")
                .map(|(reading, call)| format!("{} => {{ {reading}{call}{ending} }} // optional\n", function.id))
        };
        let constructors: String = self
            .constructors(class)
            .filter_map(|function| arm(function, &unwrapping(function, ".ok()?", "?")))
            .collect();
        let steps: String = altering
            .iter()
            .filter(|function| function.owner.as_deref() == Some(class))
            .filter_map(|function| arm(function, ";"))
            .collect();
        Some(format!(
            "impl Read for {} {{ fn read(words: &mut Words) -> Option<Self> {{\nwords.next()?;\nlet mut object: Self = match words.number()? {{\n{constructors}_ => return None }};\n\
             for _ in 0..words.number()? {{ match words.number()? {{\n{steps}_ => return None }} }}\nSome(object) }} }}\n",
            self.owned(&Type::parse(class))?
        ))
    }
}

pub(super) fn source(files: &dyn Files, dir: &str, catalog: &Catalog) -> Option<WorkerSource> {
    let library = Library::of(files, catalog)?;
    let program = Program { library: &library, catalog };
    let takes = |function: &Function, receiver: &regex::Regex| {
        let text = files.text(&function.path).unwrap_or_default();
        receiver.is_match(&text.lines().skip(function.line as usize - 1).take(2).collect::<String>())
    };
    let altering: Vec<&Function> = catalog
        .callable()
        .filter(|function| function.has_receiver() && takes(function, pattern!(r"\(\s*&('\w+ )?mut self")))
        .collect();
    let leading: BTreeSet<u32> = catalog.changed().flat_map(|function| catalog.callers(function).into_keys()).collect();
    let owners: BTreeSet<&String> = leading.iter().filter_map(|id| catalog.functions[id].owner.as_ref()).collect();
    let wanted: Vec<&Function> = catalog
        .callable()
        .filter(|function| {
            leading.contains(&function.id) || function.owner.as_ref().is_some_and(|owner| owners.contains(owner))
        })
        .take(80)
        .collect();
    let arms: String = wanted
        .iter()
        .filter_map(|function| program.arm(function, takes(function, pattern!(r"\(\s*(mut )?self\b"))))
        .collect();
    let named = catalog
        .callable()
        .flat_map(|function| &function.parameters)
        .filter_map(|one| if let Shape::Named(name) = &one.of.shape { Some(name) } else { None });
    let classes: BTreeSet<&String> =
        named.chain(wanted.iter().filter_map(|function| function.owner.as_ref())).collect();
    let readers: String = classes.into_iter().filter_map(|class| program.reader(class, &altering)).collect();
    let text = format!(
        "{}\nextern crate {};\n{readers}fn call(words: &mut Words) -> Option<String> {{ match words.number()? {{\n{arms}_ => None }} }}\n",
        include_str!("worker.rs.in"),
        library.name
    );

    // The same selection of packages as the tests', so that nothing is compiled with other features.
    let all = if (Project { files, dir }).data("Cargo.toml")["workspace"].is_object() { " --workspace" } else { "" };
    let manifest = quote(&join(WORK, &join(&library.folder, "Cargo.toml"))).into_owned();
    let build = format!(
        "cat >{WORKER}.rs\n\
         grep -q proofbox_calls {manifest} || printf '\\n[[test]]\\nname = \"proofbox_calls\"\\npath = \"{WORKER}.rs\"\\nharness = false\\n' >>{manifest}\n\
         CARGO_BUILD_RUSTC_WRAPPER={TOOLS}/bin/proofbox-rustc cargo test{all} --test proofbox_calls --no-run --message-format short >{WORKER}.log 2>&1\n\
         cat {WORKER}.log\n\
         cp \"$(sed -n 's/.*Executable .*(\\(.*\\))$/\\1/p' {WORKER}.log)\" {WORKER}"
    );
    (!arms.is_empty()).then_some(WorkerSource { text, build })
}
