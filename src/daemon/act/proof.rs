//! What the daemon does for a proof: it says what is to be proved, and removes the checkout afterwards.

use anyhow::{Context, Result};

use super::Executor;
use crate::format::job::Gate;
use crate::format::launch::Setup;
use crate::format::proof::{self, ProofChange, ProofOrder};
use crate::format::tree::Workspace;
use crate::gates;

impl Executor<'_> {
    pub(super) fn proof_order(&self, gate: Gate) -> Result<ProofOrder> {
        let (world, inputs, git_state) = (self.world, self.ctx.gate_inputs(), self.git_state()?);
        let settings = &inputs.requirements.settings;
        self.check_setup()?;
        let sealed = world.store.sealed_tests(self.folder.id, &*world.git)?;
        let change =
            ProofChange { code: git_state.code.clone(), criteria: gates::proof::criteria(&inputs), sealed };
        Ok(ProofOrder {
            repository: world.store.root.clone(),
            workspace: self.proof_checkout(),
            commit: git_state.head.commit.clone(),
            base: world.git.tree_of(inputs.base.context("the loop has no base")?)?,
            change: Some(change).filter(|_| gate == Gate::Proof),
            setup: Setup {
                commands: world.in_shell(&settings.setup),
                timeout_seconds: settings.timeouts.gates(),
            },
            copy: settings.copy.clone(),
            rules: settings.tests.rules(),
            directory: settings.directory.clone(),
            shares_results: true,
        })
    }

    pub(super) fn close_proof_checkout(&self) -> Result<()> {
        let has_proved = self.snapshot().loop_state.gates.keys().any(|gate| gate.has_own_checkout());
        if has_proved { self.world.git.close(&self.proof_checkout()) } else { Ok(()) }
    }

    fn proof_checkout(&self) -> Workspace {
        proof::checkout(&self.world.host.worktrees_dir, self.folder.id)
    }
}
