//! Figures, as SVG and PNG, and the page that holds them.

mod chart;
mod coverage;
mod figure;
mod images;
mod page;
mod panels;

pub use chart::{Chart, Curve};
pub use figure::{Cell, Figure};
pub use images::colour_range;
pub use page::{Exhibit, Page, fragment, write_pages};
#[cfg(feature = "nn")]
pub(crate) use page::{class, write_index};

use plotters::style::RGBColor;

/// The reference's colour, then each candidate's. They stay apart for colour-blind readers.
const COLOURS: [RGBColor; 5] = [
    RGBColor(70, 70, 70),
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
];
const FONT: &str = "sans-serif";

/// A name that fits a legend: its end, with nothing that XML cannot hold.
fn short(name: &str) -> String {
    let kept: Vec<char> = crate::validate::printable(name).chars().collect();
    if kept.len() <= 30 {
        kept.into_iter().collect()
    } else {
        ['…'].iter().chain(&kept[kept.len() - 29..]).collect()
    }
}
