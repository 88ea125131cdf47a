use proofbox_sandbox::Dirs;

use super::show;
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a check or a recorded run, the start of it, `last`, or an exported file
    #[arg(default_value = "last")]
    id: String,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    render::print_stored(&show::evidence_of(&dirs, &args.id, "diff")?, render::coloured_diff);
    Ok(0)
}
