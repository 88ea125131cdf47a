//! Pictures as pixels.

use std::io::Cursor;

use png::{ColorType, Compression, Decoder, Encoder, Transformations};

const MAX_PIXELS: usize = 16 << 20;

pub(crate) type Colour = [u8; 3];

pub(crate) struct Picture {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Colour>,
}

impl Picture {
    pub fn filled(width: usize, height: usize, colour: Colour) -> Self {
        Self { width, height, pixels: vec![colour; width * height] }
    }

    pub fn at(&self, x: usize, y: usize) -> Option<Colour> {
        (x < self.width && y < self.height).then(|| self.pixels[y * self.width + x])
    }

    pub fn from_png(bytes: &[u8]) -> Option<Self> {
        let mut decoder = Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().ok()?;
        let mut buffer = vec![0; reader.output_buffer_size().filter(|size| *size <= MAX_PIXELS * 4)?];
        let frame = reader.next_frame(&mut buffer).ok()?;
        let pixels = buffer[..frame.buffer_size()].chunks_exact(frame.color_type.samples());
        let pixels =
            pixels.map(|pixel| if let [red, green, blue, ..] = *pixel { [red, green, blue] } else { [pixel[0]; 3] });
        Some(Self { width: frame.width as usize, height: frame.height as usize, pixels: pixels.collect() })
    }

    /// Parses XWD at 32 bits a pixel, the format in which Xvfb keeps its screen.
    pub fn from_xwd(bytes: &[u8]) -> Option<Self> {
        let field =
            |place: usize| Some(u32::from_be_bytes(bytes.get(place * 4..place * 4 + 4)?.try_into().ok()?) as usize);
        let (width, height, is_big_endian, line) = (field(4)?, field(5)?, field(7)? == 1, field(12)?);
        let rows = bytes.get(field(0)? + field(19)? * 12..)?.get(..line.checked_mul(height)?)?;
        if field(11)? != 32 || width == 0 || line < width * 4 {
            return None;
        }
        let pixels = rows.chunks_exact(line).flat_map(|row| row.chunks_exact(4).take(width));
        let pixels = pixels
            .map(|pixel| if is_big_endian { [pixel[1], pixel[2], pixel[3]] } else { [pixel[2], pixel[1], pixel[0]] });
        Some(Self { width, height, pixels: pixels.collect() })
    }

    pub fn to_png(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(ColorType::Rgb);
        encoder.set_compression(Compression::Balanced);
        // Only an empty picture cannot be written, and then there are no bytes.
        let _ = encoder.write_header().and_then(|mut writer| writer.write_image_data(self.pixels.as_flattened()));
        bytes
    }
}
