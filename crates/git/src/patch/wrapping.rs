//! Takes off what shells, terminals and mail put around a patch.

use proofbox_report::text::in_utf8;

pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line))
}

fn uncoloured(mut line: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let Some((first, rest)) = line.split_first() {
        let numbers = line.iter().skip(2).take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
        if line.starts_with(b"\x1b[") && matches!(line.get(2 + numbers), Some(b'm' | b'K')) {
            line = &line[3 + numbers..];
        } else {
            plain.push(*first);
            line = rest;
        }
    }
    plain
}

/// Colours and carriage returns may belong to the files, so they are removed only if the patch's headers have them.
pub(super) fn unwrapped(saved: &[u8]) -> Vec<u8> {
    let text = in_utf8(saved);
    let is_header = |line: &&[u8]| {
        let plain = uncoloured(&line[..line.len().min(64)]);
        plain.trim_ascii_start().starts_with(b"diff --git ") || plain.trim_ascii_start().starts_with(b"+++ ")
    };
    let header = lines(&text).find(is_header).or_else(|| lines(&text).next()).unwrap_or_default();
    let (is_coloured, has_return) = (header.starts_with(b"\x1b["), header.ends_with(b"\r"));
    let mut plain = Vec::with_capacity(text.len() + 1);
    for line in lines(&text) {
        let line = line.strip_suffix(b"\r").filter(|_| has_return).unwrap_or(line);
        plain.extend(if is_coloured { uncoloured(line) } else { line.to_vec() });
        plain.push(b'\n');
    }
    plain
}

pub(super) fn is_mail(text: &[u8]) -> bool {
    let headers = || lines(text).take_while(|line| !line.is_empty() && !line.starts_with(b"@@"));
    [&b"From: "[..], b"Subject: "].iter().all(|name| headers().any(|line| line.starts_with(name)))
}

/// The mails of a mailbox. Each starts with `From SENDER DATE`.
pub(super) fn mails(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut mails, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in lines(text) {
        if offset > 0 && line.starts_with(b"From ") && is_mail(&text[offset..]) {
            mails.push(text[start..offset].to_vec());
            start = offset;
        }
        offset += line.len() + 1;
    }
    mails.push(text[start..].to_vec());
    mails
}
