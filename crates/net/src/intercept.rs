//! Terminates a sandbox's connection in proofbox, and speaks HTTP/1.1 to both sides.

use std::convert::Infallible;
use std::io;
use std::net::TcpStream;
use std::sync::Mutex;

use hyper::body::Incoming;
use hyper::client::conn::http1 as client;
use hyper::client::conn::http1::SendRequest;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::server::conn::http1 as server;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use proofbox_report::Traffic;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::authority::CLIENT;
use crate::connection::Call;
use crate::http_connection::{Body, Intercepted};
use crate::{Proxy, exchange, locked, upstream};

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

fn asynchronous(stream: &TcpStream) -> io::Result<Box<dyn Stream>> {
    stream.set_nonblocking(true)?;
    Ok(Box::new(tokio::net::TcpStream::from_std(stream.try_clone()?)?))
}

/// Each connection has its own thread, so a name lookup or fetching a secret may block.
pub(crate) fn serve(call: Call, inside: &TcpStream, is_tls: bool) -> io::Result<()> {
    let line = Intercepted { call, is_tls, upstream: Mutex::default(), upgrade: Mutex::default() };
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(line.serve(inside))
}

impl Intercepted {
    fn refuse(&self, why: &str) {
        self.call.record(Traffic { denied: Some(why.into()), ..self.call.line() });
    }

    async fn serve(&self, inside: &TcpStream) -> io::Result<()> {
        let mut stream = asynchronous(inside)?;
        if let Some(authority) = self.call.shared.authority.as_ref().filter(|_| self.is_tls) {
            let accepted = TlsAcceptor::from(authority.server(&self.call.name)?).accept(stream).await;
            let why = "proofbox reads the requests to it, and the program does not trust SSL_CERT_FILE or needs HTTP/2";
            stream = Box::new(accepted.inspect_err(|_| self.refuse(why))?);
        }
        let answer = service_fn(|request| async { Ok::<_, Infallible>(exchange::answer(self, request).await) });
        let mut http = server::Builder::new();
        let served =
            http.preserve_header_case(true).auto_date_header(false).serve_connection(TokioIo::new(stream), answer);
        if served.with_upgrades().await.is_err_and(|cause| cause.is_parse()) {
            self.refuse("only HTTP/1.1 may go there");
        }
        let Some((ours, theirs)) = locked(&self.upgrade).take() else { return Ok(()) };
        let (ours, theirs) = (ours.await.map_err(io::Error::other)?, theirs.await.map_err(io::Error::other)?);
        tokio::io::copy_bidirectional(&mut TokioIo::new(ours), &mut TokioIo::new(theirs)).await.map(drop)
    }

    /// The proxy that gets these requests in place of the host, if any.
    fn proxy(&self) -> Option<&Proxy> {
        upstream::takes_requests(&self.call.shared.policy, &self.call.name, self.call.port).filter(|_| !self.is_tls)
    }

    /// The error is a message for the user, and is already in the journal.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, String> {
        if let Some(proxy) = self.proxy() {
            let whole = format!(
                "http://{}/{}",
                self.call.name,
                request.uri().to_string().strip_prefix('/').unwrap_or_default()
            );
            *request.uri_mut() = whole.parse().map_err(|cause| self.unreachable(&cause))?;
            request
                .headers_mut()
                .extend(proxy.login().and_then(|login| Some((PROXY_AUTHORIZATION, login.parse().ok()?))));
        }
        let mut kept = locked(&self.upstream).take();
        let usable = match &mut kept {
            Some(sender) => sender.ready().await.is_ok(),
            None => false,
        };
        let mut sender = match kept.filter(|_| usable) {
            Some(sender) => sender,
            None => self.open().await?,
        };
        self.call.record(self.call.line());
        let response = sender.send_request(request).await.map_err(|cause| self.unreachable(&cause))?;
        *locked(&self.upstream) = Some(sender);
        Ok(response)
    }

    fn unreachable(&self, cause: &dyn std::error::Error) -> String {
        let why = format!("{}: {cause}", upstream::UNREACHABLE);
        self.refuse(&why);
        why
    }

    async fn open(&self) -> Result<SendRequest<Body>, String> {
        let outside = self.call.connect(self.proxy().is_none())?;
        let greet = async {
            let mut stream = asynchronous(&outside)?;
            if self.is_tls {
                let name = ServerName::try_from(self.call.name.clone()).map_err(io::Error::other)?;
                stream = Box::new(
                    TlsConnector::from(CLIENT.clone().map_err(io::Error::other)?).connect(name, stream).await?,
                );
            }
            let greeted = client::Builder::new().preserve_header_case(true).handshake(TokioIo::new(stream)).await;
            greeted.map_err(io::Error::other)
        };
        let (sender, connection) = greet.await.map_err(|cause| self.unreachable(&cause))?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }
}
