use std::path::PathBuf;

use proofbox_page::Bundle;
use proofbox_sandbox::Dirs;
use proofbox_store::{Claims, PublicKey};
use serde_json::{Value, json};

use super::read_input;
use crate::failure::{Exit, Failure, REFUSED};
use crate::render::{self, colour_of};

#[derive(clap::Args)]
pub struct Args {
    /// A token, a report that holds one, or an exported check; - reads standard input
    #[arg(value_name = "TOKEN-FILE")]
    file: PathBuf,
    /// The signer's public key, from `proofbox key public` [default: this machine's]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The full name of the base commit that it must be about
    #[arg(long, value_name = "COMMIT")]
    base: Option<String>,
    /// The full name of the tree that it must be about
    #[arg(long)]
    tree: Option<String>,
    /// Print what it states as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Exit {
    let verified = verify(args);
    if args.json {
        render::print_json(&json!({"schema": 1, "sound": verified.is_ok(), "claims": verified.as_ref().ok()}));
    }
    let claims = verified.map_err(|failure| Failure { status: REFUSED, ..failure })?;
    if !args.json {
        let Claims { verdict, check, base, tree, created, .. } = &claims;
        let (colour, reasons) =
            (colour_of(*verdict), claims.reasons.iter().map(|kind| format!(" {kind}")).collect::<String>());
        render::print(&format!(
            "A sound token: {colour}{verdict}{colour:#}{reasons}\n  check  {check}, {created}\n  base   {base}\n  tree   {tree}\n"
        ));
    }
    Ok(claims.verdict.exit_code())
}

fn verify(args: &Args) -> Result<Claims, Failure> {
    let key = match &args.key {
        Some(file) => PublicKey::parse(&String::from_utf8_lossy(&read_input(file)?)).ok_or_else(|| {
            Failure::input(format!("{} is no Ed25519 public key; get one with `proofbox key public`", file.display()))
        })?,
        None => PublicKey::of_this_machine(&Dirs::from_environment()?)?,
    };
    let unsound = |why: String| Failure::input(format!("the token is not sound: {why}"));
    let file = read_input(&args.file)?;
    let document: Value = if Bundle::is_one(&file) {
        exported_report(&file, &key).map_err(|why| Failure::input(format!("the file {why}")))?
    } else {
        serde_json::from_slice(&file).map_err(|cause| unsound(format!("it is no JSON: {cause}")))?
    };
    let claims = key.verify(document.get("token").unwrap_or(&document)).map_err(unsound)?;
    let stated = json!({"id": claims.check, "verdict": claims.verdict, "base": claims.base, "tree": claims.tree});
    if document.get("token").is_some()
        && ["id", "verdict", "base", "tree"].iter().any(|key| document[key] != stated[key])
    {
        return Err(Failure::input("the report says something other than its token; trust the token alone"));
    }
    for (what, wanted, stated) in [("base", &args.base, &claims.base), ("tree", &args.tree, &claims.tree)] {
        if wanted.as_ref().is_some_and(|wanted| wanted != stated.as_str()) {
            return Err(Failure::input(format!(
                "the token is about another {what}, {stated}; names must be given in full"
            )));
        }
    }
    Ok(claims)
}

fn exported_report(file: &[u8], key: &PublicKey) -> Result<Value, String> {
    let unsound = |why: String| format!("is not sound: {why}");
    let bundle = Bundle::read(file).map_err(unsound)?;
    if !Bundle::is_sealed_by(file, key) {
        return Err(unsound(
            "it was altered, or signed with another key; name the signer's public key with --key".into(),
        ));
    }
    let report = &bundle.report;
    report.evidence.iter().try_for_each(|one| bundle.evidence(one).map(drop)).map_err(unsound)?;
    let token =
        report.token.as_ref().ok_or(format!("is sound, and its verdict is {}, which has no token", report.verdict))?;
    if key.verify(token).is_ok_and(|claims| claims.evidence != report.evidence) {
        return Err(unsound("its evidence is not what its token covers".into()));
    }
    report
        .decision
        .iter()
        .for_each(|decision| render::warn(&format!("the file records a decision: {}", render::decision(decision))));
    Ok(json!(report))
}
