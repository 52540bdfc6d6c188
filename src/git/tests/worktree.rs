use std::time::Duration;

use super::*;
use crate::git::call::Call;

#[test]
fn a_loop_leaves_the_dirty_checkout_its_index_and_its_hooks_alone() {
    let f = Fixture::new();
    f.sh("echo staged > a.txt; git add a.txt; echo dirty > a.txt; echo note > note.txt");
    let tripwire = f.program("tripwire", &format!("touch '{}/tripped'", f.top.display()));
    let state = "cksum .git/index .git/HEAD .git/logs/HEAD a.txt note.txt; git rev-parse HEAD";
    let before = f.sh(state);
    f.sh(&format!(
        "mkdir -p .git/hooks; git config core.fsmonitor {0}; git config commit.gpgSign true; git config gpg.program {0}
         for hook in post-checkout reference-transaction post-index-change; do cp {0} .git/hooks/$hook; done",
        tripwire.display()
    ));
    let w = f.open("a");
    let commit = f.iterate(&w, "echo new > new.txt");
    assert_eq!(f.text(&w, "a.txt"), "one\n");
    f.repo.close(&w).unwrap();
    assert_eq!((f.sh(state), f.tip("superloop/a")), (before, commit));
    assert!(!f.top.join("tripped").exists());
}

