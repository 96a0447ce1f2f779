//! What a statistic's bins are, and how they are shown and judged.

/// The description of one statistic.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// Its name in JSON and CSV.
    pub key: String,
    /// Its name for people.
    pub title: String,
    /// The unit of its values.
    pub unit: &'static str,
    /// The name of [`Self::x`] in JSON, and its label on a plot.
    pub axis: (&'static str, &'static str),
    /// Where each bin is.
    pub x: Vec<f64>,
    /// Further lists, by name, that say what each bin is.
    pub coordinates: Vec<(&'static str, Vec<f64>)>,
    /// The bins with no modes or triangles, which are left out of files, plots and scores.
    pub empty: Vec<usize>,
    /// How it is drawn.
    pub panel: Panel,
    /// How it is judged.
    pub scoring: Scoring,
    /// For a statistic too noisy to be required to pass: the error over which it fails.
    pub alarm: Option<f64>,
    /// On a tapered map it is divided by the mean of this power of the taper. That is 1 for a power of 2.
    pub taper_power: i32,
}

/// The axes of a statistic's panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    /// It has none.
    None,
    /// Both are linear.
    Linear,
    /// Both are logarithmic.
    Logarithmic,
}

/// What a difference is relative to.
#[derive(Clone, Debug, PartialEq)]
pub enum Scoring {
    /// The statistic is not judged.
    None,
    /// The reference's value in the same bin.
    Relative,
    /// The reference's rms over all bins, for a statistic that can cross zero.
    Amplitude,
    /// As [`Self::Amplitude`], for a statistic that is zero in a Gaussian field.
    NonGaussian,
    /// Nothing: the statistic is already a ratio.
    Absolute,
    /// The reference's value in the same band. A band is a list of (bin, weight), with weights that sum to 1.
    Bands(Vec<Vec<(usize, f64)>>),
}

impl Series {
    pub(crate) fn new(
        key: impl Into<String>,
        title: impl Into<String>,
        axis: (&'static str, &'static str),
        x: Vec<f64>,
        panel: Panel,
        scoring: Scoring,
    ) -> Self {
        Self {
            key: key.into(),
            title: title.into(),
            unit: "",
            axis,
            x,
            coordinates: Vec::new(),
            empty: Vec::new(),
            panel,
            scoring,
            alarm: None,
            taper_power: 2,
        }
    }

    /// The bins that are judged, each as a list of (bin, weight).
    pub fn bands(&self) -> Vec<Vec<(usize, f64)>> {
        match &self.scoring {
            Scoring::Bands(bands) => bands.clone(),
            _ => (0..self.x.len())
                .filter(|bin| !self.empty.contains(bin))
                .map(|bin| vec![(bin, 1.0)])
                .collect(),
        }
    }
}
