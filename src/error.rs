//! The one error type: what was found, what was expected, and what to do.

use std::fmt::{self, Display};

/// The result of anything in psigan that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A message for a person, and the cure when one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    help: Option<String>,
}

impl Error {
    /// An error with no known cure.
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None }
    }

    /// What is wrong, without the cure.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Adds the cure.
    #[must_use]
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Names the file, or the part of one, that is at fault.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}

macro_rules! from_library_errors {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::new(error)
            }
        }
    )*};
}
from_library_errors!(std::io::Error, csv::Error, serde_json::Error, rust_hdf5::Hdf5Error);

/// Names the place of a failure.
pub(crate) trait At<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for std::result::Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        self.map_err(|error| error.into().at(place))
    }
}

/// Returns an [`Error`], with the cure after a semicolon.
macro_rules! bail {
    ($($message:expr),+ $(; $($help:expr),+)?) => {
        return Err($crate::Error::new(format!($($message),+))$(.help(format!($($help),+)))?)
    };
}

/// Returns an [`Error`] unless the condition holds. A comparison with a NaN does not hold.
macro_rules! ensure {
    ($condition:expr, $($rest:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($($rest)+);
        }
    }};
}
pub(crate) use {bail, ensure};
