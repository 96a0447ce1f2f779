use crate::common::*;
use proptest::prelude::*;
use psigan::field::{Cube, Masses, Slabs, Spline};

const SPLINES: [Spline; 4] = [Spline::Ngp, Spline::Cic, Spline::Tsc, Spline::Pcs];

/// Each scheme's weight at a distance in cells. The last is eq. 3 of the paper.
fn weight(spline: Spline, s: f64) -> f64 {
    match (spline, s.abs()) {
        (Spline::Ngp, ..0.5) => 1.0,
        (Spline::Cic, s @ ..1.0) => 1.0 - s,
        (Spline::Tsc, s @ ..0.5) => 0.75 - s * s,
        (Spline::Tsc, s @ ..1.5) => 0.5 * (1.5 - s).powi(2),
        (Spline::Pcs, s @ ..1.0) => (4.0 - 6.0 * s * s + 3.0 * s.powi(3)) / 6.0,
        (Spline::Pcs, s @ ..2.0) => (2.0 - s).powi(3) / 6.0,
        _ => 0.0,
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn each_spline_has_its_textbook_weights(side in 4..20_usize, position in [-30.0..30.0_f32, -30.0..30.0_f32, -30.0..30.0_f32]) {
        for spline in SPLINES {
            let mut cube = Cube::zeros(side);
            cube.paint(spline, vec![position], Masses::Equal(2.0));
            let along = |axis: usize, node: usize| (-9..=9).map(|image| weight(spline, f64::from(position[axis]) - node as f64 + f64::from(image) * side as f64)).sum::<f64>();
            for (at, &value) in cube.planes.concat().iter().enumerate() {
                let exact = 2.0 * along(0, at / (side * side)) * along(1, at / side % side) * along(2, at % side);
                prop_assert!((f64::from(value) - exact).abs() < 1e-5, "{spline:?}, node {at}: {value} against {exact}");
            }
        }
    }

    #[test]
    fn each_spline_conserves_mass_on_any_threads(side in 4..40_usize, threads in 2..9_usize, seed: u64) {
        let edge = side as f32;
        let mut positions: Vec<[f32; 3]> = noise(seed, 3000).as_chunks::<3>().0.iter().map(|position| position.map(|x| x * edge)).collect();
        positions.extend([[edge; 3], [-1e-7; 3], [2.0 * edge; 3], [edge.next_down(), 0.0, -0.0], [0.5, edge - 0.5, 1.5]]);
        let masses: Vec<f32> = noise(!seed, positions.len()).iter().map(|g| g.exp()).collect();
        for spline in SPLINES {
            let [one, many] = [1, threads].map(|threads| with_threads(threads, || {
                let mut cube = Cube::zeros(side);
                cube.paint(spline, positions.clone(), Masses::Each(&masses));
                cube
            }));
            prop_assert!((one.total() / masses.iter().map(|&mass| f64::from(mass)).sum::<f64>() - 1.0).abs() < 1e-6 && one == many, "{spline:?}");
        }
    }
}

#[test]
fn slabs_average_along_their_axis_and_keep_the_order_of_the_others() {
    let cube = Cube {
        planes: (0..6)
            .map(|x| (0..36).map(|at| (100 * x + 10 * (at / 6) + at % 6) as f32).collect())
            .collect(),
    };
    let pixel = |axis: usize| cube.slabs(Slabs { axis, cells: 2 }, 6.0).unwrap()[1].view()[[4, 5]];
    assert_eq!([0, 1, 2].map(pixel), [295.0, 430.0, 452.5]);
}

#[test]
fn a_cubes_modes_are_those_of_its_waves_and_invert() {
    for side in [9, 16, 40] {
        let phase = |x: usize, at: usize| {
            std::f32::consts::TAU * (2 * x + (side - 1) * (at / side) + 3 * (at % side)) as f32 / side as f32
        };
        let cube = Cube {
            planes: (0..side).map(|x| (0..side * side).map(|at| phase(x, at).sin()).collect()).collect(),
        };
        let modes = cube.clone().forward();
        for (index, mode) in modes.iter() {
            let exact = if index == [2, -1, 3] { -0.5 } else { 0.0 };
            assert!(
                (mode / side.pow(3) as f32 - rustfft::num_complex::Complex32::new(0.0, exact)).norm() < 1e-5,
                "{index:?}: {mode}"
            );
        }
        assert!(
            modes
                .inverse()
                .planes
                .concat()
                .iter()
                .zip(cube.planes.concat())
                .all(|(back, value)| (back - value).abs() < 1e-5)
        );
    }
}
