//! Makes the trees on which a proof runs the tests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use similar::TextDiff;

use super::change::{Change, File, Version};
use super::kinds::{Kind, Kinds};
use super::syntax::{Function, Source};
use super::test_command;
use crate::format::digest::Digest;
use crate::format::results::mentions;
use crate::format::tree::{CONTROL, Oid};
use crate::git::{Git, Repository};

/// No language accepts it, and Go still finds the file.
const SYNTAX_ERROR: &str = "superloop canary )( this is a syntax error\n";
/// How many test files are searched for an import of the project's code.
const FILES_SEARCHED: usize = 200;

pub struct Trees<'a> {
    pub repo: &'a Repository,
    pub kinds: Kinds,
    pub base: &'a Oid,
}

/// One change that can be undone alone.
pub struct Probe {
    pub name: String,
    undo: Undo,
}

enum Undo {
    Disable(usize),
    Write(String, String),
}

impl Trees<'_> {
    fn text(&self, tree: &Oid, path: &str) -> Result<Option<String>> {
        self.repo.read_text(tree, path)
    }

    pub fn change(&self, code: &Oid) -> Result<Change> {
        let file = |path: String| -> Result<File> {
            let version = |tree| self.text(tree, &path).map(|text| Version::new(&path, text));
            Ok(File { kind: self.kinds.of(&path), old: version(self.base)?, new: version(code)?, path })
        };
        let paths = self.repo.changes(self.base, code)?.into_iter().map(|change| change.path);
        Ok(Change::of(
            paths
                .filter(|path| !path.starts_with(&format!("{CONTROL}/")))
                .map(file)
                .collect::<Result<_>>()?,
        ))
    }

    /// Equal for two trees that need the same `setup`.
    pub fn manifests(&self, tree: &Oid) -> Result<Digest> {
        let mut files = self.repo.file_ids(tree)?;
        files.retain(|path, _| self.kinds.of(path) == Kind::Manifest);
        Ok(Digest::of_value(&files))
    }

    fn library_sources(&self) -> Result<Vec<String>> {
        let files = self.repo.regular_files(self.base)?.into_iter();
        Ok(files
            .filter(|(path, is_executable)| !is_executable && self.kinds.is_library_source(path))
            .map(|(path, _)| path)
            .collect())
    }

    /// The base with a syntax error in each source file.
    pub fn canary(&self) -> Result<Oid> {
        let files: Vec<_> =
            self.library_sources()?.into_iter().map(|path| (path, SYNTAX_ERROR.to_owned())).collect();
        self.repo.with_files(self.base, &files)
    }

    /// A module or package of the base that one of its tests imports.
    pub fn imported_module(&self) -> Result<Option<String>> {
        let module = |path: &String| {
            let mut parts = self
                .kinds
                .in_project(path)?
                .split('/')
                .skip_while(|part| ["src", "lib", "python", "packages"].contains(part));
            Some(parts.next()?.split('.').next()?.to_owned())
        };
        let mut modules: BTreeSet<_> = self.library_sources()?.iter().filter_map(module).collect();
        let package = self
            .text(self.base, &self.kinds.path_of("package.json"))?
            .and_then(|json| serde_json::from_str::<serde_json::Value>(&json).ok());
        modules.extend(package.and_then(|package| Some(package["name"].as_str()?.to_owned())));
        let tests = self
            .repo
            .files(self.base)?
            .into_iter()
            .filter(|path| self.kinds.of(path) == Kind::Test && self.kinds.in_project(path).is_some());
        for path in tests.filter(|path| Source::parse(path, "").is_some()).take(FILES_SEARCHED) {
            let text = self.text(self.base, &path)?.unwrap_or_default();
            let mut imports =
                text.lines().filter(|line| mentions(line, "import") || line.contains("require("));
            if let Some(module) =
                imports.find_map(|line| modules.iter().find(|module| mentions(line, module)))
            {
                return Ok(Some(module.clone()));
            }
        }
        Ok(None)
    }

    /// The branch's code with the base's tests.
    pub fn old_form(&self, code: &Oid, change: &Change) -> Result<Oid> {
        self.mix(code, self.base, change, &[Kind::Test], |file| (&file.new, &file.old))
    }

    /// `tree`, with what says how the tests run as the base has it.
    pub fn with_old_test_command(&self, tree: &Oid, change: &Change) -> Result<Oid> {
        let put_back = |file: &File| {
            Some((
                file.path.clone(),
                test_command::put_back(&file.path, file.old.text(), file.new.text.as_deref()?)?,
            ))
        };
        self.repo.with_files(tree, &change.with_kind(Kind::Manifest).filter_map(put_back).collect::<Vec<_>>())
    }

    /// The base's code with the branch's files of these kinds.
    pub fn before(&self, code: &Oid, change: &Change, kinds: &[Kind]) -> Result<Oid> {
        self.mix(self.base, code, change, kinds, |file| (&file.old, &file.new))
    }

    /// `sides` gives a file's version in `onto`, and in `from`.
    fn mix(
        &self,
        onto: &Oid,
        from: &Oid,
        change: &Change,
        kinds: &[Kind],
        sides: fn(&File) -> (&Version, &Version),
    ) -> Result<Oid> {
        let whole: Vec<_> = change
            .files
            .iter()
            .filter(|file| kinds.contains(&file.kind))
            .map(|file| file.path.clone())
            .collect();
        let spliced = |file: &File| {
            let (code, tests) = sides(file);
            let tests = Some(tests.test_part()).filter(|tests| *tests != code.test_part())?;
            Some((file.path.clone(), code.source.as_ref()?.with_test_part(&tests)))
        };
        let spliced: Vec<_> = change.with_kind(Kind::Source).filter_map(spliced).collect();
        self.repo.with_files(&self.repo.overlay(onto, from, &whole)?, &spliced)
    }

    /// The branch with its changed functions disabled, and its edits of files without a grammar put back.
    /// None if it changes no function.
    pub fn disabled(&self, code: &Oid, change: &Change) -> Result<Option<Oid>> {
        if change.functions.is_empty() {
            return Ok(None);
        }
        let put_back = without_grammar(change).map(|file| (file.path.clone(), file.old.text().to_owned()));
        let mut files: Vec<_> = put_back.chain(disable(change, &change.functions)).collect();
        files.extend(self.go_tests_guarded(code, change)?);
        self.repo.with_files(code, &files).map(Some)
    }

    /// The test files of each Go package whose tests changed.
    fn go_tests_guarded(&self, code: &Oid, change: &Change) -> Result<Vec<(String, String)>> {
        let package = |path: &str| {
            path.strip_suffix("_test.go")
                .map(|path| path.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned())
        };
        let packages: BTreeSet<_> = change.files.iter().filter_map(|file| package(&file.path)).collect();
        let mut files = Vec::new();
        for path in self
            .repo
            .files(code)?
            .into_iter()
            .filter(|path| package(path).is_some_and(|it| packages.contains(&it)))
        {
            let source = Version::new(&path, self.text(code, &path)?).source;
            files.extend(source.map(|source| (path, source.with_panics_caught())));
        }
        Ok(files)
    }

    pub fn probed(&self, code: &Oid, change: &Change, probe: &Probe) -> Result<Oid> {
        let files = match &probe.undo {
            Undo::Disable(index) => disable(change, &change.functions[*index..=*index]),
            Undo::Write(path, text) => vec![(path.clone(), text.clone())],
        };
        self.repo.with_files(code, &files)
    }
}

