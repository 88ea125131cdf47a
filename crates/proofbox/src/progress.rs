//! Shows on standard error what a check is doing, and the latest line of a long command: with a spinner on a terminal,
//! and elsewhere as a line now and then.

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use proofbox_report::text::one_line;
use proofbox_report::units::show_duration;
use proofbox_store::Progress;

use crate::{logging, render};

/// Without a terminal, a step is shown once it has taken this long, and then again at this interval.
const FIRST_LINE_AFTER: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(15);

pub enum Indicator {
    Spinner(ProgressBar),
    Lines(Sender<Update>),
}

pub enum Update {
    Step(String),
    Output(String),
}

struct CurrentStep {
    doing: String,
    began: Instant,
    output: Option<String>,
    /// How often it has been shown.
    lines: u32,
}

impl CurrentStep {
    fn due(&self) -> Instant {
        self.began + if self.lines == 0 { FIRST_LINE_AFTER } else { INTERVAL * self.lines }
    }

    fn next_line(&mut self) -> String {
        let taken = INTERVAL * self.lines;
        self.lines += 1;
        let output = self.output.as_ref().map(|line| format!(": {line}")).unwrap_or_default();
        if taken.is_zero() { self.doing.clone() } else { format!("{} ({}){output}", self.doing, show_duration(taken)) }
    }
}

fn print_lines(updates: &Receiver<Update>) {
    let mut current = None::<CurrentStep>;
    loop {
        let wait = current.as_ref().map_or(INTERVAL, |step| step.due().saturating_duration_since(Instant::now()));
        match (updates.recv_timeout(wait), &mut current) {
            (Ok(Update::Step(doing)), _) => {
                current = Some(CurrentStep { doing, began: Instant::now(), output: None, lines: 0 })
            }
            (Ok(Update::Output(line)), Some(step)) => step.output = Some(line),
            (Err(RecvTimeoutError::Timeout), Some(step)) => render::warn(&step.next_line()),
            (Err(RecvTimeoutError::Disconnected), _) => return,
            (_, None) => {}
        }
    }
}

impl Indicator {
    pub fn start() -> Self {
        // A spinner would overwrite the log.
        if std::io::stderr().is_terminal() && !logging::is_on() {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {prefix}  {wide_msg:.dim}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            return Self::Spinner(ProgressBar::new_spinner().with_style(style));
        }
        let (sender, updates) = mpsc::channel();
        std::thread::spawn(move || print_lines(&updates));
        Self::Lines(sender)
    }

    /// On a terminal, also shows how many of `total` items are done.
    pub fn with_bar(total: usize) -> Self {
        let indicator = Self::start();
        if let Self::Spinner(bar) = &indicator {
            let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {elapsed:>3} {prefix}  {wide_msg:.dim}");
            bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.set_length(total as u64);
        }
        indicator
    }

    pub fn advance(&self) {
        if let Self::Spinner(bar) = self {
            bar.inc(1);
        }
    }

    /// Hides the indicator while `print` writes to the terminal.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match self {
            Self::Spinner(spinner) => spinner.suspend(print),
            Self::Lines(_) => print(),
        }
    }
}

impl Progress for Indicator {
    fn step(&self, doing: &str) {
        match self {
            Self::Spinner(spinner) => {
                spinner.set_prefix(one_line(doing));
                spinner.set_message("");
                spinner.enable_steady_tick(Duration::from_millis(100));
            }
            Self::Lines(sender) => _ = sender.send(Update::Step(doing.to_owned())),
        }
    }

    fn output(&self, line: &str) {
        match self {
            Self::Spinner(spinner) => spinner.set_message(one_line(line)),
            Self::Lines(sender) => _ = sender.send(Update::Output(one_line(line))),
        }
    }

    fn warn(&self, message: &str) {
        self.suspend(|| render::warn(message));
    }
}

impl Drop for Indicator {
    fn drop(&mut self) {
        if let Self::Spinner(spinner) = self {
            spinner.finish_and_clear();
        }
    }
}
