//! What the page shows: all loops, and the story of the one that is chosen.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::controls;
use crate::engine::spend::Spend;
use crate::format::digest::Digest;
use crate::format::state::{State, Waiting};
use crate::format::text::{self, count};
use crate::query::inspect::{Inspector, Look};
use crate::render::report::node::{Element, Node, el, sentence};
use crate::render::report::story::{self, Past};
use crate::render::terminal::span;
use crate::world::World;

const TURNS_AT_FIRST: usize = 60;
const LONGEST_GIST: usize = 300;
const GROUPS: [&str; 4] = ["Needs you", "Working", "At rest", "Complete"];

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(rename = "loop")]
    id: Option<String>,
    turns: Option<usize>,
    /// The digests of the sections that the page has already.
    #[serde(default)]
    has: String,
}

#[derive(Serialize)]
pub struct Screen {
    title: String,
    root: Element,
}

pub struct Painter {
    pub world: Arc<World>,
    /// The past that was last read, and the digest of what it depends on.
    remembered: Option<(Digest, Past)>,
}

impl Painter {
    pub fn new(world: Arc<World>) -> Self {
        Self { world, remembered: None }
    }

    pub fn paint(&mut self, wanted: &Wanted) -> Result<Screen> {
        let world = Arc::clone(&self.world);
        let inspector = Inspector::new(&world);
        let looks = inspector.all()?;
        let project = world.store.root.file_name().unwrap_or_default().to_string_lossy();
        let list = list(&inspector, &looks, wanted.id.as_deref());
        let mut root = match &wanted.id {
            None => {
                el("div.all").with(el("main").key("all").with(masthead(&project, &looks, "h1")).with(list))
            }
            Some(id) => {
                let story = match looks.iter().find(|look| look.snapshot.id == *id) {
                    Some(look) => self.story(&inspector, look, wanted.turns.unwrap_or(TURNS_AT_FIRST))?,
                    None => el("p.card").with(format!("There is no loop called {id}.")),
                };
                let side =
                    el("nav").set("aria-label", "Loops").with(masthead(&project, &looks, "p")).with(list);
                let back = el("a.back").set("href", "#").with("← All loops");
                el("div.one").with(side).with(el("main").with(back).with(story))
            }
        };
        abridge(&mut root, &wanted.has);
        let asking = looks.iter().filter(|look| look.rest.state.needs_person()).count();
        let asking = if asking > 0 { format!("({asking}) ") } else { String::new() };
        Ok(Screen {
            title: format!("{asking}{} · Superloop", wanted.id.as_deref().unwrap_or(&project)),
            root,
        })
    }

    fn story(&mut self, inspector: &Inspector<'_>, look: &Look, turns: usize) -> Result<Element> {
        let (id, memory) = (&look.snapshot.id, &look.snapshot.memory);
        let key = Digest::of_value(&(id, &memory.first_turn, memory.taken, turns));
        let mut past = match self.remembered.take() {
            Some((known, past)) if known == key => past,
            _ => Past::read(&self.world, look, turns)?,
        };
        self.remembered = Some((key, past.clone()));
        let more = (past.earlier > 0).then(|| {
            let link = el("a.more").set("href", format!("#loop={id}&turns={}", turns.saturating_mul(4)));
            link.with(format!("Show more of {}", count(past.earlier, "earlier turn")))
        });
        past.turns = past.turns.map(|turns| turns.all(more));
        let wire = |checkbox, task| controls::wire(look, checkbox, task);
        Ok(story::tell(inspector, look, past, Some(controls::draw(look)), &wire))
    }
}

/// Marks each section with its digest, and leaves out the content of those that the page has.
fn abridge(element: &mut Element, has: &str) {
    if element.tag == "section" {
        let digest = Digest::of_value(element).to_string();
        if has.contains(&digest) {
            element.children.clear();
        }
        element.attributes.insert("data-digest", digest);
        return;
    }
    for child in &mut element.children {
        if let Node::Element(child) = child {
            abridge(child, has);
        }
    }
}

fn masthead(project: &str, looks: &[Look], tag: &'static str) -> Element {
    let spend = looks.iter().map(|look| look.snapshot.memory.spend).sum::<Spend>();
    let spent = spend.cost_usd.map(|_| format!(" · {spend}")).unwrap_or_default();
    el("header.masthead")
        .with(el(tag).set("tabindex", -1).with(el("a").set("href", "#").with(project)))
        .with(el("span.quiet").with(format!("{}{spent}", count(looks.len(), "loop"))))
}

fn list(inspector: &Inspector<'_>, looks: &[Look], chosen: Option<&str>) -> Element {
    let group_of = |look: &Look| match &look.rest.state {
        state if state.needs_person() => 0,
        state if state.is_active() => 1,
        state if state.is_complete() => 3,
        _ => 2,
    };
    let groups = GROUPS.into_iter().enumerate().flat_map(|(group, name)| {
        let mut members = looks.iter().filter(move |look| group_of(look) == group).peekable();
        let heading = members.peek().map(|_| el("h2").key(format!(" {name}")).with(name));
        heading.into_iter().chain(members.map(|look| entry(inspector, look, chosen)))
    });
    let empty = looks.is_empty().then(|| {
        el("p.card")
            .all(sentence("There is no loop yet. Save a spec in `.superloop/specs/`, and it shows here."))
    });
    let problems =
        if chosen.is_none() { inspector.problems.iter().map(story::problem).collect() } else { Vec::new() };
    el("section").set("id", "loops").all(problems).all(groups).all(empty)
}

fn entry(inspector: &Inspector<'_>, look: &Look, chosen: Option<&str>) -> Element {
    let status = look.status(inspector);
    let (done, all) = (status.tasks.done, status.tasks.done + status.tasks.open);
    let age = |at| match look.now.duration_since(at) {
        age if age.as_secs() < 60 => "just now".to_owned(),
        age => format!("{} ago", span(age)),
    };
    let figures = [
        (!look.rest.state.is_complete() && status.began_at.is_some()).then(|| status.stage.to_string()),
        (all > 0).then(|| format!("{done}/{all} tasks")),
        status.cost_usd.map(|_| status.spend.to_string()),
        if chosen.is_none() { status.updated_at.map(age) } else { None },
    ];
    let gist = match look.questions().next() {
        Some((_, question)) => text::shorten(question, LONGEST_GIST),
        None if matches!(
            look.rest.state,
            State::Running | State::Complete { .. } | State::Waiting(Waiting::Approval)
        ) =>
        {
            status.title.clone()
        }
        None => status.hint.clone(),
    };
    el("a.loop")
        .key(&status.id)
        .class(story::tone(&look.rest.state))
        .set("href", format!("#loop={}", status.id))
        .set_if(chosen == Some(&status.id), "aria-current", "page")
        .with(el("b").with(&status.id))
        .with(story::badge(&look.rest.state))
        .all(chosen.is_none().then(|| el("span.hint").all(sentence(&gist))))
        .with(el("span.figures").all(figures.into_iter().flatten().map(|figure| el("span").with(figure))))
}
