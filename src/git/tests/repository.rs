use super::*;
use crate::format::tree::{Change, ChangeKind};
use crate::git::{DiffStyle, NoRepository, names};

#[test]
fn the_checkout_is_found_from_a_subfolder_and_from_a_loops_worktree() {
    let f = Fixture::new();
    assert_eq!(f.discover(&f.root.join("src")).unwrap().root(), f.root);
    assert!(!f.repo.private_dir().exists());
    let w = f.open("a");
    f.sh_in(&w, "echo junk > .git; git init -q nested");
    assert_eq!(f.discover(&w.path.join("src")).unwrap().root(), f.root);
    assert_eq!(f.discover(&w.path.join("nested")).unwrap().root(), w.path.join("nested"));
}

#[test]
fn a_persons_linked_worktree_is_a_checkout_of_its_own() {
    let mut f = Fixture::new();
    f.sh("git worktree add -q ../linked");
    f.repo = f.discover(&f.top.join("linked")).unwrap();
    assert_eq!(f.repo.root(), f.top.join("linked"));
    let w = f.open("a");
    let commit = f.iterate(&w, "echo new > new.txt");
    assert_eq!(f.discover(&w.path).unwrap().root(), f.top.join("linked"));
    f.repo.land("main", &f.tip("main"), &commit).unwrap();
    assert_eq!(f.sh("cat new.txt"), "new");
}

#[test]
fn a_folder_that_is_no_checkout_is_refused_with_the_cure() {
    let f = Fixture::new();
    f.sh("mkdir ../plain; git init -q --bare ../bare");
    let refusal = |from: &str, name: &str, value: &str| {
        let mut environment = environment(&f.top);
        environment.push((name.into(), value.into()));
        Repository::discover_with(&f.top.join(from), environment).unwrap_err().to_string()
    };
    assert!(refusal("plain", "GIT_DIR", f.root.join(".git").to_str().unwrap()).contains("git init"));
    assert!(refusal("bare", "A", "").contains("bare repository"));
    assert!(refusal("missing", "A", "").contains("cannot open"));
    assert!(refusal("my project", "PATH", "/nowhere").contains("git is not on PATH"));
    assert!(refusal("my project", "GIT_TEST_ASSUME_DIFFERENT_OWNER", "1").contains("safe.directory"));
    assert!(problem(NoRepository.check_ready()).contains("git init"));
}

#[test]
fn readiness_needs_a_commit_and_an_identity_and_is_remembered() {
    let mut f = Fixture::empty(&[]);
    assert!(problem(f.repo.check_ready()).contains("no commit"));
    assert!(!f.repo.is_committed(Path::new("a.txt")).unwrap());
    f.first_commit();
    f.repo.environment.push(("GIT_AUTHOR_NAME".into(), "".into()));
    assert!(problem(f.repo.check_ready()).contains("user.email"));
    f.repo.environment.pop();
    f.repo.check_ready().unwrap();
    assert!(f.processes(|repo| repo.check_ready().unwrap()).is_empty());
}