#[test]
fn git_takes_the_worktree_for_one_of_its_own_in_every_storage_format() {
    let knows_reftable =
        Fixture::new().sh("git init -q --ref-format=reftable ../probe || echo no").is_empty();
    let formats =
        ["", "--object-format=sha256"].into_iter().chain(knows_reftable.then_some("--ref-format=reftable"));
    for format in formats {
        let f = Fixture::empty(&[format]);
        f.first_commit();
        let branch = f.open("a");
        let detached = Workspace { kind: WorkspaceKind::Detached, ..f.workspace("b") };
        f.repo.open(&detached, &f.tip("main"), &[]).unwrap();
        for w in [&branch, &detached] {
            let commit = f.iterate(w, "echo new > new.txt");
            assert_eq!(f.sh_in(w, "git status --porcelain; git rev-parse HEAD"), commit.0, "{format}");
            let head = f.repo.survey(w).unwrap().head;
            assert_eq!(head.branch.as_deref(), w.branch());
            f.sh_in(w, "git switch -qC other; git commit -q --allow-empty -m Mine");
            assert_eq!(f.repo.survey(w).unwrap().head.branch.unwrap(), "other");
            f.repo.reset_head(w, &head).unwrap();
            assert_eq!(f.repo.survey(w).unwrap().head, head);
        }
        assert_eq!(
            f.sh("git worktree prune; git gc -q; git fsck --no-dangling; git worktree list").lines().count(),
            3
        );
        let commit = f.iterate(&f.in_place(), "git switch -q --detach; echo here > here.txt");
        assert_eq!(f.sh("git status --porcelain; git rev-parse HEAD"), commit.0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn paths_need_not_be_utf8() {
    let mut f = Fixture::new();
    let root = f.top.join(disk::path_of(b"caf\xe9\n"));
    fs::rename(&f.root, &root).unwrap();
    (f.repo, f.root) = (f.discover(&root).unwrap(), root);
    let w = f.open("a");
    let before = f.tree(&w);
    f.iterate(&w, r#"echo odd > "$(printf 'n\351')""#);
    let path = f.repo.changes(&before, &f.tree(&w)).unwrap().remove(0).path;
    assert_eq!((path.as_str(), f.text(&w, &path).as_str()), (r#""n\351""#, "odd\n"));
    assert_eq!(f.repo.overlay(&f.tree(&w), &before, &[path]).unwrap(), before);
    assert_eq!(f.discover(&w.path).unwrap().root(), f.root);
}

#[test]
fn a_deleted_or_half_made_worktree_is_made_again_on_its_branch() {
    let f = Fixture::new();
    f.sh("git worktree add -q ../theirs; rm -r ../theirs");
    let w = f.open("a");
    let commit = f.iterate(&w, "echo new > new.txt");
    f.sh_in(&w, "echo uncommitted > work.txt");
    fs::remove_dir_all(f.repo.private_dir()).unwrap();
    f.open("a");
    assert!(w.path.join("work.txt").exists());

    fs::remove_dir_all(&w.path).unwrap();
    assert!(!f.repo.is_open(&w));
    f.open("a");
    assert_eq!(f.repo.survey(&w).unwrap().head.commit, commit);

    write(&f.repo.records(&w), "unfinished", "");
    f.sh_in(&w, "rm new.txt");
    assert!(!f.repo.is_open(&w) && f.repo.survey(&w).is_err());
    f.open("a");
    assert_eq!(f.sh_in(&w, "git status --porcelain; cat new.txt"), "new");
    assert!(f.sh("git worktree list").contains("theirs"));
}

#[test]
fn a_folder_that_git_has_forgotten_is_set_aside_whole() {
    let (f, w) = Fixture::opened();
    f.sh_in(&w, "echo only > copy.txt");
    f.sh("rm -r .git/worktrees");
    f.open("a");
    assert_eq!(f.sh_in(&w, "cat ../a.saved-1/copy.txt; git status --porcelain"), "only");
}

#[test]
fn a_branch_in_the_way_is_a_problem_with_the_cure() {
    let f = Fixture::new();
    let open = || f.repo.open(&f.workspace("a"), &f.tip("main"), &[]);
    f.sh("git branch superloop");
    assert!(problem(open()).contains("git branch -m superloop"));
    f.sh("git branch -D superloop; git switch -qc superloop/a");
    assert!(problem(open()).contains("checked out in"));
    f.sh("git switch -q main");
    open().unwrap();
    assert!(problem(f.repo.remove_branch("superloop/a")).contains("checked out in"));
}

#[test]
fn closing_is_repeatable_and_frees_the_branch() {
    let (f, w) = Fixture::opened();
    f.sh_in(&w, &format!("ln -s '{}' link; chmod 500 src .", f.root.display()));
    for workspace in [&w, &w, &f.in_place()] {
        f.repo.close(workspace).unwrap();
    }
    assert!(!w.path.exists() && !f.repo.is_open(&w) && f.repo.is_open(&f.in_place()));
    assert_eq!(f.sh("git switch -q superloop/a; cat a.txt"), "one");
}

#[test]
fn resetting_head_undoes_commits_and_merges_and_keeps_the_files() {
    let (f, w) = Fixture::opened();
    let head = f.repo.survey(&w).unwrap().head;
    for mischief in [
        "git commit -qam Mine; git switch -qc side main; echo x > a.txt; git commit -qam X; ! git merge superloop/a",
        "git checkout -q --orphan lost",
        "echo junk > \"$(git rev-parse --git-path HEAD)\"",
        "git update-index --skip-worktree a.txt; touch \"$(git rev-parse --git-path index)\".lock",
        "git symbolic-ref refs/heads/superloop/a refs/heads/side",
        "rm -r \"$(git rev-parse --git-dir)\"",
        "rm .git; git init -q",
    ] {
        f.sh_in(&w, &format!("echo edit > a.txt; {mischief}; echo edit > a.txt"));
        let tree = f.tree(&w);
        f.repo.reset_head(&w, &head).unwrap();
        assert_eq!(f.repo.survey(&w).unwrap(), crate::git::Survey { tree, head: head.clone() }, "{mischief}");
        assert!(f.sh_in(&w, "! git rev-parse -q --verify MERGE_HEAD; git status -s").contains(" M a.txt"));
        f.sh_in(&w, "git reset -q --hard");
    }
    assert_ne!(f.tip("side"), head.commit);
    assert!(f.repo.reset_head(&f.in_place(), &head).is_err());
}

#[test]
fn advancing_is_a_compare_and_swap_that_clears_only_our_own_stale_locks() {
    let (f, w) = Fixture::opened();
    write(&f.root, ".git/refs/heads/superloop/a.lock", "");
    write(&f.repo.records(&w), "index.lock", "");
    let first = f.iterate(&w, "echo 1 > new.txt");
    let second = f.iterate(&w, "echo 2 > new.txt");
    assert!(f.repo.advance(&w, &f.tip("main"), &first).unwrap_err().to_string().contains("has moved"));
    assert_eq!(f.tip("superloop/a"), second);
}

#[test]
fn advancing_in_place_keeps_what_else_is_staged() {
    let f = Fixture::new();
    let from = f.tip("main");
    let to = f.iterate(&f.open("a"), "echo new > new.txt; rm src/b.txt");
    f.sh("echo new > new.txt; rm src/b.txt; echo mine > a.txt; git add a.txt");
    f.repo.advance(&f.in_place(), &from, &to).unwrap();
    assert_eq!((f.sh("git status --porcelain").as_str(), f.tip("main")), ("M  a.txt", to));
}

#[test]
fn a_child_holds_the_lock_by_itself() {
    let f = Fixture::new();
    let lock = f.repo.lock("test").unwrap();
    // It leaves a process behind with its input, as a daemon that dies leaves its git.
    let script = "mkfifo gate; exec 3<&0; cat gate >/dev/null 2>&1 &";
    Call::program("sh", &f.top, &f.repo.environment).args(["-c", script]).holding(&lock).run().unwrap();
    drop(lock);
    let held = fs::File::open(f.repo.private_dir().join("locks/test")).unwrap().try_lock().is_err();
    fs::write(f.top.join("gate"), "").unwrap();
    assert!(held);
    f.repo.lock("test").unwrap();
}

#[test]
fn a_call_that_outlasts_its_time_is_ended_with_its_children() {
    let call = Call::program("sh", Path::new("/"), &Environment::new()).args(["-c", "sleep 600 & sleep 600"]);
    assert!(call.timeout(Duration::ZERO).run().unwrap_err().to_string().contains("no answer"));
}

#[test]
fn every_step_can_be_repeated_after_git_dies_partway() {
    let f = Fixture::new();
    f.sh("echo secret > .env");
    let (start, real) = (f.tip("main"), f.sh("command -v git"));
    // Does its work and then dies, once the countdown has run out.
    let script = r#"left=$(cat "$HOME/left"); echo $((left - 1)) > "$HOME/left"
        [ "$left" -lt 0 ] || REAL "$@" || exit
        [ "$left" -gt 0 ] || kill -9 $$"#;
    f.program("git", &script.replace("REAL", &real));
    let survive = |step: &dyn Fn() -> anyhow::Result<()>, calls: usize| {
        write(&f.top, "left", &calls.to_string());
        let _ = step();
        write(&f.top, "left", "999");
        step().unwrap();
    };
    for calls in [0, 1, 2, 4, 7, 10] {
        let w = f.workspace(&format!("loop-{calls}"));
        survive(&|| f.repo.open(&w, &start, &[".env".into()]), calls);
        survive(&|| f.repo.survey(&w).map(drop), calls);
        let before = f.repo.survey(&w).unwrap();
        f.sh_in(&w, "rm a.txt; echo new > new.txt; echo hidden > .gitignore; : > hidden; : > build.log");
        survive(&|| f.repo.survey(&w).map(drop), calls);
        assert_eq!(f.files(&w), ".gitignore build.log kept.log new.txt src/b.txt");
        survive(&|| f.repo.restore(&w, &before.tree), calls);
        survive(&|| f.repo.reset_head(&w, &before.head), calls);
        assert_eq!(f.repo.survey(&w).unwrap(), before, "after {calls} calls");
        assert_eq!(f.sh_in(&w, "git status --porcelain; cat .env build.log"), "secret");
    }
}
