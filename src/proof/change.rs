//! What a branch changes: files, functions and the code of tests.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::kinds::Kind;
use super::syntax::{Definition, Function, Source};
use crate::format::results::{DOCTEST, leaf, mentions, stem};
use crate::format::text;

/// A changed file on the base or on the branch.
#[derive(Default)]
pub struct Version {
    /// None if the file is absent, or is not text.
    pub text: Option<String>,
    pub source: Option<Source>,
}

pub struct File {
    pub path: String,
    pub kind: Kind,
    pub old: Version,
    pub new: Version,
}

/// The tests that the changed files define on one side, by name, each with its file.
#[derive(Default)]
pub struct Definitions(HashMap<String, Vec<(String, Definition)>>);

#[derive(Default)]
pub struct Change {
    pub files: Vec<File>,
    /// The functions that are new or changed, or that use changed data, each with its place in `files`.
    pub functions: Vec<(usize, Function)>,
    pub added_names: BTreeSet<String>,
    pub removed_names: BTreeSet<String>,
    /// The constants, types and fields that are new or changed.
    pub data: BTreeSet<String>,
    pub old_tests: Definitions,
    pub new_tests: Definitions,
    /// Apart from tests, files change only in comments and layout.
    pub is_only_comments: bool,
}

impl File {
    fn keeps_its_code(&self) -> bool {
        let sources = self.old.source.as_ref().zip(self.new.source.as_ref());
        sources.is_some_and(|(old, new)| old.is_same_code(new))
    }
}

impl Version {
    pub fn new(path: &str, text: Option<String>) -> Self {
        Self { source: text.as_deref().and_then(|text| Source::parse(path, text)), text }
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn test_part(&self) -> String {
        self.source.as_ref().map(Source::test_part).unwrap_or_default()
    }

    fn defined(&self) -> (Vec<Function>, Vec<(String, String)>) {
        self.source.as_ref().map(|source| (source.functions(), source.data())).unwrap_or_default()
    }
}

impl Change {
    pub fn of(files: Vec<File>) -> Self {
        let mut change = Self::default();
        let (mut old_names, mut new_names) = (BTreeSet::new(), BTreeSet::new());
        for (index, file) in files.iter().enumerate() {
            change.old_tests.add(file, &file.old);
            change.new_tests.add(file, &file.new);
            if file.kind != Kind::Source {
                continue;
            }
            let ((old, old_data), (new, new_data)) = (file.old.defined(), file.new.defined());
            let data = new_data.iter().filter(|item| !old_data.contains(item)).map(|(name, _)| name.clone());
            let data: BTreeSet<_> =
                data.filter(|name| new.iter().all(|function| function.name != *name)).collect();
            old_names.extend(
                old.iter().map(|it| it.name.clone()).chain(old_data.into_iter().map(|(name, _)| name)),
            );
            new_names.extend(
                new.iter().map(|it| it.name.clone()).chain(new_data.into_iter().map(|(name, _)| name)),
            );
            let known: HashSet<_> = old.iter().map(|it| (&it.name, &it.shape)).collect();
            let is_changed = |it: &Function| {
                !known.contains(&(&it.name, &it.shape)) || data.iter().any(|name| mentions(&it.shape, name))
            };
            change.functions.extend(new.into_iter().filter(is_changed).map(|function| (index, function)));
            change.data.extend(data);
        }
        let added = change.functions.iter().map(|(_, function)| function.name.clone());
        change.added_names = added.filter(|name| !old_names.contains(name)).collect();
        // A module's name is its file's.
        let gone = files.iter().filter(|file| file.kind == Kind::Source && file.new.text.is_none());
        let modules =
            gone.filter_map(|file| Some(file.path.rsplit('/').next()?.split('.').next()?.to_owned()));
        change.removed_names = old_names.difference(&new_names).cloned().chain(modules).collect();
        let mut others = files.iter().filter(|file| file.kind != Kind::Test).peekable();
        change.is_only_comments = others.peek().is_some() && others.all(File::keeps_its_code);
        Self { files, ..change }
    }

