//! What part a file plays in a project, as its path shows.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

/// Fixtures, snapshots and helpers count as tests, since each can change what a test expects.
const TESTS: &str = "**/{test,tests,__tests__,__snapshots__,__mocks__,__fixtures__,testdata,fixtures}/** spec/** \
    **/{test,tests,conftest,test_*,*_test,*_tests}.py **/*_test.go **/{tests,*_tests}.rs \
    **/{test,tests,test-*,*-test,*_test,*.test,*.spec}.{js,jsx,mjs,cjs,ts,tsx,mts,cts} **/*.{snap,bats,t} \
    **/{test,tests,test[-_]*,*[-_]test}.sh **/*_{spec,test}.rb **/*_test.{c,cc,cpp,exs} testing/**";
/// What says how a project is built and tested, and what it depends on.
const MANIFESTS: &str = "**/{Cargo.toml,build.rs,rust-toolchain*,go.mod,go.sum,go.work,package.json,package-lock.json,*.lock} \
    **/{pnpm-lock.yaml,pnpm-workspace.yaml,.npmrc,tsconfig*.json,*.config.*,.babelrc*,.mocharc*} \
    **/{pyproject.toml,setup.py,setup.cfg,tox.ini,pytest.ini,noxfile.py,Pipfile,*requirements*.txt,environment.yml} \
    **/{pom.xml,*.gradle,*.gradle.kts,Gemfile,*.gemspec,composer.json,mix.exs,*.csproj} \
    **/{Makefile,GNUmakefile,justfile,CMakeLists.txt,meson.build} requirements/* .cargo/* .gitignore .gitattributes .gitmodules";
const DOCUMENTS: &str = "**/*.{md,MD,markdown,rst,txt,adoc,orig} **/{LICENSE,README,CHANGELOG,CHANGES,AUTHORS,NOTICE,PKG-INFO}* {doc,docs,.*}/** .*";
const SCRIPTS: &str = "{script,scripts,bin,tools,ci,examples,benches}/**";
const PROGRAM_TEXT: &str =
    "**/*.{py,rs,go,js,jsx,mjs,cjs,ts,tsx,mts,cts,java,kt,scala,rb,php,c,cc,cpp,h,hpp,cs,swift,ex,lua,pl,pm}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Test,
    Manifest,
    Document,
    Source,
}

pub struct Kinds {
    tests: GlobSet,
    /// Whether `tests` are the user's own globs, which go before every other rule.
    is_configured: bool,
    /// The folder that holds the project, with a slash at its end. Empty for the top.
    directory: String,
}

impl Kinds {
    /// `configured` is `tests.files`. A shell script that one of the test `commands` names is a test file too.
    pub fn new(configured: &[String], commands: &[String], directory: Option<&str>) -> Self {
        let patterns = configured.iter().map(|glob| glob.trim_start_matches("./").trim_matches('/'));
        let patterns = patterns.flat_map(|glob| [glob.to_owned(), format!("{glob}/**")]);
        let words = commands.iter().flat_map(|command| command.split([' ', '\n', ';', '"', '\'']));
        let scripts = words.filter(|word| word.ends_with(".sh")).map(|word| word.trim_start_matches("./"));
        let is_configured = !configured.is_empty();
        let tests = if is_configured { set(patterns) } else { set(TESTS.split_whitespace().chain(scripts)) };
        Self { tests, is_configured, directory: directory.map(|it| format!("{it}/")).unwrap_or_default() }
    }

    /// The path from the project's folder, if the file is in that.
    pub fn in_project<'p>(&self, path: &'p str) -> Option<&'p str> {
        path.strip_prefix(&self.directory)
    }

    /// The path of one of the project's files, from the top.
    pub fn path_of(&self, name: &str) -> String {
        format!("{}{name}", self.directory)
    }

    pub fn of(&self, whole: &str) -> Kind {
        static OTHERS: LazyLock<[GlobSet; 2]> =
            LazyLock::new(|| [MANIFESTS, DOCUMENTS].map(|globs| set(globs.split_whitespace())));
        let [manifests, documents] = &*OTHERS;
        // The built-in globs start at the project, and the user's at the top.
        let path = self.in_project(whole).unwrap_or(whole);
        // `tests/requirements.txt` is a manifest, and a project among the fixtures is not.
        let is_manifest = manifests.is_match(path);
        match self.tests.is_match(if self.is_configured { whole } else { path }) {
            true if self.is_configured || !is_manifest || path.matches('/').count() > 1 => Kind::Test,
            _ if is_manifest => Kind::Manifest,
            _ if documents.is_match(path) && !is_program_text(path) => Kind::Document,
            _ => Kind::Source,
        }
    }

    /// Whether the canary puts a syntax error in it. A script may be what runs the tests.
    pub fn is_library_source(&self, path: &str) -> bool {
        static SET: LazyLock<GlobSet> = LazyLock::new(|| set(SCRIPTS.split_whitespace()));
        let is_library = |path: &str| is_program_text(path) && !path.starts_with('.') && !SET.is_match(path);
        self.of(path) == Kind::Source && self.in_project(path).is_some_and(is_library)
    }
}

fn is_program_text(path: &str) -> bool {
    static SET: LazyLock<GlobSet> = LazyLock::new(|| set([PROGRAM_TEXT]));
    SET.is_match(path)
}

/// Whether the name says that the file holds what a test expects.
pub fn is_expectation(path: &str) -> bool {
    let path = path.to_lowercase();
    ["snapshot", ".snap", "golden", "baseline", "approved", "expected"].iter().any(|word| path.contains(word))
}

fn set(globs: impl IntoIterator<Item = impl AsRef<str>>) -> GlobSet {
    let globs = globs
        .into_iter()
        .filter_map(|glob| GlobBuilder::new(glob.as_ref()).literal_separator(true).build().ok());
    GlobSet::new(globs).unwrap_or_default()
}
