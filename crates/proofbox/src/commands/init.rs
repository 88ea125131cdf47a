use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use proofbox_gate::Gate;
use proofbox_model::text::printable;
use proofbox_sandbox::Dirs;

use super::current_folder;
use crate::failure::{Exit, Failure};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Only print it
    #[arg(long)]
    print: bool,
    /// Replace an existing proofbox.toml
    #[arg(long, conflicts_with = "print")]
    force: bool,
}

pub fn run(args: &Args) -> Exit {
    let (path, text) = Gate::open(&Dirs::from_environment()?, &current_folder()?)?.detected_policy()?;
    if !args.print {
        if args.force {
            // Removing first keeps a link of that name from being followed.
            let _ = fs::remove_file(&path);
        }
        File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|cause| {
            match cause.kind() {
                ErrorKind::AlreadyExists => Failure::input(format!(
                    "{} exists; compare with --print, or replace it with --force",
                    path.display()
                )),
                _ => Failure::input(format!("cannot write {}: {cause}; use --print", path.display())),
            }
        })?;
    }
    render::print(&printable(&text));
    if !args.print {
        render::warn(&format!("wrote {}; it takes effect once it is committed to the base", path.display()));
    }
    Ok(0)
}
