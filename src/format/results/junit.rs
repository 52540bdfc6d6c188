//! JUnit XML, as pytest, Maven, Gradle and most other tools write it.

use roxmltree::{Document, Node};

use super::{Status, TestResult, join};

pub fn parse(xml: &str) -> Result<Vec<TestResult>, String> {
    let document = Document::parse(xml).map_err(|error| error.to_string())?;
    Ok(document.descendants().filter(|node| node.has_tag_name("testcase")).map(test).collect())
}

fn test(case: Node<'_, '_>) -> TestResult {
    let child = |tags: &[&str]| case.children().find(|child| tags.contains(&child.tag_name().name()));
    let Some(failure) = child(&["failure", "error"]) else {
        let was_run = !matches!(case.attribute("status"), Some("notrun" | "disabled" | "skipped"));
        let status = if was_run && child(&["skipped"]).is_none() { Status::Passed } else { Status::Skipped };
        return TestResult::new(name(case), status, "");
    };
    let message = failure.attribute("message").unwrap_or_default();
    let output = failure.text().filter(|text| !text.trim().is_empty()).unwrap_or(message);
    match case.attribute("file").or(case.attribute("name")) {
        Some(file) if message == "collection failure" => TestResult::new(file, Status::NotBuilt, output),
        _ => TestResult::new(name(case), Status::Failed, output),
    }
}

/// For pytest, the name that it takes on its command line.
fn name(case: Node<'_, '_>) -> String {
    let attribute = |name| case.attribute(name).unwrap_or_default();
    let (class, file, name) = (attribute("classname"), attribute("file"), attribute("name"));
    let module = file.strip_suffix(".py").map(|module| module.replace('/', "."));
    match module.and_then(|module| class.strip_prefix(&module)) {
        Some(rest) if rest.is_empty() || rest.starts_with('.') => {
            join([file].into_iter().chain(rest.split('.')).chain([name]))
        }
        _ if class.is_empty() => {
            join([case.parent().and_then(|suite| suite.attribute("name")).unwrap_or(file), name])
        }
        _ => join([class, name]),
    }
}
