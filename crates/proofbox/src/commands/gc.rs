use proofbox_model::text::count;
use proofbox_model::units::{parse_size, show_size};
use proofbox_sandbox::{Dirs, Operator, TempFolder};

use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// How much may stay [default: `cache` in proofbox's config.toml, or 20GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    budget: Option<u64>,
    /// Evict all that nothing needs now
    #[arg(long, conflicts_with = "budget")]
    all: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let operator = Operator::load(&dirs)?;
    let budget = if args.all { 0 } else { args.budget.unwrap_or(operator.cache) };
    TempFolder::sweep(&dirs);
    let done = proofbox_gate::gc::collect(&dirs, budget, true)?;
    if let Err(error) = proofbox_sandbox::docker::remove_outdated_images(&dirs, &operator) {
        render::warn(&format!("the images of evicted layers stay: {error}"));
    }
    if args.json {
        render::print_json(&done);
    } else {
        let (layers, freed, kept) =
            (count(done.evicted, "layer"), show_size(done.freed_bytes), show_size(done.kept_bytes));
        let why = if done.kept_bytes > budget { ", which boxes or running checks need" } else { "" };
        render::print(&format!("Evicted {layers} of {freed}. The cache holds {kept}{why}.\n"));
    }
    Ok(0)
}