/// Each changed function, then each hunk of the files without a grammar.
pub fn probes(change: &Change) -> Vec<Probe> {
    let function = |(index, (file, function)): (usize, &(usize, Function))| Probe {
        name: format!("{}:{} {}", change.files[*file].path, function.line, function.name),
        undo: Undo::Disable(index),
    };
    let mut probes: Vec<_> = change.functions.iter().enumerate().map(function).collect();
    for file in without_grammar(change) {
        let [old, new] =
            [&file.old, &file.new].map(|version| version.text().split_inclusive('\n').collect::<Vec<_>>());
        for hunk in TextDiff::from_slices(&old, &new).grouped_ops(1) {
            let Some((first, last)) = hunk.first().zip(hunk.last()) else { continue };
            let (start, end) = (first.new_range().start, last.new_range().end);
            let text = [&new[..start], &old[first.old_range().start..last.old_range().end], &new[end..]]
                .concat()
                .concat();
            probes.push(Probe {
                name: format!("{}:{}", file.path, start + 1),
                undo: Undo::Write(file.path.clone(), text),
            });
        }
    }
    probes
}

/// The edited source files whose functions cannot be found.
fn without_grammar(change: &Change) -> impl Iterator<Item = &File> {
    change
        .with_kind(Kind::Source)
        .filter(|file| file.old.text.is_some() && file.new.text.is_some() && file.new.source.is_none())
}

fn disable(change: &Change, functions: &[(usize, Function)]) -> Vec<(String, String)> {
    let mut edits = BTreeMap::<_, Vec<_>>::new();
    for (file, function) in functions {
        edits.entry(*file).or_default().push(function.disabling.clone());
    }
    let files = edits.into_iter().map(|(index, edits)| (&change.files[index], edits));
    files
        .filter_map(|(file, edits)| Some((file.path.clone(), file.new.source.as_ref()?.with_disabled(edits))))
        .collect()
}
