//! The reduced bispectrum.

use super::{Field, Gradient, Summary};
use crate::Result;
use crate::field::{Geometry, Spectrum};
use crate::stats::{Bispectrum, Triangles};

/// Bispectra over triangles of all shapes and sizes.
pub struct Bispectra(Vec<Bispectrum>);

impl Bispectra {
    const ANGLES: usize = 6;
    /// The two fixed sides of each family, over the Nyquist frequency.
    const SIDES: [[f64; 2]; 8] = [
        [0.1, 0.1],
        [0.1, 0.28],
        [0.1, 0.65],
        [0.22, 0.22],
        [0.22, 0.4],
        [0.25, 0.65],
        [0.32, 0.32],
        [0.45, 0.45],
    ];

    pub fn new(geometry: Geometry) -> Result<Self> {
        let family = |sides: [f64; 2]| Triangles {
            sides: sides.map(|k| k * geometry.nyquist()),
            width: 0.1 * geometry.nyquist(),
            angles: Self::ANGLES,
        };
        Self::SIDES
            .iter()
            .map(|&sides| Bispectrum::new("", geometry, &family(sides)))
            .collect::<Result<_>>()
            .map(Self)
    }

    fn measure(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.0.iter().flat_map(|family| family.bispectrum(spectrum)).collect()
    }

    /// What turns each B into Q.
    fn scales(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.0
            .iter()
            .flat_map(|family| family.denominators(spectrum))
            .map(|norm| if norm > 0.0 { norm.recip() } else { 0.0 })
            .collect()
    }
}

impl Summary for Bispectra {
    fn len(&self) -> usize {
        self.0.len() * Self::ANGLES
    }

    fn differences(&self, ours: &Field, truth: &Field) -> Vec<f64> {
        let pairs = self.measure(&ours.modes).into_iter().zip(self.measure(&truth.modes));
        pairs.zip(self.scales(&truth.modes)).map(|((ours, theirs), scale)| (ours - theirs) * scale).collect()
    }

    fn add_adjoint(&self, ours: &Field, truth: &Field, weights: &[f64], gradient: &mut Gradient) {
        let weights: Vec<f64> =
            weights.iter().zip(self.scales(&truth.modes)).map(|(weight, scale)| weight * scale).collect();
        for (family, weights) in self.0.iter().zip(weights.chunks(Self::ANGLES)) {
            family.add_adjoint(&ours.modes, weights, &mut gradient.modes);
        }
    }
}
