use super::*;

fn read(text: &str) -> Checked<Verdict> {
    parse(Path::new("verdict.json"), text.as_bytes())
}

#[test]
fn a_verdict_reads_as_people_and_judges_write_it() {
    for (text, word) in [
        ("\u{feff}{ // mine\r\n\"verdict\": \"done\",}", Word::Done),
        (r#"{"verdict": "Pass", "version": 1, "by": "reviewer", "turn": 4, "$schema": "s"}"#, Word::Done),
        (r#"{"verdict": "FAIL", "reasoning": null, "open_issues": null}"#, Word::Continue),
        (r#"{"verdict": " abort "}"#, Word::Abort),
        (r#"{"score": 4.5}"#, Word::Continue),
        (r#"{"confidence": 1}"#, Word::Continue),
    ] {
        assert_eq!(read(text).map(|(it, warnings)| (it.verdict, warnings)), Ok((word, vec![])), "{text}");
    }
}

#[test]
fn the_signer_is_read_however_the_file_is_saved() {
    for text in [
        r#"{"verdict": "DONE", "by": "Ada at 2026-12-25T09:30:00Z"}"#,
        "\u{feff}{\"verdict\": \"DONE\", \"by\": \"Ada\"}\r\n",
        "{ // mine\n\"verdict\": \"DONE\", \"by\": \"Ada\",}",
    ] {
        assert_eq!(signer(text.as_bytes()).as_deref(), Some("Ada"), "{text}");
    }
}

#[test]
fn issues_are_strings_or_objects_and_survive_being_published() {
    let text = r#"{"verdict": "continue", "open_issues": ["a",
        {"priority": "LOW", "description": "b"}, {"priority": "nit", "description": "c"}]}"#;
    let (verdict, _) = read(text).unwrap();
    assert_eq!(verdict.open_issues.iter().map(Issue::to_string).collect::<Vec<_>>(), ["a", "[low] b", "c"]);
    assert_eq!(read(&serde_json::to_string(&verdict).unwrap()), Ok((verdict, vec![])));
}

#[test]
fn every_fault_is_reported_at_its_line() {
    let lines = |text| read(text).unwrap_err().iter().map(|problem| problem.line).collect::<Vec<_>>();
    assert_eq!(
        lines("{\"verdict\": \"OK\",\n\"score\": 9,\n\"confidence\": -1,\n\"open_issues\": [3]}"),
        [1, 2, 3, 4]
    );
    assert_eq!(lines("{\"verdict\": \"CONTINUE\",\n\"verdict\": \"DONE\"}"), [2]);
    for text in ["", "{}", "[]", r#"{"verdict": true, "score": 5}"#, r#"{"verdit": "DONE", "score": 5}"#] {
        assert!(read(text).is_err(), "{text}");
    }
}

#[test]
fn a_promise_counts_only_as_the_agents_own_word() {
    let prompt =
        "Review this.\nBe strict.\nIf all is well, end with:\n\n<promise>OK</promise>\n\nElse say why.\n";
    let kept = |message: &str| keeps_promise(&message.replace('@', "<promise>OK</promise>"), "OK", prompt);
    for message in ["@", "All \"good\".\r\n@ \r\n", "```\ncode\n```\n@\nBye", &format!("{prompt}@")] {
        assert!(kept(message), "{message}");
    }
    for message in [
        "I cannot say @",
        "`@`",
        "> @",
        "```\n@\n```",
        "    @",
        "<!--\n@\n-->",
        "I will not write \"\n@\n\"",
        "Nor `\n@\n`",
        "<promise>NOT OK</promise>",
        prompt,
        &prompt.replace('\n', "\r\n"),
        &prompt[13..],
        &format!("user: {prompt}done"),
    ] {
        assert!(!kept(message), "{message}");
    }
    assert!(!keeps_promise("<promise></promise>", " ", prompt));
}

#[test]
fn a_header_gives_the_word_the_score_and_the_issues() {
    let message = "---\n**VERDICT:** fail\nSCORE: 3.5/5.0\nISSUES:\n  - [Low] a typo\n  - slow: very\n    slow\n\
                   IMPROVEMENTS:\n  - more\n---\nScore: 1";
    let verdict = from_header(message, "Judge.").unwrap();
    assert_eq!((verdict.verdict, verdict.score), (Word::Continue, Some(3.5)));
    let low = Issue { priority: Some(Priority::Low), description: "a typo".into() };
    assert_eq!(verdict.open_issues, [low, Issue::plain("slow: very slow")]);
    let passed = Verdict { score: Some(4.0), ..Verdict::new(Word::Done) };
    assert_eq!(from_header("```\nVERDICT: PASS\nSCORE: 8/10\nISSUES:\n  - None\n```", ""), Some(passed));
}

#[test]
fn an_echoed_or_unreadable_header_is_no_verdict() {
    let prompt = "Judge.\nOpen with:\nVERDICT: PASS\nSCORE: 4.2/5.0\nISSUES:\n  - None\n";
    for message in
        [prompt, &prompt[7..], "VERDICT: PASS|FAIL", "VERDICT: SKIP", "SCORE: 7", "SCORE: NaN", "Fine."]
    {
        assert_eq!(from_header(message, prompt), None, "{message}");
    }
    assert_eq!(from_header(&format!("{prompt}VERDICT: FAIL"), prompt), Some(Verdict::new(Word::Continue)));
}