#[test]
fn the_main_branch_is_origins_then_main_then_master_then_the_current_one() {
    let f = Fixture::new();
    f.sh("git branch master; git branch trunk; git switch -qc topic; git update-ref refs/remotes/origin/trunk HEAD
          git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk; git pack-refs --all");
    for expected in ["trunk", "main", "master"] {
        assert_eq!(f.repo.main_branch().unwrap(), expected);
        f.repo.remove_branch(expected).unwrap();
    }
    assert_eq!(f.repo.main_branch().unwrap(), "topic");
    assert!(problem(f.repo.remove_branch("topic")).contains("checked out"));
    f.repo.remove_branch("main").unwrap();
}

#[test]
fn names_that_stand_for_nothing_resolve_to_none() {
    let f = Fixture::new();
    assert_eq!(f.tip("HEAD"), f.tip("main"));
    for name in ["nope", "--all", "", "../../HEAD", "a b", "main/x"] {
        assert_eq!(f.repo.resolve(name).unwrap(), None, "{name}");
    }
}

#[test]
fn pins_are_written_once_and_leave_the_repository_sound() {
    let (f, w) = Fixture::opened();
    f.sh_in(&w, "echo new > new.txt");
    let tree = f.tree(&w);
    let pins = [("a/0003-implementer/after".to_owned(), tree.clone()), ("ab/1".to_owned(), f.tip("main"))];
    write(&f.root, ".git/refs/superloop/a/0003-implementer/after.lock", "");
    assert!(f.processes(|repo| repo.pin(&pins).unwrap()).contains(&"update-ref".into()));
    assert!(f.processes(|repo| repo.pin(&pins).unwrap()).is_empty());
    f.repo.close(&w).unwrap();
    f.sh("git log --all; git gc -q --prune=now; git fsck --strict; git clone -q --mirror --no-local . ../clone");
    assert!(f.processes(|repo| repo.pin(&pins).unwrap()).is_empty());
    assert_eq!(f.repo.read(&tree, "new.txt").unwrap().unwrap(), b"new\n");
    f.repo.unpin("a").unwrap();
    assert_eq!(f.sh("git for-each-ref --format='%(refname)' refs/superloop"), "refs/superloop/ab/1");
    assert!(f.repo.pin(&[("../../index".to_owned(), tree)]).is_err());
}

#[test]
fn trees_are_compared_combined_and_read_by_literal_path() {
    let (f, w) = Fixture::opened();
    let before = f.tree(&w);
    f.sh_in(&w, "echo éé > a.txt; rm -r src; echo file > src; echo star > '*'; ln -s a.txt link");
    let after = f.tree(&w);
    let change = |path: &str, kind| Change { path: path.to_owned(), kind };
    let mixed = f.repo.overlay(&before, &after, &["*".to_owned(), "src/b.txt".to_owned()]).unwrap();
    let expected = [change("*", ChangeKind::Added), change("src/b.txt", ChangeKind::Deleted)];
    assert_eq!(f.repo.changes(&before, &mixed).unwrap(), expected);
    let all: Vec<_> =
        f.repo.changes(&before, &after).unwrap().into_iter().map(|change| change.path).collect();
    assert_eq!(f.repo.overlay(&after, &before, &all).unwrap(), before);
    assert_eq!(f.repo.read(&before, "./src/b.txt").unwrap().unwrap(), b"two\n");
    for path in ["src", "src/", "link", "../a.txt", "/etc/passwd", "", "*.txt"] {
        assert_eq!(f.repo.read(&mixed, path).unwrap(), None, "{path}");
    }
    assert_eq!(f.repo.read(&after, "link").unwrap(), None);
    assert!(f.repo.is_committed(Path::new("src/b.txt")).unwrap());

    f.sh(
        "echo '* diff=x' > .gitattributes; git config diff.x.textconv false; git config diff.external false",
    );
    let patch = f.repo.diff(&before, &after, DiffStyle::Patch, usize::MAX).unwrap();
    let cut = patch.find('é').unwrap();
    assert_eq!(f.repo.diff(&before, &after, DiffStyle::Patch, cut + 1).unwrap(), patch[..cut]);
    assert!(f.repo.diff(&before, &after, DiffStyle::Stat, 999).unwrap().contains("5 files changed"));
}

#[test]
fn every_file_name_survives_the_trip_through_text() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let name: Vec<u8> =
            (0..random.usize(1..6)).map(|_| b"a\"\\ 7\n\xff\xc3\xa9"[random.usize(..9)]).collect();
        assert_eq!(names::to_bytes(&names::to_text(&name)), name);
    }
}

/// The steps of `git repack -ad`: it lists the packs without a `.keep`, leaves out what kept packs hold, and then
/// deletes the listed packs.
#[test]
fn a_tree_that_is_pinned_again_during_a_repack_survives_it() {
    let (f, w) = Fixture::opened();
    f.sh_in(&w, "echo new > new.txt");
    let tree = f.tree(&w);
    f.sh("touch .git/gc.pid");
    f.repo.pin(&[("a/first".into(), tree.clone())]).unwrap();
    let listed = f.sh("git prune-packed; echo .git/objects/pack/*");

    let repack = || {
        f.sh("git pack-objects -q --all --honor-pack-keep .git/objects/pack/pack </dev/null");
        Ok(())
    };
    crate::git::gc::guard(&f.repo, std::slice::from_ref(&tree), repack).unwrap();
    f.sh(&format!("rm -f {listed}"));
    assert!(f.repo.is_whole(&tree).unwrap());
}
