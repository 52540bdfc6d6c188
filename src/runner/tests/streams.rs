//! Output that no capture holds: huge, broken or unusual.

use serde_json::json;

use super::*;

fn finish(reader: Reader, code: i32, last_message: Option<&str>, prompt: &str) -> Reading {
    reader.finish(&Ending { code: Some(code), now: &now, last_message, prompt })
}

#[test]
fn a_flood_leaves_a_bounded_message_with_both_ends() {
    let mut reader = Reader::new(Dialect::Plain);
    reader.feed(Stream::Out, b"first ");
    let flood = vec![0xff; 1 << 20];
    for _ in 0..500 {
        reader.feed(Stream::Out, &flood);
        reader.feed(Stream::Err, &flood);
    }
    reader.feed(Stream::Out, b" last");
    let message = finish(reader, 0, None, "").message;
    assert!(message.starts_with("first") && message.ends_with("last") && message.len() < 257 << 10);
}

#[test]
fn a_huge_answer_still_counts_wherever_it_is_cut() {
    for padding in 0..12 {
        let pad = "x".repeat(padding);
        let answer = format!("first{pad}{}{pad}\n<promise>DONE</promise>", "é\"\\\n\u{1}".repeat(60_000));
        let record = json!({"result": answer, "type": "result", "total_cost_usd": 2.5});
        let reading = read(Dialect::Claude, &record.to_string(), "", Some(0));
        assert_eq!((reading.failure, reading.usage.cost_usd), (None, Some(2.5)));
        assert!(
            reading.message.starts_with("first") && reading.message.ends_with("\n<promise>DONE</promise>")
        );
        assert!(reading.message.len() < 257 << 10);
    }
}

#[test]
fn the_message_is_the_streams_else_the_files_else_stdout() {
    for (dialect, out, file, expected) in [
        (Dialect::Claude, r#"{"type":"result","result":"stream"}"#, Some("file"), "stream"),
        (Dialect::Claude, r#"[{"type":"system"},{"type":"result","result":"stream"}]"#, None, "stream"),
        (Dialect::Codex, r#"{"type":"turn.completed"}"#, Some("file\n"), "file"),
        (Dialect::Codex, r#"{"type":"turn.completed"}"#, None, ""),
        (Dialect::Claude, "a wrapper's text", None, "a wrapper's text"),
        (Dialect::Plain, "out", Some("\u{feff}file\r\n"), "file"),
        (Dialect::Plain, "out\n", Some(" \n"), "out"),
    ] {
        let mut reader = Reader::new(dialect);
        reader.feed(Stream::Out, out.as_bytes());
        let reading = finish(reader, 0, file, "");
        assert_eq!((reading.message.as_str(), reading.failure), (expected, None));
    }
}

#[test]
fn silence_fails_a_cli_but_not_a_script() {
    assert_eq!(kind(&read(Dialect::Claude, "", "", Some(0))), Some(FailureKind::Unknown));
    assert_eq!(kind(&read(Dialect::Plain, "", "", Some(0))), None);
}

#[test]
fn an_echoed_prompt_is_neither_answer_nor_notice() {
    let prompt = "# Review\n<promise>DONE</promise>\nCredit balance is too low\n";
    for (stream, code, expected) in [(Stream::Out, 0, None), (Stream::Err, 1, Some(FailureKind::Unknown))] {
        let mut reader = Reader::new(Dialect::Plain);
        reader.feed(stream, prompt.as_bytes());
        let reading = finish(reader, code, None, prompt);
        assert_eq!((reading.message.as_str(), kind(&reading)), ("", expected));
    }
}

#[test]
fn a_retry_that_was_got_over_explains_nothing() {
    let retry = r#"{"type":"system","subtype":"api_retry","error_status":401}"#;
    assert_eq!(kind(&read(Dialect::Claude, retry, "", None)), Some(FailureKind::Login));
    assert_eq!(kind(&read(Dialect::Claude, &format!("{retry}\n{{\"type\":\"assistant\"}}"), "", None)), None);
}

#[test]
fn an_unpriced_model_has_no_known_cost() {
    let step = json!({"type": "step_finish", "part": {"reason": "stop", "cost": 0, "tokens": {"input": 9}}});
    assert_eq!(read(Dialect::Opencode, &step.to_string(), "", Some(0)).usage.cost_usd, None);
}

#[test]
fn utilisation_is_that_of_the_fullest_window() {
    let windows = json!({"five_hour": {"utilization": 0.25}, "seven_day": {"utilization": 0.75, "resetsAt": 1_798_451_428}});
    let event = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "unifiedWindows": windows}});
    let window = read(Dialect::Claude, &event.to_string(), "", None).utilisation.unwrap();
    assert_eq!((window.percent, window.resets_at.unwrap().as_second()), (75.0, 1_798_451_428));
}

#[test]
fn fragments_are_joined_and_only_the_last_message_counts() {
    let say = |text| json!({"type": "message", "role": "assistant", "content": text}).to_string();
    let tool = json!({"type": "tool_use", "tool_name": "ls"}).to_string();
    let done = json!({"type": "result", "status": "success"}).to_string();
    let log = [say("I will "), say("look."), tool, say("All\ngo"), say("od."), done];
    assert_eq!(read(Dialect::Gemini, &log.join("\n"), "", Some(0)).message, "All\ngood.");
    let mut narrator = Narrator::new(Some(Dialect::Gemini));
    let steps: Vec<_> = log.iter().flat_map(|line| narrator.line(line)).collect();
    assert_eq!(steps, ["I will look.", "ls", "All", "good.", "Finished"]);
}

#[test]
fn narration_never_steers_a_terminal_or_shows_a_record() {
    let nasty = "\x1b[31mred\x1b]0;title\x07\r\u{202e} text";
    assert_eq!(Narrator::new(None).line(nasty), ["red text"]);
    let mut narrator = Narrator::new(Some(Dialect::Codex));
    let said =
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": nasty}}).to_string();
    assert_eq!(narrator.line(&said), ["red text"]);
    assert_eq!(narrator.line(&said[..40]), ["(a record, left out)"]);
    assert_eq!(narrator.line(&said[4..]), ["(a record, left out)"]);
    assert_eq!(narrator.line(r#"Error: {"code":401}"#), ["Error: (a record, left out)"]);
    assert!(narrator.line(r#"{"type":"from.the.future"}"#).is_empty());
}
