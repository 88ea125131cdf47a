//! Parses a forge's webhook for pull requests and merge groups. An event only identifies one, whose state is then fetched
//! from the forge, so late or repeated deliveries do no harm.

use proofbox_report::Oid;
use ring::hmac;
use serde_json::Value;

use crate::Subject;

pub struct Event {
    /// `owner/name`.
    pub repository: String,
    pub subject: Subject,
    /// The head and the target branch. `None` if it was closed, or has left the merge queue.
    pub wanted: Option<(Oid, String)>,
}

/// `signature` is the header `X-Hub-Signature-256`, which Gitea sends too.
pub fn is_signed(secret: &str, signature: &str, body: &[u8]) -> bool {
    let hex = signature.strip_prefix("sha256=").and_then(Oid::parse);
    hex.is_some_and(|hex| {
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body, &hex.to_bytes()).is_ok()
    })
}

/// `None` for an event that needs no action.
pub fn read(body: &Value) -> Option<Event> {
    let (subject, head, target) = Subject::of_payload(body)?;
    let wanted = Some((head, target));
    let has_other_base = ["base", "ref"].iter().any(|name| body["changes"][name].is_object());
    let wanted = match body["action"].as_str()? {
        "opened" | "reopened" | "synchronize" | "synchronized" | "checks_requested" => wanted,
        "edited" if has_other_base => wanted,
        "closed" | "destroyed" => None,
        _ => return None,
    };
    Some(Event { repository: body["repository"]["full_name"].as_str()?.into(), subject, wanted })
}

#[cfg(test)]
mod tests {
    /// The example in GitHub's documentation.
    #[test]
    fn only_the_right_signature_is_taken() {
        let (secret, signature) =
            ("It's a Secret to Everybody", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17");
        assert!(super::is_signed(secret, signature, b"Hello, World!"));
        assert!(
            !super::is_signed(secret, signature, b"Hello, World?")
                && !super::is_signed("other", signature, b"Hello, World!")
        );
        assert!(["", "sha256=", &signature[..47]].iter().all(|short| !super::is_signed(
            secret,
            short,
            b"Hello, World!"
        )));
    }
}
