//! What the page shows: all loops, and the story of the one that is chosen.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{controls, new_spec};
use crate::engine::spend::Spend;
use crate::format::digest::Digest;
use crate::format::state::{State, Waiting};
use crate::format::text::{self, count};
use crate::git::Repository;
use crate::query::inspect::{LoopView, Query};
use crate::render::report::Medium;
use crate::render::report::node::{Element, Node, el, sentence};
use crate::render::report::story::{self, Past};
use crate::render::terminal::span;
use crate::world::World;

const TURNS_AT_FIRST: usize = 60;
const LONGEST_GIST: usize = 300;
/// Not a bare `#`, on which a browser scrolls to the top before the page has noted where it was.
const ALL: &str = "#all";
const GROUPS: [&str; 4] = ["Needs you", "Working", "At rest", "Complete"];

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(rename = "loop")]
    id: Option<String>,
    turns: Option<usize>,
    /// `review` limits the diff to what has changed since the last verdict.
    since: Option<String>,
    /// Asks for the form for a new spec.
    new: Option<String>,
    /// The digests of the sections that the page has already.
    #[serde(default)]
    has: String,
}

#[derive(Serialize)]
pub struct Screen {
    title: String,
    root: Element,
}

pub struct Renderer {
    pub world: Arc<World>,
    /// The last [`Past`] that was read, cached with the digest of its inputs.
    remembered: Option<(Digest, Past)>,
    /// As of when that was read.
    has_remote: bool,
}

impl Renderer {
    pub fn new(world: Arc<World>) -> Self {
        Self { world, remembered: None, has_remote: false }
    }

    pub fn paint(&mut self, wanted: &Wanted) -> Result<Screen> {
        let world = Arc::clone(&self.world);
        let query = Query::new(&world);
        let views = query.all()?;
        let project = world.store.root.file_name().unwrap_or_default().to_string_lossy();
        let list = list(&query, &views, wanted.id.as_deref().or(wanted.new.as_ref().map(|_| "")));
        let story = match &wanted.id {
            Some(id) => Some(match views.iter().find(|view| view.snapshot.id == *id) {
                Some(view) => self.story(&query, view, wanted)?,
                None => el("p.card").with(format!("There is no loop called {id}.")),
            }),
            None => wanted.new.as_ref().map(|_| new_spec::form(&world)).transpose()?,
        };
        let mut root = match story {
            None => {
                el("div.all").with(el("main").key("all").with(masthead(&project, &views, "h1")).with(list))
            }
            Some(story) => {
                let side =
                    el("nav").set("aria-label", "Loops").with(masthead(&project, &views, "p")).with(list);
                let back = el("a.back").set("href", ALL).with("← All loops");
                el("div.one").with(side).with(el("main").with(back).with(story))
            }
        };
        abridge(&mut root, &wanted.has);
        let asking = views.iter().filter(|view| view.status.state.needs_person()).count();
        let asking = if asking > 0 { format!("({asking}) ") } else { String::new() };
        Ok(Screen {
            title: format!("{asking}{} · Superloop", wanted.id.as_deref().unwrap_or(&project)),
            root,
        })
    }

