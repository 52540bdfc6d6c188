//! The judges' scores, or their confidence, from round to round.

use serde::Deserialize;

use super::node::{Element, el, section};
use crate::format::verdict::{MAX_SCORE, Verdict};
use crate::render::timeline::{Moment, Timeline, place};

const WIDTH: f64 = 420.0;
const HEIGHT: f64 = 110.0;
const MARGIN: f64 = 26.0;
/// With more points than this, the labels are left out.
const MOST_LABELLED: usize = 10;

#[derive(Clone, Deserialize)]
pub struct Series {
    #[serde(rename = "series")]
    points: Vec<Point>,
    #[serde(rename = "series_max")]
    max: f64,
}

#[derive(Clone, Deserialize)]
struct Point {
    /// Such as "step 2, attempt 1".
    label: String,
    value: f64,
}

impl Series {
    /// The series in the workflow's `detail`, if there is one.
    pub fn of_detail(detail: &serde_json::Value) -> Option<Self> {
        Self::deserialize(detail).ok()
    }

    /// The series of the verdicts' scores or confidences. None until a verdict has either.
    pub fn of_verdicts(timeline: &Timeline) -> Option<Self> {
        let series = |max, measure: fn(&Verdict) -> Option<f64>| {
            let points = timeline.moments.iter().filter_map(|Moment { turn, .. }| {
                Some(Point {
                    value: measure(turn.verdict()?)?,
                    label: place(&turn.job().mark)?.to_lowercase(),
                })
            });
            Some(Self { points: points.collect(), max }).filter(|series| !series.points.is_empty())
        };
        series(MAX_SCORE, |given| given.score).or_else(|| series(1.0, |given| given.confidence))
    }

    pub fn draw(&self) -> Option<Element> {
        let (latest, max) = (self.points.last()?, self.max);
        let name = if max > 1.0 { "Score" } else { "Confidence" };
        let aside = format!("{} of {max} in {}", rounded(latest.value), latest.label);
        Some(section("plot", name, aside).with(figure(name, max, &self.points)))
    }
}

impl Point {
    /// The numbers in the point's label, such as "2.1" for "step 2, attempt 1".
    fn tick(&self) -> String {
        let numbers = self.label.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        numbers.collect::<Vec<_>>().join(".")
    }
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
    let said = |point: &Point| format!("{}: {}", point.label, rounded(point.value));
    let dots = points.iter().enumerate().map(|(index, point)| {
        let (x, y) = (x(index), y(point.value));
        let labels =
            [label(x, y - 9.0, &rounded(point.value)).class("value"), label(x, HEIGHT + 16.0, &point.tick())];
        el("g.point")
            .with(el("title").with(said(point)))
            .with(el("circle").set("cx", x).set("cy", y).set("r", 4))
            .all(if points.len() <= MOST_LABELLED { Vec::from(labels) } else { Vec::new() })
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
