//! Turns a recording of a terminal into screens, so that the page needs no terminal emulator.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Output is merged into one frame until this much time has passed, or more in a long recording.
const MIN_FRAME_MS: u64 = 40;
const MAX_FRAMES: u64 = 300;
const MAX_SIDE: u16 = 500;

#[derive(Debug, Serialize, ToSchema)]
pub struct Playback {
    pub columns: u16,
    pub rows: u16,
    pub frames: Vec<Frame>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Frame {
    /// Since the recording began.
    pub ms: u64,
    /// The rows that differ from the frame before.
    pub rows: Vec<ScreenRow>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ScreenRow {
    /// From 0.
    pub row: u16,
    pub runs: Vec<TextRun>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct TextRun {
    pub text: String,
    /// Any of `bold`, `inverse`, and `fg-N` and `bg-N` for the eight basic colours.
    pub style: String,
}

#[derive(Deserialize)]
struct Header {
    width: u16,
    height: u16,
}

/// The nearest of the eight basic colours, whose bits are red, green and blue.
fn basic_colour(colour: vt100::Color) -> Option<u8> {
    let of = |[red, green, blue]: [bool; 3]| u8::from(red) | u8::from(green) << 1 | u8::from(blue) << 2;
    match colour {
        vt100::Color::Default => None,
        vt100::Color::Idx(index @ ..16) => Some(index % 8),
        vt100::Color::Idx(index @ ..232) => Some(of([36, 6, 1].map(|step| (index - 16) / step % 6 > 2))),
        vt100::Color::Idx(grey) => Some(if grey < 244 { 0 } else { 7 }),
        vt100::Color::Rgb(red, green, blue) => Some(of([red, green, blue].map(|part| part > 127))),
    }
}

fn runs(screen: &vt100::Screen, row: u16) -> Vec<TextRun> {
    let mut runs: Vec<TextRun> = Vec::new();
    let cells = (0..screen.size().1.get()).filter_map(|column| screen.cell(row, column));
    for cell in cells.filter(|cell| !cell.is_wide_continuation()) {
        let styles = [
            cell.bold().then(|| "bold".into()),
            cell.inverse().then(|| "inverse".into()),
            basic_colour(cell.fgcolor()).map(|colour| format!("fg-{colour}")),
            basic_colour(cell.bgcolor()).map(|colour| format!("bg-{colour}")),
        ];
        let style = styles.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let text = if cell.has_contents() { cell.contents() } else { " " };
        match runs.last_mut().filter(|last| last.style == style) {
            Some(last) => last.text += text,
            None => runs.push(TextRun { text: text.into(), style }),
        }
    }
    if let Some(last) = runs.last_mut().filter(|last| last.style.is_empty()) {
        last.text.truncate(last.text.trim_end().len());
    }
    runs.retain(|run| !run.text.is_empty());
    runs
}

impl Playback {
    /// `None` unless the file is in version 2 of asciinema's format.
    pub fn of(asciicast: &[u8]) -> Option<Self> {
        let mut lines = str::from_utf8(asciicast).ok()?.lines();
        let Header { width, height } = serde_json::from_str(lines.next()?).ok()?;
        let (columns, rows) = (width.clamp(2, MAX_SIDE), height.clamp(2, MAX_SIDE));
        let events = lines.map(|line| serde_json::from_str::<(f64, String, String)>(line).ok());
        let events = events.collect::<Option<Vec<_>>>()?.into_iter().filter(|(_, kind, _)| kind == "o");
        let output: Vec<(u64, String)> = events.map(|(seconds, _, text)| ((seconds * 1000.0) as u64, text)).collect();
        let frame_ms = output.last().map_or(0, |(ms, _)| ms / MAX_FRAMES).max(MIN_FRAME_MS);

        let (mut parser, mut shown) =
            (vt100::Parser::new(rows.try_into().ok()?, columns.try_into().ok()?, 0), vec![Vec::new(); rows.into()]);
        let frame = |pieces: &[(u64, String)]| {
            pieces.iter().for_each(|(_, text)| parser.process(text.as_bytes()));
            let changed = (0..rows).zip(&mut shown).filter_map(|(row, before)| {
                let runs = runs(parser.screen(), row);
                (std::mem::replace(before, runs.clone()) != runs).then_some(ScreenRow { row, runs })
            });
            Frame { ms: pieces[0].0, rows: changed.collect() }
        };
        let frames = output.chunk_by(|one, next| one.0 / frame_ms == next.0 / frame_ms).map(frame);
        Some(Self { columns, rows, frames: frames.filter(|frame| !frame.rows.is_empty()).collect() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Playback;

    #[test]
    fn a_frame_has_the_rows_that_changed() {
        let lines = [
            json!({"version": 2, "width": 20, "height": 3}),
            json!([0.0, "o", "Name? "]),
            json!([0.01, "o", "Ada\r\nwait"]),
            json!([1.5, "o", "\r\u{1b}[K\u{1b}[1;32mdone"]),
        ];
        let playback = Playback::of(lines.map(|line| format!("{line}\n")).concat().as_bytes()).expect("a recording");
        let row = |row, text, style| json!({"row": row, "runs": [{"text": text, "style": style}]});
        assert_eq!(
            json!(playback.frames),
            json!([{"ms": 0, "rows": [row(0, "Name? Ada", ""), row(1, "wait", "")]}, {"ms": 1500, "rows": [row(1, "done", "bold fg-2")]}])
        );
        assert!(Playback::of(b"a log").is_none());
    }
}
