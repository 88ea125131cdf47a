//! Shows on standard error what a check is doing: a spinner on a terminal, and elsewhere a line for each long step.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use proofbox_gate::Progress;
use proofbox_model::text::printable;

const LONG: Duration = Duration::from_secs(1);

pub enum Indicator {
    Spinner(ProgressBar),
    Lines(Sender<String>),
}

impl Indicator {
    pub fn start() -> Self {
        if std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            return Self::Spinner(ProgressBar::new_spinner().with_style(style));
        }
        let (sender, steps) = mpsc::channel::<String>();
        std::thread::spawn(move || {
            let mut current = None;
            loop {
                match steps.recv_timeout(LONG) {
                    Ok(step) => current = Some(step),
                    Err(RecvTimeoutError::Timeout) => current.take().iter().for_each(|step| crate::render::warn(step)),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Self::Lines(sender)
    }
}

impl Progress for Indicator {
    fn step(&self, doing: &str) {
        match self {
            Self::Spinner(spinner) => {
                spinner.set_message(printable(doing).replace('\n', " "));
                spinner.enable_steady_tick(Duration::from_millis(100));
            }
            Self::Lines(sender) => _ = sender.send(doing.to_owned()),
        }
    }

    fn warn(&self, message: &str) {
        match self {
            Self::Spinner(spinner) => spinner.suspend(|| crate::render::warn(message)),
            Self::Lines(_) => crate::render::warn(message),
        }
    }
}

impl Drop for Indicator {
    fn drop(&mut self) {
        if let Self::Spinner(spinner) = self {
            spinner.finish_and_clear();
        }
    }
}
