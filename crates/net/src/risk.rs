//! Detects a policy under which untrusted content could make a program leak private data.

use crate::policy::is_public;
use crate::{Policy, Rule};

impl Policy {
    /// A warning, if private data, untrusted content and a way out meet. `untrusted` names such content that is in
    /// the sandbox from the start.
    pub fn leak_risk(&self, untrusted: Option<&str>) -> Option<String> {
        let is_inside = |rule: &&Rule| rule.literal().is_some_and(|address| !is_public(address.into()));
        let outside = || self.rules().filter(|rule| !is_inside(rule));
        let has_secret =
            |rule: &Rule| self.secrets.iter().flat_map(|secret| &secret.hosts).any(|host| host.includes(rule));
        // Whoever owns a name under a wildcard can read a request for it, whatever its method.
        let only_reads = |rule: &Rule| {
            let reads = |method: &String| ["GET", "HEAD", "OPTIONS"].contains(&method.as_str());
            !rule.methods.is_empty() && rule.methods.iter().all(reads) && !rule.host.starts_with('*')
        };

        let secret = self.secrets.first().map(|secret| format!("the secret {}", secret.name));
        let private = secret.or_else(|| self.rules().find(is_inside).map(ToString::to_string))?;
        let stranger = outside().find(|rule| !has_secret(rule)).map(|rule| rule.host.clone());
        let untrusted = untrusted.map(str::to_owned).or(stranger)?;
        let way_out = outside().filter(|rule| !only_reads(rule)).min_by_key(|rule| has_secret(rule))?;
        Some(format!(
            "private data ({private}), untrusted content ({untrusted}) and a way to send data out ({way_out}) meet in \
             this sandbox; take one away, or allow only reading, as in 'GET {}'",
            way_out.host.trim_start_matches("*.")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secret;

    #[test]
    fn it_takes_all_three() {
        let risky = |allow: &[&str], secret_for: Option<&str>, untrusted| {
            let secret = |host: &str| Secret { hosts: vec![host.parse().unwrap()], ..Secret::default() };
            let trusted = allow.iter().map(|rule| rule.parse().unwrap()).collect();
            Policy { trusted, secrets: secret_for.map(secret).into_iter().collect(), ..Policy::default() }
                .leak_risk(untrusted)
                .is_some()
        };
        assert!(risky(&["web.test"], Some("api.test"), None) && risky(&["web.test", "localhost:5432"], None, None));
        assert!(
            risky(&[], Some("api.test"), Some("the change"))
                && risky(&["GET *.web.test", "localhost:5432"], None, None)
        );
        assert!(!risky(&["web.test"], None, Some("the change")) && !risky(&[], Some("api.test"), None));
        assert!(
            !risky(&["GET web.test"], Some("GET api.test"), None)
                && !risky(&["localhost:5432"], None, Some("the change"))
        );
    }
}
