use proofbox_gate::PublicKey;
use proofbox_sandbox::Dirs;

use crate::failure::Exit;
use crate::render;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the public key that verifies this machine's tokens
    Public,
}

pub fn run(Command::Public: &Command) -> Exit {
    render::print(&PublicKey::of_this_machine(&Dirs::from_environment()?)?.pem());
    Ok(0)
}
