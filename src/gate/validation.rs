//! The validation gate: the checks of a mapping file.

use serde_json::json;

use super::files::Files;
use super::{LISTED, listing};
use crate::format::mapping::{Mapping, MappingConfig, MappingKind};
use crate::format::text::{count, some_of};
use crate::format::turn::GateReport;
use crate::workflow::Situation;

pub fn check(situation: &Situation<'_>, files: &Files<'_>) -> GateReport {
    let (mut verified, mut failed) = (Vec::new(), Vec::new());
    for mapping in &situation.bar.mappings {
        match errors(mapping, files) {
            errors if errors.is_empty() => verified.push(&mapping.checklist_item),
            errors => failed.push((mapping.checklist_item.as_str(), errors)),
        }
    }
    let faults = &situation.snapshot.mapping.faults;
    if !faults.is_empty() {
        failed.insert(0, ("the mapping file", faults.clone()));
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

/// No page is parsed: the selector stands in it as text, or `#root` as `id="root"` and `.card` among a `class`.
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
