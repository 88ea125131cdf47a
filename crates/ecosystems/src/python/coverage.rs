//! Python's collector of markers, and the settings of coverage.py.

use proofbox_syntax::changed::Collector;
use proofbox_syntax::data;

use crate::mounts::OUT;
use crate::project::Project;
use crate::traits::ecosystem::Exclusions;

/// The first instrumented module runs `proofbox_lines.py`, which makes `name` a builtin.
pub(super) fn collector(name: &str) -> Collector {
    let path = format!("__import__('os').environ.get('PROOFBOX_OUT', '{OUT}') + '/../tools/python/proofbox_lines.py'");
    let source = "__import__('importlib.machinery').machinery.SourceFileLoader('', path).get_data(path)";
    let run = format!("exec(compile({source}, '<proofbox_lines>', 'exec'), {{'__name__': '{name}'}})");
    let header = format!("hasattr(__import__('builtins'), '{name}') or (lambda path: {run})({path})");
    Collector { name: name.into(), header, footer: String::new() }
}

pub(super) fn exclusions(project: &Project<'_>) -> Exclusions {
    let pyproject = project.data("pyproject.toml");
    let files = [(".coveragerc", ""), ("setup.cfg", "coverage:"), ("tox.ini", "coverage:")];
    let files = files.map(|(name, prefix)| (data::ini(&project.text(name)), prefix));
    let values = |(section, key): (&str, &str)| {
        let of_file = |(ini, prefix): &(data::Ini, &str)| ini.get(&format!("{prefix}{section}"))?.get(key).cloned();
        let listed: Vec<String> = files.iter().filter_map(of_file).flatten().collect();
        [listed, data::strings(&pyproject["tool"]["coverage"][section][key])].concat()
    };
    let omitted = [("run", "omit"), ("report", "omit")].map(values).concat();
    // coverage.py matches absolute paths, so `*/a/*` also means a folder at the top.
    let globs = omitted.iter().flat_map(|list| list.split(',')).map(str::trim);
    let paths = globs.flat_map(|glob| [glob, glob.trim_start_matches("*/")]).map(Into::into).collect();
    Exclusions { paths, lines: [("report", "exclude_lines"), ("report", "exclude_also")].map(values).concat() }
}
