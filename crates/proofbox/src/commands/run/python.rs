//! `run --mode python`.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use proofbox_python::Program;
use proofbox_report::LimitSettings;
use proofbox_report::text::printable;
use proofbox_sandbox::{Dirs, Operator};

use super::ending;
use crate::commands::read_input;
use crate::failure::{Exit, Failure};
use crate::render;

#[derive(clap::Args)]
#[command(next_help_heading = "Restricted Python")]
#[group(id = "python")]
pub struct Flags {
    /// A variable to start with: JSON, plain text, or @FILE for either from a file
    #[arg(long, value_name = "NAME=VALUE")]
    input: Vec<String>,
    /// Start with what earlier programs of this name defined, and keep what this one defines
    #[arg(long, value_name = "NAME")]
    state: Option<String>,
    /// Forget that state first
    #[arg(long, requires = "state")]
    fresh: bool,
}

impl Flags {
    pub fn is_empty(&self) -> bool {
        self.input.is_empty() && self.state.is_none()
    }
}

fn text_of(file: &Path) -> Result<String, Failure> {
    let text = String::from_utf8(read_input(file)?)
        .map_err(|_| Failure::input(format!("{} is not UTF-8; save it as that", file.display())))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn input(given: &String) -> Result<(String, String), Failure> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let (name, text) = given
        .split_once('=')
        .filter(|(name, _)| is_name(name))
        .ok_or_else(|| Failure::input(format!("{given:?} names no variable; write it like --input prices=[1,2]")))?;
    let text = text.strip_prefix('@').map_or_else(|| Ok(text.to_owned()), |file| text_of(file.as_ref()))?;
    Ok((name.into(), text))
}

pub fn run(
    dirs: &Dirs,
    operator: &Operator,
    command: &[OsString],
    flags: Flags,
    limits: &LimitSettings,
    json: bool,
) -> Exit {
    let (name, code) = match command {
        [flag, code] if flag == "-c" => ("<string>".into(), code.to_string_lossy().into_owned()),
        [file] if file != "-c" => (file.to_string_lossy().into_owned(), text_of(file.as_ref())?),
        _ => {
            return Err(Failure::input(
                "python mode takes `-c CODE`, a file, or - for standard input; pass values with --input",
            ));
        }
    };
    let program = Program { name, code, inputs: flags.input.iter().map(input).collect::<Result<_, _>>()? };
    flags.state.as_ref().filter(|_| flags.fresh).map(|state| proofbox_python::forget(dirs, state)).transpose()?;
    let (limits, mut printed) = (proofbox_python::limits(limits), Vec::new());
    let mut print = |bytes: &[u8]| if json { printed.write_all(bytes) } else { std::io::stdout().write_all(bytes) };
    let computed =
        proofbox_python::run(dirs, operator, program, flags.state.as_deref(), limits, &mut print, &|| false)?;
    let _ = std::io::stdout().flush();
    if json {
        let mut result = ending::json(&computed.outcome);
        result["stdout"] = String::from_utf8_lossy(&printed).into();
        (result["value"], result["error"]) = (computed.value.map(|(value, _)| value).into(), computed.error.into());
        render::print_json(&result);
    } else if let Some(error) = &computed.error {
        let _ = writeln!(std::io::stderr(), "{}", printable(error));
    }
    Ok(ending::tell(&computed.outcome, &limits, None))
}
