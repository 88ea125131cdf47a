//! Hosts with names and certificates, all of them one server on loopback. The operator's configuration pins each name
//! to it, so no name is ever looked up.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::Value;

use crate::support::Repo;

pub struct Web {
    server: Child,
    pub folder: PathBuf,
}

impl Web {
    /// `api.test` and `other.test` speak HTTPS, `plain.test` HTTP, and `wrong.test` has another's certificate.
    pub fn start(repo: &mut Repo, config: &str) -> Self {
        let folder = repo.folder.join("web");
        fs::create_dir_all(folder.join("www")).unwrap();
        fs::write(folder.join("www/index.html"), "hello\n").unwrap();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "the tests' authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new(["api.test".into(), "other.test".into()]).unwrap();
        fs::write(folder.join("server.pem"), names.signed_by(&key, &authority).unwrap().pem() + &key.serialize_pem())
            .unwrap();
        fs::write(folder.join("authority.pem"), authority.pem()).unwrap();
        for name in ["SSL_CERT_FILE", "CURL_CA_BUNDLE"] {
            repo.env.push((name, folder.join("authority.pem").display().to_string()));
        }

        let mut python = Command::new("python3");
        let mut server = python
            .args(["-c", include_str!("web.py")])
            .arg(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let ports = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (plain, tls) = ports.split_once(' ').unwrap();
        let pins = [("plain", plain), ("api", tls), ("other", tls), ("wrong", tls)]
            .map(|(name, port)| format!("'{name}.test' = '127.0.0.1:{port}'\n"));
        repo.configure(&format!("{config}\n[hosts]\n{}", pins.concat()));
        Self { server, folder }
    }

    pub fn requests(&self) -> Vec<Value> {
        fs::read_to_string(self.folder.join("requests"))
            .unwrap_or_default()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| format!("{} {}", request["method"].as_str().unwrap(), request["path"].as_str().unwrap()))
            .collect()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
