use super::*;
use crate::git::Landing;

#[test]
fn a_merge_names_its_conflicts_and_touches_no_file() {
    let f = Fixture::new();
    let ours = f.iterate(&f.open("a"), "echo ours > a.txt");
    let theirs = f.iterate(&f.open("b"), "echo theirs > a.txt");
    let apart = f.iterate(&f.open("c"), "echo new > new.txt");
    let clean = f.repo.merge(&ours, &apart).unwrap();
    assert!(clean.conflicts.is_empty() && f.repo.read(&clean.tree, "new.txt").unwrap().is_some());
    let clash = f.repo.merge(&ours, &theirs).unwrap();
    assert_eq!(clash.conflicts, ["a.txt"]);
    assert!(f.repo.read(&clash.tree, "a.txt").unwrap().unwrap().starts_with(b"<<<<<<<"));
    assert_eq!(f.sh("git status --porcelain"), "");
    assert!(f.repo.merge(&ours, &Oid("1".repeat(40))).is_err());
    f.program("git", "echo 'usage: git merge-tree <base-tree> <branch1> <branch2>' >&2; exit 129");
    assert!(problem(f.repo.merge(&ours, &theirs)).contains("too old"));
}

#[test]
fn landing_never_overwrites_uncommitted_work() {
    let f = Fixture::new();
    f.sh("git config merge.autoStash true; git config branch.main.mergeOptions '--no-ff'");
    let start = f.tip("main");
    let commit = f.iterate(&f.open("a"), "echo new | tee a.txt new.txt new.log; : > .gitignore");
    for file in ["a.txt", "new.txt", "new.log", ".git/MERGE_HEAD", ".git/index.lock"] {
        write(&f.root, file, "mine");
        let landing = f.repo.land("main", &start, &commit).unwrap();
        assert!(matches!(landing, Landing::Blocked(_)), "{file}: {landing:?}");
        assert_eq!(
            (f.sh(&format!("cat {file}; rm {file}; git checkout -q .")), f.tip("main")),
            ("mine".into(), start.clone())
        );
    }
    f.sh("echo mine > src/b.txt");
    for _ in 0..2 {
        assert_eq!(f.repo.land("main", &start, &commit).unwrap(), Landing::Landed);
    }
    assert_eq!(f.sh("cat new.txt; git status --porcelain"), "new\n M src/b.txt");
}

#[test]
fn landing_follows_the_branch_to_wherever_it_is_checked_out() {
    let f = Fixture::new();
    let (w, rival) = (f.open("a"), f.iterate(&f.open("b"), "echo rival > rival.txt"));
    f.sh("git switch -qc topic");
    let start = f.tip("main");
    let first = f.iterate(&w, "echo 1 > new.txt");
    assert_eq!(f.repo.land("main", &start, &first).unwrap(), Landing::Landed);
    assert_eq!(f.repo.land("main", &start, &rival).unwrap(), Landing::Moved);
    f.sh("test ! -e new.txt; git worktree add -q ../linked main");
    let second = f.iterate(&w, "echo 2 > new.txt");
    assert_eq!(f.repo.land("main", &first, &second).unwrap(), Landing::Landed);
    assert_eq!(f.sh("cd ../linked; cat new.txt; git status --porcelain"), "2");
    assert!(problem(f.repo.land("nope", &first, &second)).contains("no local branch"));
    f.open("c");
    let third = f.iterate(&w, "echo 3 > new.txt");
    assert!(
        matches!(f.repo.land("superloop/c", &second, &third).unwrap(), Landing::Blocked(why) if why.contains("loop"))
    );
}
