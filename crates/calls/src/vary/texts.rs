//! Small edits of a text. Most work on its tokens: runs of letters, runs of digits, and single other characters.

use fastrand::Rng;

use super::dictionary::Dictionary;
use super::numbers;

const MAX_BYTES: usize = 2000;
const NON_ASCII: [&str; 9] = ["é", "ß", "İ", "Ü", "日本", "😀", "\u{a0}", "٣", "e\u{301}"];
const SPACES: [&str; 6] = [" ", " ", "  ", "\n", "\t", "\r\n"];

pub(crate) fn tokens(text: &str) -> Vec<&str> {
    let class = |letter: char| (letter.is_alphabetic(), letter.is_numeric());
    let (mut all, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let after = after.trim_start_matches(|letter| first.is_alphanumeric() && class(letter) == class(first));
        all.push(&rest[..rest.len() - after.len()]);
        rest = after;
    }
    all
}

fn other_case(random: &mut Rng, text: &str) -> String {
    let (first, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
    match random.u8(..3) {
        0 => first.to_uppercase() + rest,
        _ if text.chars().any(char::is_lowercase) => text.to_uppercase(),
        _ => text.to_lowercase(),
    }
}

fn other_number(random: &mut Rng, digits: &str, dictionary: &Dictionary) -> String {
    let new = numbers::int(random, digits.parse().unwrap_or(1), &dictionary.ints);
    match random.u8(..9) {
        0 => format!("0{digits}"),
        4 => random.choice(["0x", "+", "-", ".", "1e", "1,00", "1_"]).unwrap_or_default().to_owned() + digits,
        1 => format!("{digits}.{}", random.u8(..100)),
        2 => format!("{digits}{}", random.u8(..10)),
        3 => format!("{:01$}", new.unsigned_abs(), digits.len()),
        _ => new.to_string(),
    }
}

/// Something to insert.
fn fragment(random: &mut Rng, own: &[&str], dictionary: &Dictionary) -> String {
    let chosen = match random.u8(..12) {
        0..=5 => dictionary.word(random),
        6 => random.choice(NON_ASCII).map(Into::into),
        7 => random.choice(SPACES).map(Into::into),
        8 => random.choice(own).map(|token| (*token).into()),
        9 => Some(random.alphanumeric().into()),
        _ => None,
    };
    chosen
        .unwrap_or_else(|| random.choice(*br##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~-._/"##).map_or('-', char::from).into())
}

/// `other` is a text from another call.
pub(crate) fn text(random: &mut Rng, old: &str, other: &str, dictionary: &Dictionary) -> String {
    let own = tokens(old);
    let mut parts: Vec<String> = own.iter().map(|token| (*token).into()).collect();
    let place_of = |random: &mut Rng, is_wanted: fn(char) -> bool| {
        random.choice((0..own.len()).filter(|place| own[*place].starts_with(is_wanted)).collect::<Vec<_>>())
    };
    let (word, sign) = (place_of(random, char::is_alphabetic), place_of(random, |letter| !letter.is_alphanumeric()));
    let (number, any) = (place_of(random, |letter| letter.is_ascii_digit()), place_of(random, |_| true));
    let (new, gap) = (fragment(random, &own, dictionary), random.usize(..=own.len()));
    let span = any.map(|start| start..random.usize(start + 1..=own.len().min(start + 4)));
    match (random.u8(..32), span) {
        (0, _) if random.bool() => parts.clear(),
        (0 | 1, _) => parts = vec![new],
        (2 | 3, _) => parts.insert(0, new),
        (4 | 5, _) => parts.push(new),
        (6..=8, Some(span)) => parts[span.start] = new,
        (9 | 10, Some(span)) => drop(parts.drain(span)),
        (11, Some(span)) => parts.insert(span.end, own[span].concat()),
        (12, Some(span)) => parts.swap(span.start, gap.min(own.len() - 1)),
        (13, Some(_)) => drop(if random.bool() { parts.drain(..gap) } else { parts.drain(gap..) }),
        (14, Some(_)) => parts = vec![other_case(random, old)],
        (15, _) if let Some(word) = word => parts[word] = other_case(random, own[word]),
        (16 | 17, _) if let Some(sign) = sign => parts.insert(sign, own[sign].into()),
        (18..=21, _) if let Some(number) = number => parts[number] = other_number(random, own[number], dictionary),
        (22, _) if let Some(word) = word => {
            parts[word].insert_str(own[word].floor_char_boundary(random.usize(..own[word].len())), &new)
        }
        (23, Some(span)) => _ = parts[span.start].pop(),
        (24, _) => {
            let theirs = tokens(other);
            parts.splice(gap.., [theirs[random.usize(..=theirs.len())..].concat()]);
        }
        (25, Some(_)) => {
            parts.extend([sign.map_or(new, |sign| own[sign].into()), if random.bool() { old } else { other }.into()])
        }
        (26, _) if let Some(sign) = sign => parts.insert(sign, format!("{}{new}", own[sign])),
        (27, _) => parts = vec![new.clone(), old.into(), new],
        (28, Some(span)) => parts[span.start] = own[span.start].repeat(random.usize(2..40)),
        (29, _) => parts.extend(random.choice(["\n", " "]).map(Into::into)),
        (30, _) => parts.insert(sign.map_or(0, |sign| sign + random.usize(..2)), " ".into()),
        _ => parts.insert(gap, new),
    }
    let new = parts.concat();
    if new.len() > MAX_BYTES.max(old.len()) { old.into() } else { new }
}
