//! JSON documents with a format version.

use crate::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Parses a document whose `format_version` is at most `latest`.
///
/// # Errors
/// If it is later, or is not a `T`. The error then gives `cure`.
pub fn parse<T: DeserializeOwned>(text: &str, latest: u64, cure: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u64,
    }
    let text = text.trim_start_matches('\u{feff}');
    let unreadable =
        |error| Error::new(format!("the file is truncated, damaged or of another kind ({error})")).help(cure);
    let Versioned { format_version } = serde_json::from_str(text).map_err(unreadable)?;
    super::check_version(format_version, latest)?;
    serde_json::from_str(text).map_err(unreadable)
}
