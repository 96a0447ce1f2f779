//! The reduced bispectrum.

use super::{Field, Gradient, Summary};
use crate::Result;
use crate::field::{Geometry, Spectrum};
use crate::stats::{Bispectrum, Triangles};

/// Bispectra over families of triangles.
pub struct Bispectra {
    families: Vec<Bispectrum>,
    angles: usize,
}

impl Bispectra {
    /// Triangles of all shapes and sizes.
    pub fn general(geometry: Geometry) -> Result<Self> {
        let sides = [
            [0.1, 0.1],
            [0.1, 0.28],
            [0.1, 0.65],
            [0.22, 0.22],
            [0.22, 0.4],
            [0.25, 0.65],
            [0.32, 0.32],
            [0.45, 0.45],
        ];
        Self::new(geometry, &sides, 0.1, 6)
    }

    /// Those with one very short side. They say how small-scale power follows the longest waves.
    pub fn squeezed(geometry: Geometry) -> Result<Self> {
        Self::new(geometry, &[[0.04, 0.14], [0.04, 0.25], [0.04, 0.38], [0.04, 0.65]], 0.06, 2)
    }

    /// The two fixed sides of each family, and their shells' width, are over the Nyquist frequency.
    fn new(geometry: Geometry, sides: &[[f64; 2]], width: f64, angles: usize) -> Result<Self> {
        let family = |sides: &[f64; 2]| Triangles {
            sides: sides.map(|k| k * geometry.nyquist()),
            width: width * geometry.nyquist(),
            angles,
        };
        let families = sides.iter().map(|sides| Bispectrum::new("", geometry, &family(sides)));
        Ok(Self { families: families.collect::<Result<_>>()?, angles })
    }

    fn measure(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.families.iter().flat_map(|family| family.bispectrum(spectrum)).collect()
    }

    /// What turns each B into Q.
    fn scales(&self, spectrum: &Spectrum) -> Vec<f64> {
        self.families
            .iter()
            .flat_map(|family| family.denominators(spectrum))
            .map(|norm| if norm > 0.0 { norm.recip() } else { 0.0 })
            .collect()
    }
}

impl Summary for Bispectra {
    fn len(&self) -> usize {
        self.families.len() * self.angles
    }

    fn differences(&self, ours: &Field, truth: &Field) -> Vec<f64> {
        let pairs = self.measure(&ours.modes).into_iter().zip(self.measure(&truth.modes));
        pairs.zip(self.scales(&truth.modes)).map(|((ours, theirs), scale)| (ours - theirs) * scale).collect()
    }

    fn add_adjoint(&self, ours: &Field, truth: &Field, weights: &[f64], gradient: &mut Gradient) {
        let weights: Vec<f64> =
            weights.iter().zip(self.scales(&truth.modes)).map(|(weight, scale)| weight * scale).collect();
        for (family, weights) in self.families.iter().zip(weights.chunks(self.angles)) {
            family.add_adjoint(&ours.modes, weights, &mut gradient.modes);
        }
    }
}
