//! A workflow's table of legal transitions.

use crate::format::state::Stage;

pub struct Chart {
    /// From, to, and when.
    pub transitions: &'static [(Stage, Stage, &'static str)],
    /// Stages that a loop passes without a turn when they have nothing to do.
    pub optional: &'static [Stage],
}

impl Chart {
    pub fn allows(&self, from: Stage, to: Stage) -> bool {
        let mut reached = vec![from];
        let mut next = 0;
        while let Some(&stage) = reached.get(next) {
            let passable = next == 0 || self.optional.contains(&stage);
            for &(source, target, _) in self.transitions {
                if passable && source == stage && !reached.contains(&target) {
                    reached.push(target);
                }
            }
            next += 1;
        }
        reached.contains(&to)
    }

    pub fn mermaid(&self) -> String {
        let name = |stage: Stage| if stage == Stage::Start { "[*]".to_owned() } else { stage.to_string() };
        let edges = self.transitions.iter().map(|&(from, to, when)| {
            let label = if when.is_empty() { String::new() } else { format!(": {when}") };
            format!("    {} --> {}{label}\n", name(from), name(to))
        });
        std::iter::once("stateDiagram-v2\n".to_owned()).chain(edges).collect()
    }
}
