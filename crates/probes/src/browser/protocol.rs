//! The DevTools protocol, over Chromium's pipe: JSON messages that each end with a NUL.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::journal::Journal;
use crate::sandbox::{ProbeSandbox, Running, StepError, feeder, pump};

const NAMES: [&str; 5] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
/// Chromium's own sandbox is off, because it needs namespaces that proofbox's sandbox forbids. The other flags disable
/// background network traffic, and make screenshots repeatable.
const LAUNCH: &str = r#"profile=$(mktemp -d) && HOME=$profile exec "$1" --headless --no-sandbox --no-zygote --disable-gpu --remote-debugging-pipe \
    --user-data-dir="$profile" --no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-quic \
    --disable-extensions --disable-breakpad --disable-dev-shm-usage --no-pings --password-store=basic --ignore-certificate-errors --mute-audio \
    --disable-features=Translate,OptimizationHints,AutofillServerCommunication,MediaRouter,NetworkTimeServiceQuerying,HttpsUpgrades \
    --host-resolver-rules='MAP update.googleapis.com ~NOTFOUND' --hide-scrollbars --force-color-profile=srgb --disable-lcd-text --lang=en-US about:blank 3<&0 4>&1 </dev/null >&2"#;
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 64 << 20;

pub(super) struct Connection {
    sandbox: ProbeSandbox,
    running: Running,
    requests: Sender<Vec<u8>>,
    messages: Receiver<Value>,
    sent: u64,
    /// The tab that calls go to.
    pub session: Option<String>,
    pub journal: Journal,
}

impl Connection {
    pub fn open(sandbox: &ProbeSandbox) -> Result<Self, StepError> {
        let (running, input, output) = sandbox.spawn(LAUNCH, &[&sandbox.find(&NAMES, "chromium")?], None)?;
        let ((sender, messages), mut pending) = (mpsc::sync_channel(1000), Vec::new());
        pump(output, move |bytes| {
            for piece in bytes.split_inclusive(|byte| *byte == 0) {
                pending.extend(if pending.len() < MAX_BYTES { piece } else { &[] });
                if piece.ends_with(&[0]) {
                    let message = std::mem::take(&mut pending);
                    let _ = serde_json::from_slice(&message[..message.len() - 1]).map(|message| sender.send(message));
                }
            }
        });
        Ok(Self {
            sandbox: sandbox.clone(),
            running,
            requests: feeder(input),
            messages,
            sent: 0,
            session: None,
            journal: Journal::default(),
        })
    }

    fn send(&mut self, method: &str, params: &Value) -> u64 {
        self.sent += 1;
        let mut message = json!({"id": self.sent, "method": method, "params": params});
        self.session
            .iter()
            .filter(|_| !method.starts_with("Target."))
            .for_each(|session| message["sessionId"] = session.as_str().into());
        let _ = self.requests.send(format!("{message}\0").into());
        self.sent
    }

    /// Records an event, or returns a call's answer if one comes in time.
    pub fn listen(&mut self, time: Duration) -> Result<Option<Value>, StepError> {
        let message = match self.messages.recv_timeout(time) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) if self.running.status().is_none() => return Ok(None),
            Err(_) => return Err(format!("the browser has ended: {}", self.running.log_tail()).into()),
        };
        match message["method"].as_str() {
            None => return Ok(Some(message)),
            Some("Inspector.targetCrashed") => return Err("the page has crashed".into()),
            Some("Page.javascriptDialogOpening") => {
                _ = self.send("Page.handleJavaScriptDialog", &json!({"accept": true}))
            }
            Some(event) => self.journal.note(event, &message["params"]),
        }
        Ok(None)
    }

    /// `Ok(Err(_))` is an error that the browser returned.
    pub fn try_call(
        &mut self,
        method: &str,
        params: &Value,
        time: Duration,
    ) -> Result<Result<Value, String>, StepError> {
        let (id, began) = (self.send(method, params), Instant::now());
        while began.elapsed() < time && !self.sandbox.is_over() {
            if let Some(mut answer) = self.listen(Duration::from_millis(100))?.filter(|answer| answer["id"] == id) {
                return Ok(answer["error"]["message"]
                    .as_str()
                    .map(Into::into)
                    .map_or_else(|| Ok(answer["result"].take()), Err));
            }
        }
        Err("the page does not respond".into())
    }

    pub fn call(&mut self, method: &str, params: &Value) -> Result<Value, StepError> {
        self.try_call(method, params, TIMEOUT)?.map_err(|why| format!("the browser refuses {method}: {why}").into())
    }
}
