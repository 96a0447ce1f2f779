//! A grid of charts or maps under one legend.

use super::{COLOURS, Chart, FONT, images, short};
use crate::field::Map;
use crate::io::atomic;
use crate::{Error, Result};
use image::ImageEncoder;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::path::Path;

pub(super) type Area<B> = DrawingArea<B, Shift>;
pub(super) type Drawn<B> = std::result::Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

/// One place in the grid.
pub enum Cell {
    /// A chart.
    Chart(Chart),
    /// A chart over its residuals.
    Stacked(Box<[Chart; 2]>),
    /// A map, with its title and the ends of its colour scale.
    Map(String, Map, [f32; 2]),
}

impl Cell {
    /// A map on a colour scale of its own.
    pub fn of_map(title: &str, map: Map) -> Self {
        let range = images::colour_range(&map);
        Self::Map(title.into(), map, range)
    }
}

/// A figure.
pub struct Figure {
    /// Its files' name, without the ending.
    pub name: String,
    /// What it shows, for the page.
    pub caption: String,
    /// What each colour is.
    pub legend: Vec<String>,
    /// The cells in a row.
    pub columns: usize,
    /// Each cell's width and height, in pixels.
    pub cell_size: [u32; 2],
    /// The cells, row by row.
    pub cells: Vec<Cell>,
}

impl Figure {
    fn grid(&self) -> (usize, usize) {
        (self.cells.len().div_ceil(self.columns).max(1), self.columns)
    }

    fn legend_height(&self) -> u32 {
        if self.legend.is_empty() { 0 } else { 36 }
    }

    fn draw<B: DrawingBackend>(&self, backend: B) -> Drawn<B> {
        let root = backend.into_drawing_area();
        root.fill(&WHITE)?;
        let (top, body) = root.split_vertically(self.legend_height());
        let mut left = 80;
        for (name, colour) in self.legend.iter().map(|name| short(name)).zip(COLOURS.iter().cycle()) {
            top.draw(&Rectangle::new([(left, 18), (left + 28, 22)], colour.filled()))?;
            top.draw(&Text::new(name.as_str(), (left + 36, 11), (FONT, 20)))?;
            left += 80 + 10 * name.chars().count() as i32;
        }
        for (cell, area) in self.cells.iter().zip(body.split_evenly(self.grid())) {
            match cell {
                Cell::Chart(chart) => chart.draw(&area)?,
                Cell::Stacked(charts) => {
                    let (upper, lower) = area.split_vertically(self.cell_size[1] * 57 / 100);
                    charts[0].draw(&upper)?;
                    charts[1].draw(&lower)?;
                }
                Cell::Map(title, map, range) => images::draw(&area, &short(title), map, *range)?,
            }
        }
        root.present()
    }

    fn size(&self) -> (u32, u32) {
        let (rows, columns) = self.grid();
        (self.cell_size[0] * columns as u32, self.cell_size[1] * rows as u32 + self.legend_height())
    }

    pub(super) fn svg(&self) -> Result<String> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| Error::new("the built-in font is unreadable"))?;
        let mut svg = String::new();
        self.draw(SVGBackend::with_string(&mut svg, self.size())).map_err(Error::new)?;
        Ok(svg)
    }

    /// Writes the figure as SVG and PNG in a folder, and returns the SVG.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, folder: &Path) -> Result<String> {
        let (svg, size) = (self.svg()?, self.size());
        let mut pixels = vec![0; 3 * (size.0 * size.1) as usize];
        self.draw(BitMapBackend::with_buffer(&mut pixels, size)).map_err(Error::new)?;
        atomic::write(&folder.join(format!("{}.svg", self.name)), &svg)?;
        atomic::write_with(&folder.join(format!("{}.png", self.name)), |file| {
            use image::codecs::png::{CompressionType, FilterType, PngEncoder};
            let encoder = PngEncoder::new_with_quality(file, CompressionType::Default, FilterType::NoFilter);
            encoder.write_image(&pixels, size.0, size.1, image::ColorType::Rgb8).map_err(Error::new)
        })?;
        Ok(svg)
    }
}
