//! The log on standard error, which `-v` or `PROOFBOX_LOG` switches on.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::failure::Failure;

const VARIABLE: &str = "PROOFBOX_LOG";
/// The prefix of the names of proofbox's crates.
const OWN_CRATES: &str = "proofbox";

/// A bare level is for proofbox's own crates, because the libraries below them may log credentials.
fn parse(directives: &str) -> Result<Targets, Failure> {
    let wrong = || {
        Failure::input(format!(
            "{VARIABLE}={directives:?} is no filter; write it like `debug` or `proofbox_check=debug`"
        ))
    };
    let directive = |text: &str| {
        let (target, level) = text.split_once('=').unwrap_or((OWN_CRATES, text));
        Ok((target.trim().to_owned(), level.trim().parse::<LevelFilter>().map_err(|_| wrong())?))
    };
    directives.split(',').filter(|text| !text.trim().is_empty()).map(directive).collect()
}

/// `verbosity` is how often `-v` was given. It overrides `PROOFBOX_LOG`.
pub fn start(verbosity: u8) -> Result<(), Failure> {
    let directives = match verbosity {
        0 => std::env::var(VARIABLE).unwrap_or_default(),
        1 => "info".into(),
        _ => "debug".into(),
    };
    if !directives.trim().is_empty() {
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
        tracing_subscriber::registry().with(parse(&directives)?).with(lines).init();
    }
    Ok(())
}

pub fn is_on() -> bool {
    LevelFilter::current() > LevelFilter::WARN
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    #[test]
    fn a_bare_level_leaves_libraries_silent() {
        let filter = super::parse("INFO, proofbox_check=debug,").expect("a filter");
        assert!(filter.would_enable("proofbox_workspace::command", &Level::INFO));
        assert!(filter.would_enable("proofbox_check::run", &Level::DEBUG));
        assert!(!filter.would_enable("proofbox_workspace::command", &Level::DEBUG));
        assert!(!filter.would_enable("kube_client", &Level::ERROR));
        assert!(super::parse("loud").is_err_and(|failure| failure.message.contains("write it like")));
    }
}
