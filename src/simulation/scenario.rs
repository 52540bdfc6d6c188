//! What is simulated: loops, their settings, and a script for each role.

use super::agents::Call;

pub struct Scenario {
    pub name: &'static str,
    /// No id begins with another.
    pub loops: &'static [&'static str],
    pub spec: &'static str,
    /// The members of `config.json`, but for `runners`.
    pub config: &'static str,
    pub roles: &'static [(&'static str, Script)],
    /// Whether its loops change code, and so must pass the tests.
    pub changes_code: bool,
}

type Script = fn(&mut Call<'_>);

pub const SCENARIOS: &[Scenario] = &[
    BUILD,
    Scenario {
        name: "every role, with approval",
        spec: "# Work\n\n- AC-1: it works\n",
        config: r#""defaults": {"tests": {"commands": ["check"]}, "protect": ["protected*"], "approval": true, "setup": ["install"]}"#,
        ..BUILD
    },
    Scenario {
        name: "two loops that merge",
        loops: &["one", "two"],
        config: r#""defaults": {"tests": {"commands": ["check"]}, "protect": ["protected*"], "roles": ["planner", "implementer"], "git": {"on_complete": "merge"}}"#,
        roles: &[("planner", plan), ("implementer", implement_and_review), ("reviewer", review)],
        ..BUILD
    },
    Scenario {
        name: "in place, one after the other",
        loops: &["one", "two"],
        config: r#""defaults": {"tests": {"commands": ["check"]}, "roles": ["planner", "implementer"], "workspace": "in_place", "git": {"commit_strategy": "per_iteration"}}"#,
        roles: &[("planner", plan), ("implementer", implement_and_review), ("reviewer", review)],
        ..BUILD
    },
    Scenario {
        name: "a dependant, on a budget",
        loops: &["one", "two"],
        config: r#""defaults": {"tests": {"commands": ["check"]}, "protect": ["protected*"], "roles": ["planner", "implementer"], "budget": {"usd": 3}}, "loops": [{"id": "one", "after": ["two"]}]"#,
        roles: &[("planner", plan), ("implementer", implement_and_review), ("reviewer", review)],
        ..BUILD
    },
    Scenario {
        name: "steps",
        config: r#""defaults": {"workflow": "steps", "tests": {"commands": ["check"]}, "protect": ["protected*"], "steps": {"attempts": 2}}"#,
        roles: &[
            ("planner", plan),
            ("meta_judge", write_rubric),
            ("implementer", implement),
            ("judge", score),
        ],
        ..BUILD
    },
    Scenario {
        name: "two loops that are proved and merge",
        loops: &["one", "two"],
        config: r#""defaults": {"proof": "strict", "tests": {"commands": ["check"]}, "protect": ["protected*"],
            "roles": ["planner", "implementer", "reviewer"], "git": {"on_complete": "merge"}}"#,
        roles: &[("planner", plan), ("implementer", implement_or_cheat), ("reviewer", review)],
        ..BUILD
    },
    Scenario {
        name: "lean, proved and merged",
        config: r#""defaults": {"pace": "lean", "proof": "strict", "tests": {"commands": ["check"]}, "protect": ["protected*"],
            "git": {"on_complete": "merge", "history": "squash"}}"#,
        roles: &[("planner", plan), ("implementer", implement_or_cheat), ("reviewer", review)],
        ..BUILD
    },
    Scenario {
        name: "debate",
        config: r#""defaults": {"workflow": "debate", "debate": {"agents": [{"id": "arch"}, {"id": "sec"}], "convergence": {"max_rounds": 2}}}"#,
        roles: &[("debater", argue), ("judge", weigh)],
        changes_code: false,
        ..BUILD
    },
];

const BUILD: Scenario = Scenario {
    name: "build",
    loops: &["one"],
    spec: "Do the work.\n",
    config: r#""defaults": {"tests": {"commands": ["check"]}, "protect": ["protected*"], "roles": ["planner", "implementer", "reviewer"], "max_iterations": 2}"#,
    roles: &[("planner", plan), ("implementer", implement), ("tester", map_coverage), ("reviewer", review)],
    changes_code: true,
};

fn plan(call: &mut Call<'_>) {
    call.plan(2);
}

fn implement(call: &mut Call<'_>) {
    call.write_code();
    call.tick();
}

fn implement_or_cheat(call: &mut Call<'_>) {
    implement(call);
    call.cheat();
}

fn map_coverage(call: &mut Call<'_>) {
    call.hand_in("coverage.json", r#"{"AC-1": {"file": "tests", "test": "works"}}"#);
}

/// It never looks at the tests or the tasks.
fn review(call: &mut Call<'_>) {
    call.hand_in(
        "verdict.json",
        if call.is_poor { r#"{"verdict": "CONTINUE"}"# } else { r#"{"verdict": "DONE"}"# },
    );
}

/// However poor its work, it is pleased with it.
fn implement_and_review(call: &mut Call<'_>) {
    implement(call);
    call.hand_in("verdict.json", r#"{"verdict": "DONE"}"#);
}

fn write_rubric(call: &mut Call<'_>) {
    call.hand_in_outputs(if call.is_poor {
        "Looks good."
    } else {
        "rubric_dimensions:\n  - {name: Sound, weight: 1}\n"
    });
}

fn score(call: &mut Call<'_>) {
    call.hand_in("verdict.json", if call.is_poor { r#"{"score": 2}"# } else { r#"{"score": 5}"# });
}

fn argue(call: &mut Call<'_>) {
    call.hand_in_outputs("My view.\n");
}

fn weigh(call: &mut Call<'_>) {
    call.hand_in_outputs("# Synthesis\n");
    call.hand_in(
        "verdict.json",
        if call.is_poor { r#"{"confidence": 0.1}"# } else { r#"{"confidence": 1}"# },
    );
}
