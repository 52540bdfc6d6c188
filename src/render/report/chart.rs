//! A workflow's state machine as a drawing: its stages in a row, jumps ahead above it and ways back below.

use super::node::{Element, el};
use crate::engine::chart::Chart;
use crate::format::state::Stage;
use crate::format::text;

const HALF_HEIGHT: i32 = 16;
const GAP: i32 = 24;
const LANE: i32 = 17;
const CORNER: i32 = 6;
/// The widths of a character in a stage's name and in a label.
const LETTER: i32 = 8;
const SMALL_LETTER: i32 = 6;

struct StageBox {
    stage: Stage,
    left: i32,
    right: i32,
}

pub fn draw(chart: &Chart, current: Stage) -> Element {
    let stage_boxes = stage_boxes(chart);
    // The merge stage follows every workflow and is in no chart, so show it as complete.
    let current = if current == Stage::Merge { Stage::Complete } else { current };
    let find = |stage| stage_boxes.iter().find(|stage_box| stage_box.stage == stage);
    let mut edges: Vec<_> = chart
        .transitions
        .iter()
        .filter_map(|&(from, to, when)| Some((find(from)?, find(to)?, when)))
        .collect();
    edges.sort_by_key(|(from, to, _)| (from.left - to.left).abs());

    let (mut above, mut below) = (Lanes::default(), Lanes::default());
    let mut drawn = Vec::new();
    for (from, to, when) in edges {
        let title =
            format!("{} to {}{}{when}", from.stage, to.stage, if when.is_empty() { "" } else { ": " });
        let edge = el("g.edge").class(if from.stage == current { "onward" } else { "" });
        let edge = edge.with(el("title").with(title));
        drawn.push(if to.left == from.right + GAP {
            edge.with(path(format!("M{} 0H{}m-5 -4l5 4l-5 4", from.right, to.left - 2)))
        } else if to.left > from.left {
            edge.all(above.detour(from.middle() + 8, to.middle() - 8, -1, when))
        } else {
            edge.all(below.detour(from.middle() - 8, to.middle() + 8, 1, when))
        });
    }

    let (top, width) = (above.depth(), stage_boxes.last().map_or(0, |last| last.right) + 4);
    el("svg.chart")
        .set("viewBox", format!("-2 -{top} {width} {}", top + below.depth()))
        .set("width", width)
        .set("role", "img")
        .set("aria-label", format!("The workflow's stages. The loop is at {current}."))
        .all(drawn)
        .all(stage_boxes.iter().map(|stage_box| stage_box.draw(stage_box.stage == current)))
}

/// The stages' boxes, in the order in which the stages first appear as a transition's source. `Complete` is last.
fn stage_boxes(chart: &Chart) -> Vec<StageBox> {
    let (sources, targets) =
        (chart.transitions.iter().map(|it| it.0), chart.transitions.iter().map(|it| it.1));
    let mut stages: Vec<_> = sources.chain(targets).collect();
    stages.sort_by_key(|stage| *stage == Stage::Complete);
    let mut stage_boxes: Vec<StageBox> = Vec::new();
    for stage in stages {
        if stage_boxes.iter().all(|stage_box| stage_box.stage != stage) {
            let left = stage_boxes.last().map_or(0, |last| last.right + GAP);
            stage_boxes.push(StageBox {
                stage,
                left,
                right: left + 20 + LETTER * stage.to_string().len() as i32,
            });
        }
    }
    stage_boxes
}

impl StageBox {
    fn middle(&self) -> i32 {
        self.left.midpoint(self.right)
    }

    fn draw(&self, lit: bool) -> Element {
        let outline = el("rect").set("x", self.left).set("y", -HALF_HEIGHT).set("rx", 8);
        el("g.stage")
            .set_if(lit, "aria-current", "step")
            .with(outline.set("width", self.right - self.left).set("height", 2 * HALF_HEIGHT))
            .with(el("text").set("x", self.middle()).set("y", 4).with(self.stage.to_string()))
    }
}

/// The horizontal spans that edges occupy on one side of the row, as (left, right, lane).
#[derive(Default)]
struct Lanes(Vec<(i32, i32, i32)>);

impl Lanes {
    /// An arrow along the nearest free lane, and its label. `side` is 1 below the row and -1 above.
    fn detour(&mut self, from: i32, to: i32, side: i32, label: &str) -> [Element; 2] {
        let (left, right) = (from.min(to), from.max(to));
        let crossed = self.0.iter().filter(|(start, end, _)| *start <= right && left <= *end);
        let lane = crossed.map(|(.., lane)| *lane).max().unwrap_or(0) + 1;
        self.0.push((left, right, lane));

        let (rim, y) = (side * HALF_HEIGHT, side * (HALF_HEIGHT + lane * LANE));
        let (dx, dy, barb) = ((to - from).signum() * CORNER, side * CORNER, side * 5);
        let out = format!("M{from} {rim}V{}q0 {dy} {dx} {dy}", y - dy);
        let back = format!("H{}q{dx} 0 {dx} {}V{}", to - dx, -dy, rim + 2 * side);
        let room = ((right - left - 2 * CORNER) / SMALL_LETTER).unsigned_abs() as usize;
        let label = if room < 4 { String::new() } else { text::shorten(label, room) };
        [
            path(format!("{out}{back}m-4 {barb}l4 {}l4 {barb}", -barb)),
            el("text").set("x", left.midpoint(right)).set("y", y + 3).with(label),
        ]
    }

    fn depth(&self) -> i32 {
        HALF_HEIGHT + 8 + LANE * self.0.iter().map(|(.., lane)| *lane).max().unwrap_or(0)
    }
}

fn path(steps: String) -> Element {
    el("path").set("d", steps)
}
