//! Arrays and tables in memory that stand in for files.

use super::ArrayFile;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What is read in place of the files of these names.
#[derive(Default)]
pub struct Lent {
    /// For maps and masks.
    pub arrays: BTreeMap<PathBuf, Arc<dyn ArrayFile>>,
    /// For tables and settings.
    pub texts: BTreeMap<PathBuf, String>,
}

thread_local! {
    static LENT: RefCell<Lent> = RefCell::default();
}

impl Lent {
    /// Does `work`. Whatever it opens on this thread may be one of these.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let earlier = LENT.replace(self);
        let done = work();
        LENT.set(earlier);
        done
    }
}

pub(super) fn array(path: &Path) -> Option<Arc<dyn ArrayFile>> {
    LENT.with_borrow(|lent| lent.arrays.get(path).cloned())
}

pub(super) fn text(path: &Path) -> Option<String> {
    LENT.with_borrow(|lent| lent.texts.get(path).cloned())
}
