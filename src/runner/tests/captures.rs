//! What the real CLIs printed.

use Dialect::{Claude, Codex, Gemini, Opencode, Plain};
use FailureKind::{Credit, Login, Network, Overloaded, Unknown, UsageLimit};

use super::*;

fn captured(case: &str) -> [String; 2] {
    let path = format!("{}/tests/agent-clis/captures/{case}", env!("CARGO_MANIFEST_DIR"));
    let streams = ["stdout", "stderr"].map(|stream| fs_err::read_to_string(format!("{path}.{stream}")).ok());
    assert_ne!(streams, [None, None], "no capture {case}");
    streams.map(Option::unwrap_or_default)
}

fn replay(dialect: Dialect, case: &str, code: Option<i32>) -> Reading {
    let [out, err] = captured(case);
    read(dialect, &out, &err, code)
}

#[test]
fn a_success_gives_its_answer_and_what_it_used() {
    for (dialect, case, tokens, millicents) in [
        (Claude, "claude/success", Some((2000, 100)), Some(848.0)),
        (Claude, "claude/success_json", Some((2000, 100)), Some(848.0)),
        (Codex, "codex/success", Some((2000, 100)), None),
        (Gemini, "gemini/success", Some((2000, 100)), None),
        (Opencode, "opencode/success", Some((2000, 100)), Some(424.0)),
        (Plain, "codex/success_text", None, None),
    ] {
        // A CLI that gave its result and had to be ended has succeeded all the same.
        for code in [Some(0), None] {
            let Reading { message, failure, usage, .. } = replay(dialect, case, code);
            assert_eq!((message.as_str(), failure), ("Edited hello.txt.", None), "{case}");
            assert_eq!(usage.input_tokens.zip(usage.output_tokens), tokens, "{case}");
            assert_eq!(usage.cost_usd.map(|usd| (usd * 1e5).round()), millicents, "{case}");
        }
    }
}

#[test]
fn each_ending_is_told_apart() {
    for (dialect, case, code, expected) in [
        (Claude, "claude/rate_once", Some(0), None),
        (Claude, "claude/empty", Some(0), None),
        (Claude, "claude/rate_long", Some(1), Some(Overloaded)),
        (Claude, "claude/overloaded", Some(1), Some(Overloaded)),
        (Claude, "claude/no_credit", Some(1), Some(Credit)),
        (Claude, "claude/auth_no_retries", Some(1), Some(Login)),
        (Claude, "claude/no_key", Some(1), Some(Login)),
        (Claude, "claude/server_down", Some(1), Some(Network)),
        (Claude, "claude/hang", None, Some(Network)),
        (Claude, "claude/unknown_model", Some(1), Some(Unknown)),
        (Claude, "claude/context", Some(1), Some(Unknown)),
        (Claude, "claude/max_turns", Some(1), Some(Unknown)),
        (Claude, "claude/root", Some(1), Some(Unknown)),
        (Claude, "claude/sigint", Some(0), Some(Unknown)),
        (Claude, "claude/slash_prompt", Some(0), Some(Unknown)),
        (Claude, "claude/sigterm", Some(143), Some(Unknown)),
        (Claude, "claude/sigterm", Some(0), Some(Unknown)),
        (Claude, "claude/sigterm", None, None),
        (Codex, "codex/builtin_openai_key", Some(0), None),
        (Codex, "codex/rate_limit", Some(1), Some(Overloaded)),
        (Codex, "codex/rate_long", None, Some(Overloaded)),
        (Codex, "codex/overloaded", Some(1), Some(Overloaded)),
        (Codex, "codex/no_credit", Some(1), Some(Credit)),
        (Codex, "codex/auth", Some(1), Some(Login)),
        (Codex, "codex/server_down", None, Some(Network)),
        (Codex, "codex/context", Some(1), Some(Unknown)),
        (Codex, "codex/big_prompt", Some(1), Some(Unknown)),
        (Codex, "codex/seed_line", Some(2), Some(Unknown)),
        (Codex, "codex/sigint", None, None),
        (Gemini, "gemini/auth", Some(145), Some(Login)),
        (Gemini, "gemini/unknown_model", Some(1), Some(Unknown)),
        (Gemini, "gemini/untrusted", Some(55), Some(Unknown)),
        (Opencode, "opencode/auth", Some(1), Some(Login)),
    ] {
        let reading = replay(dialect, case, code);
        assert_eq!(kind(&reading), expected, "{case}: {reading:?}");
    }
}

