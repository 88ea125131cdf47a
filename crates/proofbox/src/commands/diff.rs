use proofbox_sandbox::Dirs;

use super::{show, stored_report};
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A check's id, the start of it, or `last`
    #[arg(default_value = "last")]
    id: String,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    render::print_stored(&show::evidence(&dirs, &stored_report(&dirs, &args.id)?, "diff")?, render::coloured_diff);
    Ok(0)
}
