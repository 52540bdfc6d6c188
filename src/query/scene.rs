//! What the derived files are written from.

use crate::engine::{Rest, Situation};
use crate::format::problem::Problem;
use crate::store::Folder;
use crate::world::World;

/// A loop as a pass has left it.
pub struct Scene<'a> {
    pub world: &'a World,
    pub folder: &'a Folder<'a>,
    pub situation: &'a Situation<'a>,
    pub rest: &'a Rest,
    pub problems: &'a [Problem],
}
