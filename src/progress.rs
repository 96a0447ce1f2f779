//! Progress on standard error, drawn only when that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that clears itself when dropped.
pub(crate) fn bar(work: &str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {percent}% ({eta} left) {msg}");
    ProgressBar::new(length as u64)
        .with_style(style.expect("the template is valid"))
        .with_prefix(work.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
