//! Shell completions and manual pages, made from the command line's own definition.

use std::path::PathBuf;

use clap_complete::Shell;

use crate::failure::{Exit, Failure};
use crate::{reference, render};

#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Where to write a page for each command, such as ~/.local/share/man/man1
    folder: PathBuf,
    /// Write the reference of commands, settings and findings as Markdown instead
    #[arg(long)]
    markdown: bool,
}

pub fn completions(args: &Completions, mut cli: clap::Command) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "proofbox", &mut script);
    render::print(&String::from_utf8_lossy(&script));
    Ok(0)
}

pub fn man(Man { folder, markdown }: &Man, cli: clap::Command) -> Exit {
    let written = std::fs::create_dir_all(folder).and_then(|()| match markdown {
        true => reference::pages(cli).iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text)),
        false => clap_mangen::generate_to(cli, folder),
    });
    let wrong = |cause| format!("cannot write to {}: {cause}; name another folder", folder.display());
    written.map(|()| 0).map_err(|cause| Failure::input(wrong(cause)))
}
