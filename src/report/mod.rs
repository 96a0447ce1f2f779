//! Reports: on a model against stored test boxes, or on the whole chain for one stack of maps.

mod accuracy;
mod boxes;
mod corners;
mod figures;
mod initial;
mod lensing;
mod record;
mod scatter;
mod study;
mod survey;
mod table;
mod trial;

pub use boxes::{Family, TestBox, TestBoxes};
pub use lensing::Lensing;
pub use study::{Report, Study, Verdicts};
pub use survey::{Findings, Scope, Survey};
pub use trial::Trial;