    pub fn with_kind(&self, kind: Kind) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| file.kind == kind)
    }

    /// Whether the test calls a changed function, or its file does so as it loads.
    pub fn is_called_by(&self, name: &str, code: &str) -> bool {
        let files = self.with_kind(Kind::Test).filter(|file| is_in_file(name, &file.path));
        let top_level = files
            .flat_map(|file| file.new.text().lines())
            .filter(|line| !line.starts_with([' ', '\t', '#', '/']));
        let lines: Vec<_> = code.lines().chain(top_level).collect();
        let calls =
            |function: &str, line: &&str| mentions(line, function) && line.contains(&format!("{function}("));
        self.functions.iter().any(|(_, function)| lines.iter().any(|line| calls(&function.name, line)))
    }

    pub fn changes_function(&self, name: &str) -> bool {
        self.functions.iter().any(|(_, function)| function.name == name)
    }

    /// A test's code on the base and, under the name `successor`, on the branch, if the two differ.
    pub fn edit(&self, name: &str, successor: &str) -> Option<(Definition, Definition)> {
        let (old, new) = (self.old_tests.find(name)?, self.new_tests.find(successor).unwrap_or_default());
        (old.text != new.text).then_some((old, new))
    }

    /// The text before and after of whatever changed what the test expects: its own code, else its file, else any test file.
    pub fn texts(&self, name: &str) -> (String, String) {
        if let Some((old, new)) = self.edit(name, name) {
            return (old.text, new.text);
        }
        let own: Vec<_> = self.files.iter().filter(|file| is_in_file(name, &file.path)).collect();
        let files = if own.is_empty() { self.files.iter().collect() } else { own };
        let part = |file: &File, version: &Version| {
            if file.kind == Kind::Test { version.text().to_owned() } else { version.test_part() }
        };
        let pairs = files.into_iter().map(|file| (part(file, &file.old), part(file, &file.new)));
        pairs.filter(|(old, _)| !old.is_empty()).unzip()
    }

    /// Whether a test was changed only to expect the version that the branch gives the project.
    pub fn is_version_bump(&self, old: &str, new: &str) -> bool {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"[0-9]+\.[0-9]+\.[0-9]+"));
        let declares = |file: &File, version: &str| {
            let is_new = |line: &&str| line.contains(version) && !file.old.text().contains(line);
            let mut lines = file.new.text().lines().filter(is_new);
            file.kind != Kind::Test
                && lines.any(|line| format!("{} {line}", file.path).to_lowercase().contains("version"))
        };
        let mut versions =
            VERSION.find_iter(new).map(|found| found.as_str()).filter(|it| !old.contains(it)).peekable();
        versions.peek().is_some()
            && VERSION.replace_all(old, "") == VERSION.replace_all(new, "")
            && versions.all(|version| self.files.iter().any(|file| declares(file, version)))
    }
}

impl Definitions {
    fn add(&mut self, file: &File, version: &Version) {
        for test in version.source.iter().flat_map(|source| source.tests(file.kind == Kind::Test)) {
            self.0.entry(test.name.clone()).or_default().push((file.path.clone(), test));
        }
    }

    /// The code of the test that a tool reports as `name`. Tests that cannot be told apart are taken together.
    pub fn find(&self, name: &str) -> Option<Definition> {
        let example = example_of(name);
        let all = self.0.get(leaf(name)).or_else(|| self.0.get(example.unwrap_or(stem(name))))?;
        let all = all.iter().filter(|(_, test)| test.is_example == example.is_some());
        // Some tools put the file in the name, and then a test of that name in another file is another test.
        let names_file = name
            .split("::")
            .next()
            .is_some_and(|first| Source::parse(first, "").is_some_and(|_| !first.ends_with(".rs")));
        let is_narrowed = names_file || all.clone().any(|(path, _)| is_in_file(name, path));
        let mut found =
            all.filter(|(path, _)| !is_narrowed || is_in_file(name, path)).map(|(_, test)| test.clone());
        let first = found.next()?;
        Some(found.fold(first, |mut all, test| {
            all.text += &test.text;
            all.shape += &test.shape;
            all.literals.extend(test.literals);
            Definition {
                assertions: all.assertions + test.assertions,
                is_empty: all.is_empty && test.is_empty,
                ..all
            }
        }))
    }
}

/// The function in whose documentation the test stands, if it is an example there.
pub fn example_of(name: &str) -> Option<&str> {
    if name.starts_with(DOCTEST) {
        return Some(stem(name));
    }
    // pytest names it by its dotted path, which no test function has.
    let (_, function) =
        name.split_once(".py::").filter(|(_, path)| !path.contains(['[', ':']))?.1.rsplit_once('.')?;
    Some(function)
}

/// Whether a test's name holds the file's path, or the name of its module or class.
pub fn is_in_file(name: &str, path: &str) -> bool {
    let module =
        path.rsplit('/').next().and_then(|file| file.rsplit_once('.')).map_or(path, |(module, _)| module);
    let owner = name.strip_suffix(leaf(name)).unwrap_or(name);
    // A tool that starts in a subfolder names files from there.
    let file = owner.split("::").next().unwrap_or_default();
    owner.contains(path)
        || (!file.is_empty() && path.ends_with(&format!("/{file}")))
        || (!owner.contains('/') && mentions(owner, module))
        || (path.ends_with(".rs") && mentions(owner, module))
}

/// Whether a test failed because something that it names does not exist, or has another signature.
pub fn lacks_a_name(output: &str) -> bool {
    const SIGNS: [&str; 17] = [
        "ImportError: ",
        "ModuleNotFoundError: ",
        "NameError: ",
        "has no attribute",
        "does not have the attribute",
        "unexpected keyword argument",
        "positional argument",
        "required keyword-only argument",
        "available fixtures:",
        "is not a function",
        "is not a constructor",
        "is not defined",
        "Cannot find module",
        "does not provide an export",
        "ERR_MODULE_NOT_FOUND",
        "NoSuchMethodError",
        "NoClassDefFoundError",
    ];
    SIGNS.iter().any(|sign| output.contains(sign)) && !output.contains("'NoneType' object has no attribute")
}

pub fn diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new);
    text::ends(&diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string(), 2 << 10)
}
