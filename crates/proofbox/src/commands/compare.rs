use proofbox_sandbox::Dirs;

use super::stored_record;
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The ids of checks or recorded runs, or their starts
    #[arg(value_name = "ID", num_args = 2.., required = true)]
    ids: Vec<String>,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    let recorded = args.ids.iter().map(|id| stored_record(&dirs, id)).collect::<Result<Vec<_>, _>>()?;
    let comparison = proofbox_store::compare(&dirs, &recorded)?;
    if args.json {
        render::print_json(&comparison);
    } else {
        render::print(&render::compare::table(&comparison));
    }
    Ok(0)
}
