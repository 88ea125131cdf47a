//! `box drive`.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofbox_boxes::{Boxes, Drive};
use proofbox_report::text::printable;
use proofbox_report::{Step, parse_settings};

use super::store_here;
use crate::failure::{Exit, Failure, REFUSED};
use crate::progress::Indicator;
use crate::render::{self, DIM, GREEN, RED, inline};

#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// Each as in a probe: 'go = "http://localhost:8000"' 'type = "2", into = "Quantity"'
    #[arg(value_name = "STEP", value_parser = step)]
    steps: Vec<Step>,
    /// First close everything, forget the steps so far, and start the services anew
    #[arg(long)]
    restart: bool,
    /// Save the steps that have succeeded so far, as a probe in the box's proofbox.toml
    #[arg(long, value_name = "NAME")]
    save: Option<String>,
    /// Write a PNG of what was last used
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn step(text: &str) -> Result<Step, String> {
    #[derive(serde::Deserialize)]
    struct One {
        step: Step,
    }
    let table = if text.trim_start().starts_with('{') { text.into() } else { format!("{{ {text} }}") };
    parse_settings::<One>("", &format!("step = {table}"))
        .map(|one| one.step)
        .map_err(|wrong| format!("{}; write it like 'click = \"Pay\"'", wrong.message))
}

pub fn run(Args { name, steps, restart, save, picture, json }: Args) -> Exit {
    let driven = Boxes::of(&store_here()?).drive(&name, Drive { steps, restart, save }, &Indicator::start())?;
    if json {
        render::print_json(&driven);
    } else {
        driven.services.iter().for_each(|why| render::warn(why));
        for step in &driven.steps {
            let (colour, mark) = if step.passed { (GREEN, "✓") } else { (RED, "✗") };
            let said: String = printable(&step.text).lines().map(|line| format!("  {DIM}│{DIM:#} {line}\n")).collect();
            render::print(&format!("{colour}{mark}{colour:#} {}\n{said}", inline(&step.step)));
        }
        render::print(&printable(driven.view.trim_end()).lines().map(|line| format!("{line}\n")).collect::<String>());
        driven.saved.iter().for_each(|steps| {
            render::warn(&format!("saved a probe of {}", proofbox_report::text::count(steps.len(), "step")))
        });
    }
    if let Some(file) = picture {
        let png = driven.picture.as_ref().and_then(|png| STANDARD.decode(png).ok());
        let png = png.ok_or_else(|| {
            Failure::input("there is no picture, because nothing is open; start with go, terminal or desktop")
        })?;
        std::fs::write(&file, png)
            .map_err(|cause| Failure::input(format!("cannot write {}: {cause}; name another file", file.display())))?;
    }
    Ok(if driven.passed { 0 } else { REFUSED })
}
