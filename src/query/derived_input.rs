//! What the derived files are written from.

use crate::engine::{DecisionContext, Status};
use crate::format::problem::Problem;
use crate::store::Folder;
use crate::world::World;

/// A loop as a pass has left it.
pub struct DerivedInput<'a> {
    pub world: &'a World,
    pub folder: &'a Folder<'a>,
    pub ctx: &'a DecisionContext<'a>,
    pub status: &'a Status,
    pub problems: &'a [Problem],
}
