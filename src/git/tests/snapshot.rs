use super::*;

const START: &str = ".gitignore a.txt kept.log src/b.txt";

#[test]
fn an_unchanged_workspace_is_not_stored_again() {
    let (f, w) = Fixture::opened();
    assert_eq!(f.tree(&w), f.repo.tree_of(&f.tip("main")).unwrap());
    f.iterate(&w, "echo new > new.txt");
    let survey = |repo: &Repository| drop(repo.survey(&w).unwrap());
    assert_eq!(f.processes(survey), ["config", "status", "ls-files", "ls-files", "rev-list"]);
    f.sh_in(&w, "echo newer > new.txt");
    assert_eq!(
        f.processes(survey),
        ["config", "status", "update-index", "ls-files", "ls-files", "write-tree", "rev-list"]
    );
}

#[test]
fn an_edit_of_the_same_size_in_the_same_second_is_seen() {
    let f = Fixture::new();
    f.sh("git config core.ignoreStat true; git config core.checkStat minimal");
    let w = f.open("a");
    for number in 100..120 {
        write(&w.path, "a.txt", &number.to_string());
        assert_eq!(f.text(&w, "a.txt"), number.to_string());
    }
}

#[test]
fn neither_the_agents_index_nor_its_gitignore_hides_an_edit() {
    let (f, w) = Fixture::opened();
    f.sh_in(&w, "echo new > new.txt; git add new.txt");
    f.tree(&w);
    f.sh_in(&w, "git update-index --assume-unchanged a.txt; git update-index --skip-worktree src/b.txt
                 echo '*' > .gitignore; for file in a.txt src/b.txt kept.log new.txt; do echo edit > $file; done");
    for path in ["a.txt", "src/b.txt", "kept.log", "new.txt"] {
        assert_eq!(f.text(&w, path), "edit\n");
    }
    let (tree, index) = (f.tree(&w), f.repo.records(&w).join("index"));
    fs::remove_file(&index).unwrap();
    assert_eq!(f.tree(&w), tree);
    fs::write(&index, "torn").unwrap();
    assert_eq!(f.tree(&w), tree);
}

#[test]
fn desks_and_copied_files_never_enter_a_tree() {
    let f = Fixture::new();
    f.sh("echo secret > .env; mkdir -p deps/x; echo dep > deps/x/y.log; echo no > other.log; echo no > note.txt");
    let w = f.workspace("a");
    f.repo.open(&w, &f.tip("main"), &[".env".into(), "deps/".into(), "*.txt".into()]).unwrap();
    assert_eq!(f.sh_in(&w, "cat .env deps/x/y.log; test ! -e other.log; test ! -e note.txt"), "secret\ndep");
    f.tree(&w);
    f.sh_in(&w, "mkdir .superloop-desk; echo x > .superloop-desk/report.md; : > .gitignore");
    assert_eq!(f.files(&w), START);
    f.sh_in(&w, "git add -f .; git commit -qm All");
    assert_eq!(f.files(&w), START);
    for cache in ["index", "note"] {
        fs::remove_file(f.repo.records(&w).join(cache)).unwrap();
    }
    assert_eq!(f.files(&w), START);
}

#[test]
fn odd_files_do_not_wedge_a_survey() {
    let (f, w) = Fixture::opened();
    f.sh_in(
        &w,
        "git init -q empty; mkfifo pipe; rm a.txt; mkfifo a.txt; mv src lib; ln -s lib src
                 mkfifo lib/.gitignore lib/.gitattributes",
    );
    assert_eq!(f.files(&w), ".gitignore kept.log lib/b.txt src");
    f.sh_in(
        &w,
        "rm lib/.git* kept.log; git init -q kept.log; echo x > secret; chmod 0 secret; echo y > plain",
    );
    assert!(f.files(&w).starts_with(".gitignore lib/b.txt plain "));
}

#[test]
fn a_nested_repository_is_plain_files_unless_it_is_a_submodule() {
    let (f, w) = Fixture::opened();
    f.sh_in(
        &w,
        "for name in app app/inner sub; do git init -q $name; echo code > $name/c; done
                 git -C sub add c; git -C sub commit -qm C; git config -f .gitmodules submodule.sub.path sub
                 git -C sub update-ref refs/remotes/origin/main HEAD",
    );
    assert_eq!(f.files(&w), ".gitignore .gitmodules a.txt app/c app/inner/c kept.log src/b.txt sub");
    let before = f.tree(&w);
    f.sh_in(&w, "git -C app commit -q --allow-empty -m C; git add app; git commit -qm Pointer");
    assert_eq!(f.tree(&w), before);
    f.sh_in(&w, "git -C sub commit -q --allow-empty -m D");
    assert_eq!(f.tree(&w), before);
    f.sh_in(&w, "git -C sub update-ref refs/remotes/origin/main HEAD");
    assert_eq!(f.repo.changes(&before, &f.tree(&w)).unwrap()[0].path, "sub");
}

#[test]
fn nothing_in_the_worktree_makes_git_run_a_command() {
    let f = Fixture::new();
    f.sh("git config extensions.worktreeConfig true");
    let tripwire = f.program("tripwire", &format!("touch '{}/tripped'; cat", f.top.display()));
    let w = f.open("a");
    let start = f.repo.survey(&w).unwrap();
    f.sh_in(
        &w,
        "git init -q sub; cd sub; echo 1 > c; echo '* filter=x' > .gitattributes; git add .; git commit -qm C
                 git update-ref refs/remotes/origin/main HEAD; git config -f ../.gitmodules submodule.sub.path sub",
    );
    f.tree(&w);
    f.sh_in(&w, &format!(
        "for key in filter.x.clean filter.x.smudge core.fsmonitor; do
           git config --worktree $key {0}; git -C sub config $key {0}
         done
         echo 2 > sub/c; echo '* filter=x' > .gitattributes; echo edit > a.txt; echo 'gitdir: sub/.git' > .git",
        tripwire.display()
    ));
    f.iterate(&w, ":");
    f.repo.restore(&w, &start.tree).unwrap();
    f.repo.reset_head(&w, &start.head).unwrap();
    assert!(!f.top.join("tripped").exists());
    assert_eq!(f.sh_in(&w, "git branch --show-current; cat a.txt"), "superloop/a\none");
}

#[test]
fn the_persons_own_filters_keep_working() {
    let f = Fixture::new();
    f.sh("git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'
          echo '*.big filter=up' > .gitattributes; echo old > a.big; git add .; git commit -qm Filter");
    let w = f.open("a");
    assert_eq!(f.sh_in(&w, "cat a.big; echo new > b.big"), "old");
    assert_eq!(f.text(&w, "b.big"), "NEW\n");
}

#[test]
fn in_place_the_control_files_are_as_committed_and_the_index_is_untouched() {
    let f = Fixture::new();
    let here = f.in_place();
    f.tree(&here);
    f.sh("mkdir .superloop; echo 1 > .superloop/config.json; echo x > forced.log; git add -f .; git commit -qm More
          echo 2 > .superloop/config.json; echo 3 > .superloop/new; echo edit > a.txt; git init -q clone; : > clone/c");
    let index = f.sh("cksum .git/index");
    assert_eq!(f.files(&here), ".gitignore .superloop/config.json a.txt forced.log kept.log src/b.txt");
    assert_eq!(f.text(&here, ".superloop/config.json") + &f.text(&here, "a.txt"), "1\nedit\n");
    assert_eq!(f.sh("cksum .git/index"), index);
    assert!(f.repo.restore(&here, &f.tree(&here)).is_err());
}

#[test]
fn a_sparse_checkout_gives_a_whole_worktree_and_is_refused_in_place() {
    let f = Fixture::new();
    f.sh("git sparse-checkout set other");
    assert_eq!(f.files(&f.open("a")), START);
    assert!(problem(f.repo.survey(&f.in_place())).contains("sparse"));
}

#[test]
fn a_restore_keeps_ignored_files_and_saves_hidden_ones_before_removing_them() {
    let (f, w) = Fixture::opened();
    let before = f.tree(&w);
    f.sh_in(
        &w,
        "echo edit > a.txt; rm kept.log; echo new > src/new; chmod 500 src; echo build > build.log
                 echo hidden >> .gitignore; echo sly > hidden",
    );
    f.tree(&w);
    for _ in 0..2 {
        f.repo.restore(&w, &before).unwrap();
        assert_eq!(f.tree(&w), before);
    }
    assert_eq!(f.sh_in(&w, "git status --porcelain; cat build.log"), "build");
    assert_eq!(
        f.sh("git show $(git for-each-ref --format='%(refname)' refs/superloop/a/hidden):hidden"),
        "sly"
    );
}

#[test]
fn undoing_an_emptied_gitignore_keeps_the_files_that_it_exposed() {
    let (f, w) = Fixture::opened();
    f.sh_in(&w, "echo built > build.log");
    let before = f.tree(&w);
    f.sh_in(&w, ": > .gitignore; echo new > new.txt");
    assert!(f.files(&w).contains("build.log"));
    f.repo.restore(&w, &before).unwrap();
    assert_eq!((f.tree(&w), f.sh_in(&w, "git status --porcelain; cat build.log")), (before, "built".into()));
}

#[test]
fn a_survey_always_agrees_with_a_fresh_git_add() {
    let (f, w) = Fixture::opened();
    let mut random = fastrand::Rng::with_seed(7);
    let mut earlier = f.tree(&w);
    for round in 0..25 {
        let mut script = String::new();
        for _ in 0..3 {
            let path = ["p", "p/q", "p/q/r", "src", "src/b.txt", "a.txt"][random.usize(..6)];
            let make = ["echo $$ >", "ln -s elsewhere", "mkdir", "chmod +x", ":"][random.usize(..5)];
            let clear = if make == "chmod +x" { ":" } else { "rm -rf" };
            script += &format!("{clear} {path} || :; mkdir -p $(dirname {path}) && {make} {path} || :\n");
        }
        script += "export GIT_INDEX_FILE=$HOME/fresh; git read-tree HEAD; git add -A; git write-tree";
        let (expected, tree) = (f.sh_in(&w, &script), f.tree(&w));
        assert_eq!(tree.0, expected, "{script}");
        if round % 5 == 4 {
            f.repo.restore(&w, &earlier).unwrap();
            assert_eq!(f.tree(&w), std::mem::replace(&mut earlier, tree));
        }
    }
}

#[test]
fn a_filter_never_runs_a_worktrees_files() {
    let fixture = Fixture::new();
    fixture.sh("echo 'tr a-z A-Z' > filter.sh; git add .; git commit -qm Filter
                git config filter.mine.clean 'sh filter.sh'; git config filter.mine.smudge 'sh filter.sh'");
    let workspace = fixture.open("a");
    fixture.sh_in(
        &workspace,
        "echo 'echo planted' > filter.sh; echo '*.new filter=mine' > .gitattributes; echo x > a.new",
    );
    assert_eq!(fixture.text(&workspace, "a.new"), "X\n");
}
