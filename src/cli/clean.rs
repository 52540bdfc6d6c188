//! `superloop clean`

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::context::{Context, Which, refuse_inside_turn};
use super::{closing, output};
use crate::engine::snapshot::Marker;
use crate::flows::construct::ABORTED;
use crate::format::state::{State, Stopped};
use crate::format::tree::{LoopBranch, Presence, Workspace, WorkspaceKind, branch_of};

use crate::query::inspect::{LoopView, Query};
use crate::query::usage;
use crate::world::World;

/// Remove merged branches and idle worktrees; uncommitted work is saved under a ref first
///
/// Without an ID it takes complete and cancelled loops, and worktrees whose loop is gone. With one, it takes any
/// loop that is idle, and if that loop's spec is gone, its folder too. An unmerged branch always stays,
/// and `usage` still counts what the loop spent.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Say what would be removed
    #[arg(long)]
    dry_run: bool,
}

enum Removable {
    Worktree(Workspace),
    MergedBranch(LoopBranch),
    Folder,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        refuse_inside_turn()?;
        let world = context.world()?;
        let (views, named) = (self.which.views(&Query::new(&world))?, self.which.named().is_some());
        let mut removable = if named { Vec::new() } else { abandoned_worktrees(&views, &world)? };
        for view in &views {
            let (id, state) = (&view.snapshot.id, &view.status.state);
            let idle = !state.is_active() && view.snapshot.live.is_empty();
            ensure!(
                idle || !named,
                "{id} is {state}, with a turn to finish; cancel it first, with the daemon running"
            );
            if idle && (named || state.is_complete() || *state == State::Stopped(Stopped::Cancelled)) {
                removable.extend(removable_of(view, named, &world)?.into_iter().map(|it| (id.clone(), it)));
            }
        }
        let mut all_gone = true;
        for (id, it) in &removable {
            let what = match it {
                Removable::Worktree(workspace) => format!("the worktree {}", workspace.path.display()),
                Removable::MergedBranch(branch) => format!("the merged branch {}", branch.name),
                Removable::Folder => "its folder, since it has no spec".into(),
            };
            match (!self.dry_run).then(|| remove(id, it, &world)) {
                None => output::say(format!("{id}: would remove {what}"))?,
                Some(Ok(saved)) => output::say(format!("{id}: removed {what}{saved}"))?,
                Some(Err(error)) => {
                    all_gone = false;
                    output::warn(format!("{id}: kept {what}: {error:#}"));
                }
            }
        }
        if removable.is_empty() {
            output::say("Nothing to clean.")?;
        }
        Ok(output::exit_code(all_gone))
    }
}

fn removable_of(LoopView { snapshot, .. }: &LoopView, named: bool, world: &World) -> Result<Vec<Removable>> {
    let mut removable = Vec::new();
    if let Some(git_state) = snapshot.git_state.as_ref().filter(|git_state| git_state.workspace.is_own()) {
        removable.extend(snapshot.workspace_open.then(|| Removable::Worktree(git_state.workspace.clone())));
        if let Some(branch) = snapshot.branch()
            && (snapshot.is_merged()
                || snapshot.is_merged_remotely()
                || snapshot.presence == Some(Presence::Empty))
            && world.git.resolve(&branch.name)?.is_some()
        {
            removable.push(Removable::MergedBranch(branch));
        }
    }
    // An idea that was given up has no spec but the one in its folder.
    let is_aborted =
        snapshot.markers.get(&Marker::Cancel).is_some_and(|marker| named || marker.text.starts_with(ABORTED));
    if is_aborted && world.store.folder(&snapshot.id).idea().is_some_and(|idea| idea == snapshot.spec.path) {
        removable.push(Removable::Folder);
    }
    let spec_is_gone = world.store.file(&snapshot.spec.path)?.is_none();
    if spec_is_gone && named {
        let id = &snapshot.id;
        ensure!(
            world.store.config(world.now()).usable,
            "the config is broken, and may name the spec of {id}; see `superloop validate`"
        );
        if let Some((config, spec)) = world.store.spec_under_another_config(id)? {
            bail!(
                "the spec of {id} is still there: {} names {}; pass the loop's own config with `--config`, \
                 or move that spec away to remove the loop",
                config.display(),
                spec.display()
            );
        }
        removable.push(Removable::Folder);
    }
    Ok(removable)
}

fn abandoned_worktrees(views: &[LoopView], world: &World) -> Result<Vec<(String, Removable)>> {
    let names = world.store.disk.list(&world.host.worktrees_dir)?.into_iter().map(|listed| listed.name);
    let unknown = names.filter(|name| !views.iter().any(|view| view.snapshot.id == *name));
    let worktree = |id: &str| Workspace {
        path: world.host.worktrees_dir.join(id),
        kind: WorkspaceKind::Worktree { branch: branch_of(id) },
    };
    Ok(unknown
        .filter(|id| world.git.is_open(&worktree(id)))
        .map(|id| (id.clone(), Removable::Worktree(worktree(&id))))
        .collect())
}

/// Removes one item, and returns a message about what was saved first, if anything.
fn remove(id: &str, removable: &Removable, world: &World) -> Result<String> {
    match removable {
        Removable::Worktree(workspace) => return closing::close(id, workspace, world),
        Removable::MergedBranch(branch) => {
            // Keep both trees: they are needed to check that the base still has the change, and to restore it.
            let kept = [("origin", &branch.origin), ("code", &branch.tree)];
            world.git.pin(&kept.map(|(name, tree)| (format!("{id}/{name}"), tree.clone())))?;
            // Pin commits that a person added: after a squash merge, they are on no other branch.
            let tip = world.git.tip(branch)?;
            if tip != branch.head {
                world.git.pin(&[(format!("{id}/cleaned-{}", tip.short()), tip)])?;
            }
            world.git.remove_branch(&branch.name)?;
            world.git.unpin(&format!("{id}/trees"))?;
        }
        Removable::Folder => {
            let folder = world.store.folder(id);
            usage::keep(&world.store, &folder)?;
            // Rename the folder before deleting it, since a daemon may be writing derived files into it.
            let doomed = folder.path.with_file_name(format!(".{id}-{:08x}", fastrand::u32(..)));
            world.store.disk.rename(&folder.path, &doomed)?;
            world.store.disk.remove(&doomed)?;
            folder.forget_seen()?;
        }
    }
    Ok(String::new())
}
