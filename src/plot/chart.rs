//! Curves with error bands on one pair of axes.

use super::figure::{Area, Drawn};
use super::{COLOURS, FONT};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use std::ops::Range;

/// Points joined by a line.
#[derive(Clone, Debug)]
pub struct Curve {
    /// Its place in the figure's legend, which sets its colour.
    pub colour: usize,
    /// x, y and the standard error of y. Points that the axes cannot show are skipped.
    pub points: Vec<[f64; 3]>,
}

/// One pair of axes.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// The title, or none if empty.
    pub title: String,
    /// The labels of x and y. With none for x, that axis has no numbers either.
    pub labels: [String; 2],
    /// Which axes are logarithmic.
    pub logarithmic: [bool; 2],
    /// The range of x, if not the curves' own.
    pub x_range: Option<[f64; 2]>,
    /// The range of y, if not the curves' own.
    pub y_range: Option<[f64; 2]>,
    /// Shades y within this of zero, and keeps the axis within 30 times as much.
    pub tolerance: Option<f64>,
    /// What is drawn.
    pub curves: Vec<Curve>,
    /// What is drawn under that, dashed and with no errors.
    pub dashed: Vec<Curve>,
}

#[derive(Clone, Copy)]
struct Axis {
    ends: [f64; 2],
    logarithmic: bool,
}

