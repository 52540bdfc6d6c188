//! A horizon is checked, shown, and holds its loops while it is paused or retired.

use serde_json::{Value, json};

use crate::support::{Project, assert_has, shared};

const FILE: &str = ".superloop/horizons.json";
const NAMED: &str = "---\nhorizon_ref: payments\n---\nDo it.";

fn horizon(project: &Project, status: &str) {
    let slices = json!([{ "id": "first", "loop_id": "sliced", "status": "active" }, { "id": "later", "loop_id": "unwritten" }]);
    let horizon = json!({
        "id": "payments", "title": "Take money", "thesis": "They will pay.", "level": "H1",
        "status": status, "cadence_domain": "program", "execution_slices": slices,
    });
    project.write(FILE, &format!("{:#}", json!({ "version": 1, "horizons": [horizon] })));
}

#[test]
fn a_paused_or_retired_horizon_holds_its_loops_until_it_is_active() {
    let project = Project::new();
    horizon(&project, "paused");
    project.spec("named", NAMED).spec("sliced", "Do it.").spec("free", "Do it.");
    project.spec("bound", "Do it.\n\n## Horizon Binding\n\n- horizon_ref: `payments`\n");
    let _daemon = project.daemon();
    project.wait_for("free", "complete");
    // A slip in the file must not let them go.
    project.write(FILE, "{");
    for id in ["named", "sliced", "bound"] {
        assert_eq!((project.state(id), project.played(id)), ("paused".into(), String::new()));
        assert_has(project.status(id)["hint"].as_str().unwrap(), "horizon payments is paused");
    }
    assert_has(&project.ok(&["start", "named"]), "still paused");
    assert_has(&project.fails(&["horizons"]), "horizons.json:1");

    horizon(&project, "active");
    ["named", "sliced", "bound"].into_iter().for_each(|id| project.wait_for(id, "complete"));
    horizon(&project, "retired");
    project.spec("late", NAMED).wait_for("late", "paused");
    let shown: Value = serde_json::from_str(&project.ok(&["horizons", "--json"])).unwrap();
    let slices = shown["horizons"][0]["slices"].as_array().unwrap().iter();
    let states: Vec<_> = slices.map(|slice| json!([slice["loop_id"], slice["state"]])).collect();
    let expected = json!([
        ["sliced", "complete"],
        ["unwritten", null],
        ["bound", "complete"],
        ["late", "paused"],
        ["named", "complete"]
    ]);
    assert_eq!(json!(states), expected);
    assert_has(&project.ok(&["horizons"]), "payments: Take money (H1, retired; its loops are held)");
}

#[test]
fn a_reference_to_no_horizon_makes_the_loop_invalid() {
    let project = Project::new();
    horizon(&project, "active");
    project.spec("a", "---\npriority: 1\nhorizon_ref: payment\n---\nDo it.");
    project.spec("b", "Do it.\n\n## Horizon Binding\n\n- horizon_ref: other\n");
    assert_has(
        &project.fails(&["run", "a"]),
        "a.md:3: there is no horizon `payment`; did you mean `payments`?",
    );
    assert_has(&project.fails(&["run", "b"]), "b.md:5: there is no horizon `other`");
}

#[test]
#[ignore = "needs the shared data"]
fn the_example_horizons_read_without_a_warning() {
    let project = Project::new();
    let example = shared().join("data/superloop/horizons/horizons.example.json");
    project.write(FILE, &std::fs::read_to_string(example).unwrap());
    assert_has(&project.ok(&["horizons", "--json"]), "\"problems\": []");
}
