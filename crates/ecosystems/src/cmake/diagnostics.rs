//! Reads the errors of CMake and of linkers. Those of compilers are in the GNU format, which is read for every build.

use proofbox_syntax::pattern;

use crate::traits::checker::{Checker, Diagnostics, errors_matching};

pub(super) struct Configure;

impl Checker for Configure {
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let error = pattern!(
            r"(?m)^CMake Error at (?<path>[^\n]+?):(?<line>\d+)(?: \(\w+\))?:\n(?<message>.+)\n(?<detail>(\n?  .*\n)+)?"
        );
        let errors = errors_matching(error, output);
        // Nothing is compiled after such an error.
        Diagnostics { incomplete: !errors.is_empty(), errors }
    }
}

pub(super) struct Linker;

impl Checker for Linker {
    /// Only in a build of CMake's: other compilers quote the linker inside an error of their own.
    fn diagnostics(&self, output: &str) -> Diagnostics {
        let error = pattern!(
            r"(?m)^(?:\S*ld: )?(?:(?<path>[^\s:]+):(?<line>\d+)(?::\(\S+\))?|\S+): (?<message>(?:undefined reference to|multiple definition of) [`'][^'\n]+')"
        );
        let errors = if output.contains("CMakeFiles/") { errors_matching(error, output) } else { Vec::new() };
        Diagnostics { errors, incomplete: false }
    }
}
