//! The streams of one command in a pod, over a WebSocket. Each message starts with the number of its stream.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender};
use tungstenite::Message;

use super::cluster::{Cluster, Refusal, TIMEOUT, request, with_timeout};
use crate::container::Execution;
use crate::{Context, Error, Size, locked};

const INPUT: u8 = 0;
const ERRORS: u8 = 2;
const STATUS: u8 = 3;
const RESIZE: u8 = 4;
const CLOSE: u8 = 255;
/// Pings keep proxies from dropping an idle connection, and tell an idle connection from a dead one.
const PING_EVERY: Duration = Duration::from_secs(20);

/// State shared by all commands of a pod.
#[derive(Default)]
pub(super) struct Health {
    /// proofbox has ended the pod.
    pub is_over: AtomicBool,
    /// Why a command ended without a status, if that happened before proofbox ended the pod.
    pub broken: Mutex<Option<String>>,
}

pub(super) struct Running {
    sender: Sender<Message>,
    relay: Mutex<Option<JoinHandle<i32>>>,
    has_ended: Arc<AtomicBool>,
}

fn message(stream: u8, bytes: &[u8]) -> Message {
    Message::binary([&[stream], bytes].concat())
}

fn exit_status(said: &[u8]) -> Result<i32, String> {
    let status: Value = serde_json::from_slice(said).unwrap_or_default();
    let cause =
        status["details"]["causes"].as_array().into_iter().flatten().find(|cause| cause["reason"] == "ExitCode");
    let code = cause.and_then(|cause| cause["message"].as_str()?.parse().ok());
    code.or((status["status"] == "Success").then_some(0))
        .ok_or_else(|| status["message"].as_str().unwrap_or_default().into())
}

/// `rest` is the path of an `exec` or an `attach`. `first` is sent before all other input. kube's own loop is not used:
/// it reads nothing while it waits to write, so a command with much input and output would deadlock.
pub(super) fn start(
    cluster: &Cluster,
    rest: &str,
    (first, tty): (Vec<u8>, bool),
    [stdin, mut stdout, mut stderr]: [File; 3],
    health: &Arc<Health>,
) -> Result<Result<Running, Refusal>, Error> {
    let path = cluster.path(&format!("{rest}&stdin=true&stdout=true&{}=true", if tty { "tty" } else { "stderr" }));
    let connection = match cluster
        .wait(with_timeout(async { cluster.client.connect(request("GET", &path, None)?).await }))
    {
        Ok(connection) if connection.supports_stream_close() => connection,
        Ok(_) => return Err(Error::new("the cluster cannot end a command's input", "use Kubernetes 1.30 or later")),
        Err(refusal) => return Ok(Err(refusal)),
    };
    let ((mut to, mut from), (sender, mut waiting)) = (connection.into_stream().split(), mpsc::channel(4));
    let writer = cluster.tasks.spawn(async move {
        while let Some(next) =
            tokio::time::timeout(PING_EVERY, waiting.recv()).await.unwrap_or(Some(Message::Ping(Default::default())))
        {
            to.send(next).await?;
        }
        Ok::<_, tungstenite::Error>(())
    });
    let feeder = sender.clone();
    let feed = move || {
        let (mut input, mut buffer) = ((&first[..]).chain(stdin), vec![0; 1 << 16]);
        while let Ok(length @ 1..) = input.read(&mut buffer) {
            feeder.blocking_send(message(INPUT, &buffer[..length])).ok()?;
        }
        // On a terminal, closing the input would close the output too.
        (!tty).then(|| feeder.blocking_send(message(CLOSE, &[INPUT])).ok())?
    };
    let (cluster, health, has_ended) = (cluster.clone(), Arc::clone(health), Arc::new(AtomicBool::new(false)));
    let ending = Arc::clone(&has_ended);
    let relay = move || {
        let mut silence = Duration::ZERO;
        let status = loop {
            const POLL_INTERVAL: Duration = Duration::from_millis(250);
            let next = cluster.wait(async { tokio::time::timeout(POLL_INTERVAL, from.next()).await });
            silence = if next.is_ok() { Duration::ZERO } else { silence + POLL_INTERVAL };
            match next {
                _ if health.is_over.load(Ordering::SeqCst) => break Ok(137),
                Ok(Some(Ok(Message::Binary(bytes)))) => match bytes.split_first() {
                    Some((&STATUS, said)) if !said.is_empty() => break exit_status(said),
                    // Like a broken pipe, except that the command is not told.
                    Some((&stream, piece)) => {
                        let to = if stream == ERRORS { &mut stderr } else { &mut stdout };
                        if to.write_all(piece).is_err() {
                            break Ok(141);
                        }
                    }
                    None => {}
                },
                Ok(Some(Ok(_))) => {}
                Ok(None | Some(Err(_))) => break Err("its connection broke".into()),
                Err(_) if silence > 3 * TIMEOUT => break Err("its connection fell silent".into()),
                Err(_) => {}
            }
        };
        writer.abort();
        let status = status.unwrap_or_else(|why| (locked(&health.broken).get_or_insert(why), 137).1);
        ending.store(true, Ordering::SeqCst);
        status
    };
    let relay =
        thread::Builder::new().spawn(feed).and_then(|_| thread::Builder::new().spawn(relay)).doing("start a thread")?;
    Ok(Ok(Running { sender, relay: Mutex::new(Some(relay)), has_ended }))
}

impl Execution for Running {
    fn wait(&self) -> i32 {
        locked(&self.relay).take().and_then(|relay| relay.join().ok()).unwrap_or(137)
    }

    fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    fn resize(&self, size: Size) {
        let _ = self
            .sender
            .try_send(message(RESIZE, json!({"Width": size.columns, "Height": size.rows}).to_string().as_bytes()));
    }
}
