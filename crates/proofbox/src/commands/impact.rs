use std::fmt::Write;

use proofbox_report::Place;
use proofbox_report::text::count;
use proofbox_sandbox::Dirs;
use proofbox_store::Store;

use super::current_folder;
use crate::failure::Exit;
use crate::render::{self, BOLD, DIM, inline};

#[derive(clap::Args)]
pub struct Args {
    /// A file or a folder of the work tree, and perhaps one name in it
    #[arg(value_name = "PATH[:SYMBOL]")]
    target: String,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let here = current_folder()?;
    let named = args.target.split_once(':').filter(|_| !here.join(&args.target).exists());
    let (path, symbol) = named.map_or((args.target.as_str(), None), |(path, symbol)| {
        (path, Some(symbol.trim_start_matches(':')).filter(|name| !name.is_empty()))
    });
    let impact = proofbox_check::impact::of_path(
        &Store::open(&Dirs::from_environment()?, &here)?,
        None,
        &here.join(path),
        symbol,
    )?;
    if args.json {
        render::print_json(&impact);
        return Ok(0);
    }
    let place = |place: &Place| {
        format!(
            "  {}:{}  {DIM}{}{DIM:#}\n",
            inline(&place.path),
            place.line,
            inline(place.name.as_deref().unwrap_or_default())
        )
    };
    let mut out = String::new();
    for symbol in &impact.symbols {
        let _ = writeln!(
            out,
            "{BOLD}{}{BOLD:#} at {}:{} has {}",
            inline(&symbol.name),
            inline(&symbol.path),
            symbol.line,
            count(symbol.callers.len(), "use")
        );
        out.extend(symbol.callers.iter().map(place));
    }
    let _ = writeln!(out, "\n{BOLD}Imported by {}{BOLD:#}", count(impact.importers.len(), "file"));
    out.extend(impact.importers.iter().map(|path| format!("  {}\n", inline(path))));
    let _ = writeln!(
        out,
        "\n{BOLD}Reached by {}{}{BOLD:#}",
        if impact.truncated { "at least " } else { "" },
        count(impact.tests.len(), "test")
    );
    out.extend(impact.tests.iter().map(place));
    render::print(&out);
    Ok(0)
}