    fn story(&mut self, query: &Query<'_>, view: &LoopView, wanted: &Wanted) -> Result<Element> {
        let (id, loop_state) = (&view.snapshot.id, &view.snapshot.loop_state);
        let (turns, medium) =
            (wanted.turns.unwrap_or(TURNS_AT_FIRST), Medium::Page { since_review: wanted.since.is_some() });
        let inputs = (
            &loop_state.first_turn,
            loop_state.taken,
            &view.status.state,
            &view.snapshot.base_tip,
            view.snapshot.live.len(),
        );
        let key = Digest::of_value(&(id, inputs, turns, medium));
        let mut past = match self.remembered.take() {
            Some((known, past)) if known == key => past,
            _ => {
                let remotes =
                    Repository::discover(&self.world.store.root).and_then(|it| it.output(&["remote"]));
                self.has_remote = remotes.is_ok_and(|names| !names.trim().is_empty());
                Past::read(&self.world, view, turns, medium)?
            }
        };
        self.remembered = Some((key, past.clone()));
        let more = (past.earlier > 0).then(|| {
            let link = el("a.more").set("href", format!("#loop={id}&turns={}", turns.saturating_mul(4)));
            link.with(format!("Show more of {}", count(past.earlier, "earlier turn")))
        });
        past.turns = past.turns.map(|turns| turns.all(more));
        let wire = |checkbox, task| controls::wire(view, checkbox, task);
        Ok(story::tell(query, view, past, controls::draw(view, self.has_remote), &wire))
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

fn masthead(project: &str, views: &[LoopView], tag: &'static str) -> Element {
    let spend = views.iter().map(|view| view.snapshot.loop_state.spend).sum::<Spend>();
    let spent = spend.cost_usd.map(|_| format!(" · {spend}")).unwrap_or_default();
    el("header.masthead")
        .with(el(tag).set("tabindex", -1).with(el("a").set("href", ALL).with(project)))
        .with(el("span.quiet").with(format!("{}{spent}", count(views.len(), "loop"))))
}

fn list(query: &Query<'_>, views: &[LoopView], chosen: Option<&str>) -> Element {
    let group_of = |view: &LoopView| match &view.status.state {
        state if state.needs_person() => 0,
        state if state.is_active() => 1,
        state if state.is_complete() => 3,
        _ => 2,
    };
    let groups = GROUPS.into_iter().enumerate().flat_map(|(group, name)| {
        let mut members = views.iter().filter(move |view| group_of(view) == group).peekable();
        let heading = members.peek().map(|_| el("h2").key(format!(" {name}")).with(name));
        heading.into_iter().chain(members.map(|view| entry(query, view, chosen)))
    });
    let empty = views.is_empty().then(|| {
        el("p.card")
            .all(sentence("There is no loop yet. Save a spec in `.superloop/specs/`, and it shows here."))
    });
    let problems =
        if chosen.is_none() { query.problems.iter().map(story::problem).collect() } else { Vec::new() };
    let github = query.github_problems().into_iter().map(|problem| el("p.bad").with(problem));
    el("section")
        .set("id", "loops")
        .all(problems)
        .all(github)
        .all(groups)
        .all(empty)
        .with(el("a.more").set("href", "#new").with("+ New spec"))
}

fn entry(query: &Query<'_>, view: &LoopView, chosen: Option<&str>) -> Element {
    let status = view.status(query);
    let (done, all) = (status.tasks.done, status.tasks.done + status.tasks.open);
    let age = |at| match view.now.duration_since(at) {
        age if age.as_secs() < 60 => "just now".to_owned(),
        age => format!("{} ago", span(age)),
    };
    let figures = [
        (!view.status.state.is_complete() && status.began_at.is_some()).then(|| status.stage.to_string()),
        (all > 0).then(|| format!("{done}/{all} tasks")),
        status.cost_usd.map(|_| status.spend.to_string()),
        if chosen.is_none() { status.updated_at.map(age) } else { None },
    ];
    let gist = match (view.questions().next(), &view.status.state) {
        (Some((_, question)), _) => text::shorten(question, LONGEST_GIST),
        (None, State::Running | State::Complete { .. } | State::Waiting(Waiting::Approval)) => {
            status.title.clone()
        }
        (None, _) => status.hint.clone(),
    };
    el("a.loop")
        .key(&status.id)
        .class(story::tone(view))
        .set("href", format!("#loop={}", status.id))
        .set_if(chosen == Some(&status.id), "aria-current", "page")
        .with(el("b").with(&status.id))
        .with(story::badge(view))
        .all(chosen.is_none().then(|| el("span.hint").all(sentence(&gist))))
        .with(el("span.figures").all(figures.into_iter().flatten().map(|figure| el("span").with(figure))))
}
