//! The workflows. The engine reaches each through [`Flow`] alone.

pub mod build;
#[cfg(test)]
mod commit_tests;
pub mod construct;
pub mod debate;
#[cfg(test)]
mod rehearsal;
pub mod steps;
#[cfg(test)]
mod tests;

use std::any::Any;

use serde::{Deserialize, Serialize};

use crate::engine::snapshot::Snapshot;
use crate::engine::{Flow, Flows};
use crate::format::settings::Workflow;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AllFlows {
    pub build: build::Build,
    pub steps: steps::Steps,
    pub debate: debate::Debate,
    pub construct: construct::Construct,
}

impl Flows for AllFlows {
    fn get(&self, workflow: Workflow) -> &dyn Flow {
        match workflow {
            Workflow::Build => &self.build,
            Workflow::Steps => &self.steps,
            Workflow::Debate => &self.debate,
            Workflow::Construct => &self.construct,
        }
    }

    fn get_mut(&mut self, workflow: Workflow) -> &mut dyn Flow {
        match workflow {
            Workflow::Build => &mut self.build,
            Workflow::Steps => &mut self.steps,
            Workflow::Debate => &mut self.debate,
            Workflow::Construct => &mut self.construct,
        }
    }
}

impl AllFlows {
    /// The snapshot's flows as their concrete type, for views that show one workflow's state.
    pub fn of(snapshot: &Snapshot) -> &Self {
        (&*snapshot.flows as &dyn Any).downcast_ref().expect("nothing else implements `Flows`")
    }
}
