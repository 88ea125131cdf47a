//! Says what a kind of finding means.

use proofbox_report::{Explanation, Kind};

use crate::failure::Exit;
use crate::render::{self, BOLD, DIM};

const WIDTH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// As a report labels it, such as untested [default: list them all]
    #[arg(value_name = "KIND")]
    kinds: Vec<Kind>,
}

fn in_full(kind: &Kind) -> String {
    let Explanation { effect, meaning, action, page } = kind.explanation();
    let wrapped = |text: &str, first| {
        textwrap::fill(text, textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent("    "))
    };
    let (meaning, action) = (wrapped(meaning, "    "), wrapped(action, "  → "));
    format!(
        "{BOLD}{kind}{BOLD:#}  {DIM}{effect}{DIM:#}\n{meaning}\n{action}\n    {DIM}In the manual: docs/{page}{DIM:#}\n"
    )
}

pub fn run(Args { kinds }: &Args) -> Exit {
    let line = |kind: Kind| format!("{BOLD}{kind:<16}{BOLD:#} {}\n", kind.explanation().effect);
    render::print(&match kinds.is_empty() {
        true => {
            Kind::all().into_iter().map(line).collect::<String>() + "\n`proofbox explain KIND` says more about one.\n"
        }
        false => kinds.iter().map(in_full).collect::<Vec<_>>().join("\n"),
    });
    Ok(0)
}