#[test]
fn a_usage_limit_says_when_it_ends() {
    for (dialect, case, reset) in [
        (Claude, "claude/subscription_usage_midway", "2026-12-25T11:37:10Z"),
        (Claude, "claude/subscription_usage_days", "2026-12-28T09:50:28Z"),
        (Plain, "claude/subscription_usage_limit_text", "2026-12-25T11:37:00Z"),
        (Codex, "codex/usage_limit", "2026-12-25T11:35:00Z"),
        (Codex, "codex/usage_days", "2026-12-28T09:49:00Z"),
        (Plain, "codex/usage_limit_text", "2026-12-25T11:36:00Z"),
        (Gemini, "gemini/usage_limit", "2026-12-25T11:30:00Z"),
    ] {
        let failure = replay(dialect, case, Some(1)).failure.unwrap();
        assert_eq!((failure.kind, failure.resets_at), (UsageLimit, reset.parse().ok()), "{case}");
    }
}

#[test]
fn a_failed_call_keeps_its_cost_and_has_no_answer() {
    let reading = replay(Claude, "claude/subscription_usage_midway", Some(1));
    assert_eq!((reading.message.as_str(), reading.usage.input_tokens), ("", Some(1000)));
    assert!(reading.usage.cost_usd > Some(0.002));
    assert_eq!(reading.utilisation.unwrap().percent, 100.0);
    assert_eq!(replay(Claude, "claude/sigterm", None).usage.cost_usd, None);
    assert_eq!(replay(Gemini, "gemini/auth", Some(145)).message, "");
}

#[test]
fn a_refused_command_line_is_explained() {
    for (dialect, case, cause) in
        [(Claude, "claude/root", "root/sudo"), (Codex, "codex/seed_line", "unexpected argument")]
    {
        let failure = replay(dialect, case, Some(1)).failure.unwrap();
        assert!(failure.message.contains(cause), "{failure:?}");
    }
}

const SUCCESSES: [(Dialect, &str); 4] = [
    (Claude, "claude/success"),
    (Codex, "codex/success"),
    (Gemini, "gemini/success"),
    (Opencode, "opencode/success"),
];

#[test]
fn chunks_may_split_anywhere_and_the_result_comes_last() {
    let mut random = fastrand::Rng::with_seed(1);
    for (dialect, case) in SUCCESSES {
        let out = captured(case)[0].replace("hello", "héllo ✓").replace('\n', "\r\n");
        for _ in 0..20 {
            let mut reader = Reader::new(dialect);
            for chunk in out.as_bytes().chunks(random.usize(1..200)) {
                assert!(!reader.has_result(), "{case}");
                reader.feed(Stream::Out, chunk);
                reader.feed(Stream::Err, b"\xff noise");
            }
            assert!(reader.has_result(), "{case}");
            let reading = reader.finish(&Ending { code: Some(0), now: &now, last_message: None, prompt: "" });
            assert_eq!(reading, read(dialect, out.trim_end(), "", Some(0)), "{case}");
        }
    }
}

#[test]
fn limit_words_in_the_work_are_not_a_limit() {
    for (dialect, case) in SUCCESSES {
        let notice = "You've hit your limit · resets 8pm";
        let out = captured(case)[0]
            .replace("Edited hello.txt.", notice)
            .replace("edited", notice)
            .replace("CASE:edit", notice);
        assert_eq!(kind(&read(dialect, &out, "", Some(0))), None, "{case}");
        let (unfinished, _) = out.trim_end().rsplit_once('\n').unwrap();
        assert_eq!(kind(&read(dialect, unfinished, "", None)), None, "{case}");
        assert_eq!(kind(&read(dialect, unfinished, "", Some(1))), Some(Unknown), "{case}");
    }
}

#[test]
fn a_log_is_told_as_steps() {
    for (dialect, case) in SUCCESSES {
        let mut narrator = Narrator::new(Some(dialect));
        let steps: Vec<_> = captured(case)[0].lines().flat_map(|line| narrator.line(line)).collect();
        assert!(steps[0].ends_with(": echo edited >> hello.txt && cat hello.txt"), "{steps:?}");
        assert_eq!(steps[1..], ["  hello (+1 line)", "Edited hello.txt.", "Finished"], "{case}");
    }
}