impl Axis {
    /// An axis that holds the values, with `margin` of its length to spare at each end.
    fn around(values: impl Iterator<Item = f64>, logarithmic: bool, margin: f64) -> Self {
        let placed = values
            .map(|value| if logarithmic { value.ln() } else { value })
            .filter(|value| value.is_finite());
        let (low, high) = placed
            .fold(None, |ends, value| {
                ends.map(|(low, high)| (value.min(low), value.max(high))).or(Some((value, value)))
            })
            .unwrap_or((0.0, 1.0));
        let spare =
            if high - low > 1e-9 * high.abs() { margin * (high - low) } else { high.abs().max(1.0) / 2.0 };
        Self {
            ends: [low - spare, high + spare].map(|end| if logarithmic { end.exp() } else { end }),
            logarithmic,
        }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let [low, high, value] = [self.ends[0], self.ends[1], value.clamp(self.ends[0], self.ends[1])]
            .map(|x| if self.logarithmic { x.ln() } else { x });
        first + (f64::from(last - first) * (value - low) / (high - low)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if !self.logarithmic {
            // Ticks are found by adding steps, which can miss zero by rounding.
            let tidy = |tick: f64| if tick.abs() < 1e-9 * (self.ends[1] - self.ends[0]) { 0.0 } else { tick };
            return RangedCoordf64::from(self.range()).key_points(hint).into_iter().map(tidy).collect();
        }
        let [first, last] = self.ends.map(|end| end.log10().floor() as i32);
        let steps: &[f64] = if self.ends[1] / self.ends[0] > 150.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let decades = (first..=last).step_by((last - first) as usize / 8 + 1);
        decades
            .flat_map(|decade| steps.iter().map(move |step| step * 10_f64.powi(decade)))
            .filter(|tick| self.range().contains(tick))
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.ends[0]..self.ends[1]
    }
}

impl ValueFormatter<f64> for Axis {
    fn format(value: &f64) -> String {
        let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(*value);
        match rounded.abs() {
            0.0 => "0".into(),
            1e-3..1e5 => rounded.to_string(),
            _ => format!("{rounded:e}"),
        }
    }
}

/// The pieces of a line that lie between two values of y.
fn clipped(points: impl Iterator<Item = (f64, f64)>, [low, high]: [f64; 2]) -> Vec<Vec<(f64, f64)>> {
    let (points, mut pieces) = (points.collect::<Vec<_>>(), Vec::<Vec<(f64, f64)>>::new());
    for (a, b) in
        points.iter().zip(points.iter().skip(1)).filter(|(a, b)| a.1.max(b.1) >= low && a.1.min(b.1) <= high)
    {
        let [from, to] = [*a, *b].map(|end| match end.1.clamp(low, high) {
            y if y == end.1 => end,
            y => (a.0 + (b.0 - a.0) * (y - a.1) / (b.1 - a.1), y),
        });
        match pieces.last_mut() {
            Some(piece) if piece.last() == Some(&from) => piece.push(to),
            _ => pieces.push(vec![from, to]),
        }
    }
    pieces
}

impl Chart {
    pub(super) fn draw<B: DrawingBackend>(&self, area: &Area<B>) -> Drawn<B> {
        let shown = |point: &&[f64; 3]| {
            (0..2).all(|axis| point[axis].is_finite() && (point[axis] > 0.0 || !self.logarithmic[axis]))
        };
        let reach =
            |&[_, y, error]: &[f64; 3]| if error.is_finite() { [y - error, y + error] } else { [y, y] };
        let points = || self.curves.iter().flat_map(|curve| &curve.points).filter(shown);
        let x = Axis::around(
            self.x_range.map_or_else(|| points().map(|point| point[0]).collect(), Vec::from).into_iter(),
            self.logarithmic[0],
            0.02,
        );
        let limit = self.tolerance.map_or(f64::INFINITY, |tolerance| 30.0 * tolerance);
        let band = self.tolerance.into_iter().flat_map(|tolerance| [-1.3 * tolerance, 1.3 * tolerance]);
        let y = Axis::around(
            points().flat_map(reach).map(|y| y.clamp(-limit, limit)).chain(band),
            self.logarithmic[1],
            0.06,
        );

        let y = Axis { ends: self.y_range.unwrap_or(y.ends), ..y };

        let mut builder = ChartBuilder::on(area);
        builder
            .margin(4)
            .margin_right(14)
            .y_label_area_size(72)
            .x_label_area_size(if self.labels[0].is_empty() { 0 } else { 44 });
        if !self.title.is_empty() {
            builder.margin_top(12).caption(&self.title, (FONT, 20));
        }
        let mut chart = builder.build_cartesian_2d(x, y)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(&self.labels[0]).y_desc(&self.labels[1]).x_labels(7).y_labels(6).max_light_lines(0);
        mesh.bold_line_style(RGBColor(232, 232, 232))
            .light_line_style(TRANSPARENT)
            .label_style((FONT, 14))
            .axis_desc_style((FONT, 16))
            .draw()?;
        if let Some(tolerance) = self.tolerance {
            chart.draw_series([Rectangle::new(
                [(x.ends[0], -tolerance), (x.ends[1], tolerance)],
                BLACK.mix(0.08).filled(),
            )])?;
            chart.draw_series(LineSeries::new(x.ends.map(|x| (x, 0.0)), COLOURS[0]))?;
        }
        // Parts that are off the scale are left out.
        let pieces = |curve: &Curve| {
            clipped(curve.points.iter().filter(shown).map(|point| (point[0], point[1])), y.ends)
        };
        for curve in &self.dashed {
            for piece in pieces(curve) {
                chart.draw_series(DashedLineSeries::new(
                    piece,
                    5,
                    4,
                    COLOURS[curve.colour % COLOURS.len()].stroke_width(1),
                ))?;
            }
        }
        for curve in &self.curves {
            let (colour, points) = (COLOURS[curve.colour % COLOURS.len()], curve.points.iter().filter(shown));
            let edge = |side: usize| points.clone().map(move |point| (point[0], reach(point)[side]));
            let line = points.clone().map(|point| (point[0], point[1]));
            if curve.points.len() > 1 {
                let (all, inside) =
                    (points.clone().collect::<Vec<_>>(), |point: &[f64; 3]| y.range().contains(&point[1]));
                for run in all.chunk_by(|a, b| inside(a) && inside(b)).filter(|run| run.len() > 1) {
                    let edge = |side: usize| run.iter().map(move |point| (point[0], reach(point)[side]));
                    chart.draw_series([Polygon::new(
                        edge(0).chain(edge(1).rev()).collect::<Vec<_>>(),
                        colour.mix(0.2).filled(),
                    )])?;
                }
                for piece in pieces(curve) {
                    chart.draw_series(LineSeries::new(piece, colour.stroke_width(2)))?;
                }
            } else {
                chart
                    .draw_series(LineSeries::new(edge(0).chain(edge(1)), colour.mix(0.4).stroke_width(6)))?;
            }
            chart.draw_series(
                line.filter(|point| {
                    curve.points.len() <= 20 && (curve.points.len() == 1 || y.range().contains(&point.1))
                })
                .map(|point| Circle::new(point, 3, colour.filled())),
            )?;
        }
        Ok(())
    }
}
