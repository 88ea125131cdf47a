use proofbox_sandbox::Dirs;

use super::{show, stored_record};
use crate::failure::Exit;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a check or a recorded run, the start of it, or `last`
    #[arg(default_value = "last")]
    id: String,
}

pub fn run(args: &Args) -> Exit {
    let dirs = Dirs::from_environment()?;
    render::print_stored(
        &show::evidence(&dirs, stored_record(&dirs, &args.id)?.evidence(), "diff")?,
        render::coloured_diff,
    );
    Ok(0)
}
