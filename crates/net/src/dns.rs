//! Answers a sandbox's name lookups. No query is passed on.

use std::net::Ipv4Addr;

const HEADER: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
const NO_SUCH_NAME: u8 = 3;

/// `look_up` gives the address of a name that is allowed. Packets that are not one plain query get no answer.
pub(crate) fn answer(query: &[u8], look_up: impl FnOnce(&str) -> Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let header = query.get(..HEADER)?;
    if header[2] & 0xf8 != 0 || header[4..6] != [0, 1] {
        return None;
    }
    let (mut labels, mut at) = (Vec::new(), HEADER);
    while let length @ 1.. = usize::from(*query.get(at)?) {
        let label = query.get(at + 1..at + 1 + length).filter(|_| length < 64)?;
        if !label.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)) {
            return None;
        }
        labels.push(String::from_utf8_lossy(label).to_ascii_lowercase());
        at += 1 + length;
    }
    let question = query.get(HEADER..at + 5)?;
    let address = look_up(&labels.join("."));
    let record = address.filter(|_| query[at + 1..at + 3] == TYPE_A);

    let flags = [0x84 | (header[2] & 1), 0x80 | if address.is_some() { 0 } else { NO_SUCH_NAME }];
    let mut reply = [&header[..2], &flags, &[0, 1, 0, u8::from(record.is_some()), 0, 0, 0, 0], question].concat();
    if let Some(address) = record {
        // A pointer to the question's name, type A, class IN, an hour to live, four bytes.
        reply.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0x0e, 0x10, 0, 4]);
        reply.extend(address.octets());
    }
    Some(reply)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01A\x04test\x00\x00\x01\x00\x01";

    #[test]
    fn allowed_names_get_an_address_and_others_do_not_exist() {
        let allowed = answer(QUERY, |name| (name == "a.test").then_some(Ipv4Addr::new(127, 64, 0, 1))).unwrap();
        assert!(allowed.ends_with(&[127, 64, 0, 1]));
        assert_eq!(answer(QUERY, |_| None).unwrap()[3] & 15, NO_SUCH_NAME);
    }

    #[test]
    fn cut_packets_are_dropped() {
        assert!((0..QUERY.len()).all(|length| answer(&QUERY[..length], |_| None).is_none()));
    }
}
