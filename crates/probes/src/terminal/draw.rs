//! Draws a terminal's screen, with a font that is compiled in, so that the picture is the same on every machine.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use vt100::{Color, Screen};

use crate::picture::{Colour, Picture};

const HEIGHT: usize = RasterHeight::Size20.val();
const WIDTH: usize = get_raster_width(FontWeight::Regular, RasterHeight::Size20);
const BORDER: usize = 12;
const BACKGROUND: Colour = [22, 25, 29];
const FOREGROUND: Colour = [228, 232, 236];
const BASIC: [u32; 16] = [
    0x3b4048, 0xf0716b, 0x56d08a, 0xefb94f, 0x6ca8f7, 0xc792ea, 0x5fd0de, 0xd0d5da, 0x7a848f, 0xff9490, 0x83e6ac,
    0xffd480, 0x9cc6ff, 0xdfb5ff, 0x94e6f0, 0xffffff,
];

fn colour(given: Color, usual: Colour) -> Colour {
    match given {
        Color::Default => usual,
        Color::Rgb(red, green, blue) => [red, green, blue],
        Color::Idx(index @ ..16) => [16, 8, 0].map(|shift| (BASIC[usize::from(index)] >> shift) as u8),
        Color::Idx(index @ ..232) => {
            [36, 6, 1].map(|step| (index - 16) / step % 6).map(|level| if level == 0 { 0 } else { 55 + level * 40 })
        }
        Color::Idx(index) => [8 + (index - 232) * 10; 3],
    }
}

/// The intensity at a pixel of a character that the font lacks. Lines and blocks are drawn; others get a frame.
fn sketch(character: char, x: usize, y: usize) -> u8 {
    let (middle_x, middle_y) = (WIDTH / 2, HEIGHT / 2);
    let arms = [
        ("─━═┐┓╗╮┘┛╝╯┤┬┴┼", y == middle_y && x <= middle_x),
        ("─━═┌┏╔╭└┗╚╰├┬┴┼", y == middle_y && x >= middle_x),
        ("│┃║└┗╚╰┘┛╝╯├┤┴┼", x == middle_x && y <= middle_y),
        ("│┃║┌┏╔╭┐┓╗╮├┤┬┼", x == middle_x && y >= middle_y),
    ];
    let is_inked = match character {
        '█' => true,
        '▀' => y < middle_y,
        '▄' => y >= middle_y,
        _ if arms.iter().any(|(having, _)| having.contains(character)) => {
            arms.iter().any(|(having, is_here)| *is_here && having.contains(character))
        }
        _ => {
            (1..WIDTH - 1).contains(&x)
                && (4..HEIGHT - 4).contains(&y)
                && ([1, WIDTH - 2].contains(&x) || [4, HEIGHT - 5].contains(&y))
        }
    };
    if is_inked { 255 } else { 0 }
}

pub(super) fn picture(screen: &Screen) -> Picture {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let mut picture =
        Picture::filled(usize::from(columns) * WIDTH + 2 * BORDER, usize::from(rows) * HEIGHT + 2 * BORDER, BACKGROUND);
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let Some(cell) = screen.cell(row, column) else { continue };
        let (ink, paper) = (colour(cell.fgcolor(), FOREGROUND), colour(cell.bgcolor(), BACKGROUND));
        let has_cursor = !screen.hide_cursor() && screen.cursor_position() == (row, column);
        let (ink, paper) = if cell.inverse() == has_cursor { (ink, paper) } else { (paper, ink) };
        let character = cell.contents().chars().next().unwrap_or(' ');
        if character == ' ' && paper == BACKGROUND {
            continue;
        }
        let raster = get_raster(character, FontWeight::Regular, RasterHeight::Size20);
        for (x, y) in (0..HEIGHT).flat_map(|y| (0..WIDTH).map(move |x| (x, y))) {
            let amount = u16::from(
                raster.as_ref().map_or_else(|| sketch(character, x, y), |glyph| glyph.pixel(x, y).unwrap_or(0)),
            );
            let place =
                (BORDER + usize::from(row) * HEIGHT + y) * picture.width + BORDER + usize::from(column) * WIDTH + x;
            picture.pixels[place] = [0, 1, 2]
                .map(|part| ((u16::from(ink[part]) * amount + u16::from(paper[part]) * (255 - amount)) / 255) as u8);
        }
    }
    picture
}
