use proptest::test_runner::{Config, RngSeed};
use psigan::field::{Fft, Geometry, Map, Quantity};
use psigan::seed::white_noise;
use psigan::stats::{Binning, Statistics};
use psigan::{Maps, Seed};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const SLABS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/slabs.h5");

pub fn slabs() -> Maps {
    Maps::read(SLABS).unwrap()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

pub fn noise(seed: u64, count: usize) -> Vec<f32> {
    white_noise(&mut Seed(seed).stream("test", 0), count)
}

/// A Gaussian field with this rms, whose spectrum is a power of k.
pub fn gaussian(shape: [usize; 2], rms: f32, slope: f64, seed: u64) -> Vec<f32> {
    let (fft, geometry) = (Fft::new(shape), geometry(shape));
    let mut spectrum = fft.forward(&noise(seed, geometry.pixels()));
    spectrum.update(|row, col, mode| {
        mode * geometry.wavenumber(row, col).max(geometry.fundamental()).powf(slope / 2.0) as f32
    });
    spectrum.modes[0] = 0.0.into();
    let field = fft.inverse(spectrum);
    let scale = rms / psigan::field::math::deviation(&field) as f32;
    field.iter().map(|value| value * scale).collect()
}

/// The paper's pixel.
pub fn geometry([rows, cols]: [usize; 2]) -> Geometry {
    Geometry::new(rows, cols, rows.max(cols) as f64 * Geometry::PAPER_PIXEL).unwrap()
}

pub fn map(shape: [usize; 2], values: Vec<f32>) -> Map {
    Map::new(geometry(shape), Quantity::Overdensity, values).unwrap()
}

/// A skewed overdensity.
pub fn skewed(shape: [usize; 2], rms: f32, slope: f64, seed: u64) -> Map {
    map(shape, gaussian(shape, rms, slope, seed).iter().map(|g| (g - rms * rms / 2.0).exp_m1()).collect())
}

pub fn measure(map: &Map, binning: &Binning) -> Statistics {
    Statistics::measure(&Maps::new("one", vec![map.clone()]).unwrap(), binning).unwrap()
}

pub fn pixels(maps: &Maps) -> Vec<f32> {
    maps.collect("", |map| Ok(map.values().to_vec())).unwrap().concat()
}

/// The mean and its standard error.
pub fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let (count, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count * (count - 1.0))).sqrt())
}

pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// A .npy file, written by hand so that it does not share psigan's code.
pub fn npy(descr: &str, fortran: bool, shape: &[usize], bytes: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let shape: String = shape.iter().map(|side| format!("{side}, ")).collect();
    let header = format!(
        "{{'descr': '{descr}', 'fortran_order': {}, 'shape': ({shape}), }}",
        if fortran { "True" } else { "False" }
    );
    b"\x93NUMPY\x01\x00\x76\x00"
        .iter()
        .copied()
        .chain(format!("{header:117}\n").into_bytes())
        .chain(bytes)
        .collect()
}

pub fn npy_f32(shape: &[usize], values: &[f32]) -> Vec<u8> {
    npy("<f4", false, shape, values.iter().flat_map(|value| value.to_le_bytes()))
}

/// A folder in which to run the binaries. `slabs.h5` is there.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::fs::copy(SLABS, desk.path("slabs.h5")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_psigan"));
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    /// Runs psigan, checks its exit code, and gives all that it printed.
    #[track_caller]
    pub fn run(&self, code: i32, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "psigan {line}\n{printed}");
        printed
    }

    /// Checks for exit code 2, a message with each of `words`, and no new file.
    #[track_caller]
    pub fn refuses(&self, line: &str, words: &[&str]) {
        let before = files_in(self.0.path());
        let printed = self.run(2, line);
        assert!(
            words.iter().all(|word| printed.contains(word)),
            "psigan {line}\nshould say {words:?}, but said\n{printed}"
        );
        assert_eq!(files_in(self.0.path()), before, "psigan {line}");
    }

    /// Starts psigan, and kills it once `name` has appeared.
    pub fn kill_after(&self, line: &str, name: &str) {
        let mut child = self.command(line).stdout(std::process::Stdio::null()).spawn().unwrap();
        while !self.path(name).exists() {
            assert!(
                child.try_wait().unwrap().is_none() || self.path(name).exists(),
                "psigan {line} ended with no {name}"
            );
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> =
        entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
