//! The validation gate: the checks of a mapping file.

use serde_json::json;

use super::{Files, Inputs, LISTED, Requirements, Row, Run, Schedule, Timing, add_once, listing};
use crate::format::job::Gate;
use crate::format::mapping::{Mapping, MappingConfig, MappingKind};
use crate::format::settings::GateMode;
use crate::format::term::Term;
use crate::format::text::{count, some_of};
use crate::format::turn::GateReport;

pub const ROW: Row = Row {
    gate: Gate::Validation,
    schedule,
    run: Run::Check(|inputs, access| Ok(check(inputs, &Files::new(inputs, access)))),
    sees_beyond_code: true,
    terms,
    restore,
    describe,
    paths: |requirements| {
        let configs = requirements.mappings.iter().map(|mapping| &mapping.config);
        configs.flat_map(|config| config.paths.iter().chain([&config.entry])).cloned().collect()
    },
};

fn schedule(inputs: &Inputs<'_>) -> Option<Schedule> {
    let validation = &inputs.requirements.settings.validation;
    if !validation.is_on() {
        return None;
    }
    let terms = json!([inputs.requirements.mappings, inputs.mapping_faults]);
    inputs.schedule_check(Gate::Validation, Timing::of(validation.mode), validation.is_required(), terms)
}

fn terms(Requirements { settings, mappings, .. }: &Requirements<'_>) -> Vec<Term> {
    if !(settings.validation.is_on() && settings.validation.is_required()) {
        return Vec::new();
    }
    [Term::Gate(Gate::Validation)].into_iter().chain(mappings.iter().cloned().map(Term::Mapping)).collect()
}

fn restore(requirements: &mut Requirements<'_>, term: &Term) {
    match term {
        Term::Mapping(mapping) => add_once(&mut requirements.mappings, mapping),
        Term::Gate(Gate::Validation) => {
            let validation = &mut requirements.settings.to_mut().validation;
            (validation.enabled, validation.require_on_completion) = (true, true);
            (validation.automated_checklist.enabled, validation.mode) = (true, GateMode::Every);
        }
        _ => {}
    }
}

fn describe(term: &Term) -> Option<String> {
    let Term::Mapping(Mapping { checklist_item, config, .. }) = term else { return None };
    let (paths, wanted) =
        (config.paths.join("`, `"), [&config.texts[..], &config.selectors].concat().join("`, `"));
    Some(if paths.is_empty() {
        format!("{checklist_item}: `{}` holds `{wanted}`.", config.entry)
    } else {
        format!("{checklist_item}: there is `{paths}`.")
    })
}

fn check(inputs: &Inputs<'_>, files: &Files<'_>) -> GateReport {
    let (mut verified, mut failed) = (Vec::new(), Vec::new());
    for mapping in &inputs.requirements.mappings {
        match errors(mapping, files) {
            errors if errors.is_empty() => verified.push(&mapping.checklist_item),
            errors => failed.push((mapping.checklist_item.as_str(), errors)),
        }
    }
    let faults = inputs.mapping_faults;
    if !faults.is_empty() {
        failed.insert(0, ("the mapping file", faults.to_vec()));
    }
    let detail = listing(failed.iter().map(|(item, errors)| format!("{item}: {}", some_of(errors, 5))));
    let summary = if failed.is_empty() {
        format!("passed ({})", count(verified.len(), "check"))
    } else {
        some_of(detail.lines(), 2)
    };
    let listed: Vec<_> = failed
        .iter()
        .take(LISTED)
        .map(|(item, errors)| json!({ "checklist_item": item, "errors": errors }))
        .collect();
    GateReport {
        ok: failed.is_empty(),
        summary,
        detail,
        data: json!({ "verified": verified, "failed": listed }),
        per_test: None,
    }
}

fn errors(mapping: &Mapping, files: &Files<'_>) -> Vec<String> {
    let MappingConfig { paths, entry, texts, selectors } = &mapping.config;
    let lacking = |wanted: &[String], holds: fn(&str, &str) -> bool| {
        let name = files.name(entry);
        match files.text(&name) {
            Ok(page) => wanted
                .iter()
                .filter(|it| !holds(&page, it))
                .map(|it| format!("{name} lacks `{it}`"))
                .collect(),
            Err(why) => vec![format!("{name} {why}")],
        }
    };
    match mapping.checked_kind() {
        Err(fault) => vec![fault],
        Ok(MappingKind::FileExists) => {
            let names = paths.iter().map(|path| files.name(path));
            names.filter_map(|name| files.locate(&name).err().map(|why| format!("{name} {why}"))).collect()
        }
        Ok(MappingKind::WebText) => lacking(texts, |page, text| page.contains(text)),
        Ok(MappingKind::WebElement) => lacking(selectors, has_element),
    }
}

/// A text search, not a parse: finds the selector itself, `#root` as `id="root"`, or `.card` in a `class` attribute.
fn has_element(page: &str, selector: &str) -> bool {
    let (attribute, name) = match selector.split_at_checked(1) {
        Some(("#", name)) => ("id=", name),
        Some((".", name)) => ("class=", name),
        _ => return page.contains(selector),
    };
    let has_name = |rest: &str| {
        let value = match rest.strip_prefix(['"', '\'']) {
            Some(quoted) => quoted.split(['"', '\'']).next(),
            None => rest.split([' ', '\n', '>', '/']).next(),
        };
        value.is_some_and(|value| value.split_whitespace().any(|word| word == name))
    };
    let values = page.match_indices(attribute).filter(|(at, _)| page[..*at].ends_with(char::is_whitespace));
    page.contains(selector) || values.map(|(at, _)| &page[at + attribute.len()..]).any(has_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_is_found_as_an_attribute_or_as_text() {
        let page = "<div id=\"root\" data-id=\"other\" class='big card'><p id=bare>é</p></div>";
        for (selector, found) in [
            ("#root", true),
            ("#bare", true),
            (".card", true),
            ("<p", true),
            ("é", true),
            ("#other", false),
            (".car", false),
        ] {
            assert_eq!(has_element(page, selector), found, "{selector}");
        }
    }
}
