//! Texts that match a regular expression of the code, or nearly do.

use fastrand::Rng;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

/// `None` if the text does not look like a regular expression. Look-arounds become optional groups.
pub(crate) fn parse(text: &str) -> Option<Hir> {
    let signs =
        ["\\d", "\\w", "\\s", "\\.", "\\b", "(?", "]+", "]*", "]{", "]?", ")?", ".*", ".+", "[^", "a-z", "0-9", "|"];
    let is_pattern = signs.iter().any(|sign| text.contains(sign)) || text.starts_with('^') || text.ends_with('$');
    let plain =
        ["(?<=", "(?<!", "(?=", "(?!"].iter().fold(text.replace("\\Z", "$"), |text, open| text.replace(open, "(?:|"));
    let mut parser = ParserBuilder::new();
    parser.ignore_whitespace(text.contains("\n ")).nest_limit(30).unicode(false).utf8(false);
    let mut parse = |has_unicode| parser.unicode(has_unicode).build().parse(&plain).ok();
    (is_pattern && text.len() < 4000).then(|| parse(false).or_else(|| parse(true)))?
}

pub(crate) fn sample(random: &mut Rng, pattern: &Hir) -> String {
    let mut text = String::new();
    write(random, pattern, &mut text);
    text
}

fn write(random: &mut Rng, pattern: &Hir, text: &mut String) {
    let mut pick = |ranges: Vec<(char, char)>| {
        let (first, last) = random.choice(ranges)?;
        // A wide range is nearly always meant for ordinary characters.
        let (low, high) = (first.max(' '), last.min('~'));
        let (first, last) = if low <= high && random.u8(..12) > 0 { (low, high) } else { (first, last) };
        let inside = random.char(first..=last);
        random.choice([first, last, inside, inside])
    };
    match pattern.kind() {
        _ if text.len() > 200 => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            text.extend(pick(class.iter().map(|range| (range.start(), range.end())).collect()))
        }
        HirKind::Class(Class::Bytes(class)) => {
            text.extend(pick(class.iter().map(|range| (range.start().into(), range.end().into())).collect()))
        }
        HirKind::Repetition(repeated) => {
            let most = repeated.max.unwrap_or(repeated.min + 3);
            (0..random.u32(repeated.min..=most).min(70)).for_each(|_| write(random, &repeated.sub, text));
        }
        HirKind::Capture(group) => write(random, &group.sub, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(random, part, text)),
        HirKind::Alternation(options) => {
            random.choice(options).into_iter().for_each(|option| write(random, option, text))
        }
        HirKind::Empty | HirKind::Look(_) => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sample_matches_its_pattern() {
        let pattern = super::parse(r"^v(?:\d{2}|x)\.$").unwrap();
        let samples: Vec<String> =
            (0..40).map(|seed| super::sample(&mut fastrand::Rng::with_seed(seed), &pattern)).collect();
        assert!(samples.iter().all(|text| text == "vx." || text[1..3].parse::<u8>().is_ok()), "{samples:?}");
        assert!(samples.iter().any(|text| text == "vx.") && super::parse("plain words").is_none());
    }
}
