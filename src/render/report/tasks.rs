//! The task list, as written in the loop's task files.

use std::collections::BTreeMap;

use super::node::{Element, el, section, sentence};
use crate::control::TaskRef;
use crate::format::plan::{Phase, Plan};
use crate::format::tasks::{State, Task};

const DEEPEST_INDENT: usize = 3;

/// Makes a task's checkbox clickable (on the web page) or disabled (in the report).
pub type Wire<'a> = &'a dyn Fn(Element, TaskRef) -> Element;

/// `in_progress` is `plan` plus the ticks that running agents have made so far.
pub fn draw(plan: &Plan, in_progress: &Plan, skipped: &[String], wire: Wire<'_>) -> Option<Element> {
    plan.tasks().next()?;
    let lists = plan.phases.iter().flat_map(|phase| {
        let heading = (plan.phases.len() > 1).then(|| el("h3").with(&phase.name));
        let ahead = in_progress.phases.iter().find(|other| other.name == phase.name);
        heading.into_iter().chain([list(phase, ahead.map_or(&[], |it| &it.tasks), skipped, wire)])
    });
    let left_out = if skipped.is_empty() { String::new() } else { format!("{} skipped, ", skipped.len()) };
    let aside = format!(
        "{} done, {left_out}{} open",
        plan.done_count().saturating_sub(skipped.len()),
        plan.open_tasks().count()
    );
    Some(section("tasks", "Tasks", aside).with(el("div.scroll").all(lists)))
}

fn list(phase: &Phase, ahead: &[Task], skipped: &[String], wire: Wire<'_>) -> Element {
    let mut lines: BTreeMap<_, Vec<_>> = BTreeMap::new();
    phase.tasks.iter().for_each(|task| lines.entry(task.key()).or_default().push(task.line));
    let items = phase.tasks.iter().enumerate().map(|(index, task)| {
        let (text, done) = (task.key(), task.state == State::Done);
        let twins = lines.get(&text).map_or(&[][..], Vec::as_slice);
        let key = format!("{} {text}", twins.partition_point(|line| *line < task.line));
        let claimed = !done && ahead.get(index).is_some_and(|it| it.state == State::Done && it.key() == text);
        let tags = [
            (task.optional, "optional"),
            (done && skipped.contains(&text), "skipped"),
            (claimed, "ticked in this turn"),
        ];
        let tags = tags.into_iter().filter(|(applies, _)| *applies).map(|(_, tag)| el("span.tag").with(tag));
        let sighting = TaskRef { file: phase.name.clone(), text, line: task.line, twins: twins.len() };
        let label = el("label")
            .with(wire(el("input").set("type", "checkbox").set_if(done, "checked", ""), sighting))
            .with(el("span.what").all(sentence(&task.text)).all(tags))
            .with(el("span.figures").with(&task.id));
        el("li").key(key).set("data-depth", task.depth.min(DEEPEST_INDENT)).with(label)
    });
    el("ul.tasks").key(&phase.name).all(items)
}
