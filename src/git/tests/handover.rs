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

#[test]
fn proposing_pushes_and_opens_one_pull_request() {
    let f = Fixture::new();
    let commit = f.iterate(&f.open("a"), "echo new > new.txt");
    let propose = || f.repo.propose("superloop/a", "main", "--Add $(login)", "The body");
    assert!(problem(propose()).contains("no remote"));
    f.sh("git init -q --bare ../remote; git remote add origin ../remote
          mkdir -p .git/lfs/objects; git config filter.lfs.clean cat");
    f.program("git-lfs", r#"echo "$@" > "$HOME/lfs""#);
    f.program(
        "gh",
        r#"case $2 in
        list) test -e "$HOME/pr" || exit 0 ;;
        create) { echo "$3"; cat; } >> "$HOME/pr" ;;
        esac; echo https://example.com/pull/1"#,
    );
    for _ in 0..2 {
        assert_eq!(propose().unwrap(), "https://example.com/pull/1");
    }
    assert_eq!(f.sh("cat ../lfs ../pr"), "push origin superloop/a\n--title=--Add $(login)\nThe body");
    assert_eq!(f.sh("git -C ../remote rev-parse superloop/a"), commit.0);
    f.program("gh", "echo 'please log in' >&2; exit 4");
    assert!(propose().unwrap_err().to_string().contains("please log in"));
}
