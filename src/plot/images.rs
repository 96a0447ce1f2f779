//! Maps as pictures.

use super::FONT;
use super::figure::{Area, Drawn};
use crate::field::{Map, Quantity};
use plotters::prelude::*;
use plotters::style::colors::colormaps::ViridisRGB;

/// What is coloured: ln(1+δ), or the map's own values.
fn shades(map: &Map) -> Vec<f32> {
    if map.quantity() == Quantity::Overdensity { map.log_density() } else { map.values().to_vec() }
}

/// The ends of a colour scale that suits a map.
pub fn colour_range(map: &Map) -> [f32; 2] {
    let mut shades = shades(map);
    let last = (shades.len() - 1) as f64;
    [0.001, 0.999]
        .map(|fraction| *shades.select_nth_unstable_by((fraction * last) as usize, f32::total_cmp).1)
}

/// Draws as much of a map as the area has pixels for, enlarged by a whole factor if there is room.
pub(super) fn draw<B: DrawingBackend>(
    area: &Area<B>,
    title: &str,
    map: &Map,
    [low, high]: [f32; 2],
) -> Drawn<B> {
    let area = area.margin(4, 4, 4, 4).titled(title, (FONT, 20))?;
    let (room, [rows, cols]) = (area.dim_in_pixel(), map.geometry().shape());
    let side = room.0.min(room.1) as usize;
    let zoom = (side / rows.max(cols)).max(1);
    let [height, width] = [rows, cols].map(|length| side.min(length * zoom));
    let shades = shades(map);
    let colour = |at: usize| {
        let shade = (shades[at / width / zoom * cols + at % width / zoom] - low) / (high - low).max(1e-30);
        let RGBColor(red, green, blue) = ViridisRGB::get_color(shade.clamp(0.0, 1.0));
        [red, green, blue]
    };
    let corner = ((room.0 as i32 - width as i32) / 2, 0);
    let picture = BitMapElement::<_>::with_owned_buffer(
        corner,
        (width as u32, height as u32),
        (0..width * height).flat_map(colour).collect(),
    );
    area.draw(&picture.expect("the buffer fills the picture"))
}
