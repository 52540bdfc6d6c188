//! The judges' scores, or their confidence, from round to round.

use super::node::{Element, el, section};
use crate::format::verdict::{Verdict, Word};
use crate::view::timeline::{Timeline, place};

const WIDTH: f64 = 420.0;
const HEIGHT: f64 = 110.0;
const MARGIN: f64 = 26.0;
/// More points than this go without their labels.
const MOST_LABELLED: usize = 10;

type Measure = fn(&Verdict) -> Option<f64>;

/// None until a verdict has given a number.
pub fn draw(timeline: &Timeline) -> Option<Element> {
    let measures: [(&str, f64, Measure); 2] =
        [("Score", 5.0, |given| given.score), ("Confidence", 1.0, |given| given.confidence)];
    measures.into_iter().find_map(|(name, max, measure)| {
        let points = timeline.moments.iter().filter_map(|moment| {
            let (given, mark) = (moment.turn.verdict()?, &moment.turn.job().mark);
            let (value, passed) = (measure(given)?, given.verdict == Word::Done);
            let tick = match (mark.step, mark.attempt) {
                (Some(step), Some(attempt)) => format!("{step}.{attempt}"),
                _ => mark.round.unwrap_or(mark.iteration).to_string(),
            };
            Some(Point { value, passed, tick, place: place(mark).unwrap_or_default() })
        });
        let points: Vec<_> = points.collect();
        let latest = points.last()?;
        let aside = format!("{} of {max} in {}", rounded(latest.value), latest.place.to_lowercase());
        Some(section("plot", name, aside).with(figure(name, max, &points)))
    })
}

struct Point {
    value: f64,
    passed: bool,
    tick: String,
    place: String,
}

fn figure(name: &str, max: f64, points: &[Point]) -> Element {
    let x = |index: usize| (MARGIN + (WIDTH - MARGIN) * (index as f64 + 0.5) / points.len() as f64).round();
    let y = |value: f64| (HEIGHT * (1.0 - value / max)).round();
    let label = |x: f64, y: f64, words: &str| el("text").set("x", x).set("y", y).with(words);
    let rules = [0.0, max / 2.0, max].map(|value| {
        let rule = el("path").set("d", format!("M{MARGIN} {}H{WIDTH}", y(value)));
        el("g.rule").with(rule).with(label(10.0, y(value) + 4.0, &rounded(value)))
    });
    let line: Vec<_> =
        points.iter().enumerate().map(|(at, it)| format!("{},{}", x(at), y(it.value))).collect();
    let said = |point: &Point| format!("{}: {}", point.place, rounded(point.value));
    let dots = points.iter().enumerate().map(|(index, point)| {
        let (x, y) = (x(index), y(point.value));
        let labels =
            [label(x, y - 9.0, &rounded(point.value)).class("value"), label(x, HEIGHT + 16.0, &point.tick)];
        el("g.point")
            .class(if point.passed { "good" } else { "" })
            .with(el("title").with(said(point)))
            .with(el("circle").set("cx", x).set("cy", y).set("r", 4))
            .all(labels.into_iter().filter(|_| points.len() <= MOST_LABELLED))
    });
    el("svg.plot")
        .set("viewBox", format!("0 -20 {WIDTH} {}", HEIGHT + 40.0))
        .set("role", "img")
        .set("aria-label", format!("{name}. {}", points.iter().map(said).collect::<Vec<_>>().join("; ")))
        .all(rules)
        .with(el("polyline").set("points", line.join(" ")))
        .all(dots)
}

fn rounded(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}
