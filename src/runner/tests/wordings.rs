//! The CLIs' notices, as a plain command prints them.

use FailureKind::{Credit, Login, Network, Overloaded, Unknown, UsageLimit};

use super::*;

#[test]
fn every_limit_wording_gives_its_reset() {
    for (notice, reset) in [
        ("Claude AI usage limit reached|1798198630", "2026-12-25T11:37:10Z"),
        ("5-hour limit reached ∙ resets 2am", "2026-12-26T02:00:00Z"),
        ("You've hit your limit · resets 8pm (Australia/Sydney)", "2026-12-26T09:00:00Z"),
        ("You've hit your session limit · resets 6:50am (America/New_York)", "2026-12-25T11:50:00Z"),
        ("You've hit your weekly limit · resets Jan 2 at 7pm", "2027-01-02T19:00:00Z"),
        ("You've hit your weekly limit · resets Mon 12am", "2026-12-28T00:00:00Z"),
        ("You've hit your 5-hour limit · resets Dec 28, 12:50pm (UTC)", "2026-12-28T12:50:00Z"),
        ("You're out of extra usage · resets 5pm (America/Los_Angeles)", "2026-12-26T01:00:00Z"),
        ("You’ve hit your usage limit. Try again in 5 days 22 hours 11 minutes.", "2026-12-31T07:41:00Z"),
        ("You’ve hit your usage limit.\nTry again at Jan 1st, 2027 9:49\u{202f}PM.", "2027-01-01T21:49:00Z"),
        ("Your quota will reset after 5s", "2026-12-25T09:30:05Z"),
        (
            "You have exhausted your capacity on this model. Your quota will reset after 1h2m3s.",
            "2026-12-25T10:32:03Z",
        ),
        ("You exceeded your current quota. Please retry in 33.2s.", "2026-12-25T09:30:34Z"),
        ("You’ve hit your usage limit.", "none"),
        ("You have exhausted your daily quota on this model", "none"),
        ("You've hit your limit · resets 8pm (Nowhere/Land)", "none"),
        ("You've hit your limit · resets Feb 30 at 8pm", "none"),
        ("You've hit your limit · resets 27:99pm", "none"),
        ("You've hit your limit. Try again in 99999999999999999999999 days", "none"),
    ] {
        let after_work =
            format!("one\ntwo\nthree\nfour\nfive\n\x1b[31m[09:30] agent.sh: {notice}\x1b[0m\r\n\n");
        for (out, err, code) in
            [(notice, "", 0), ("", notice, 0), (&after_work, "", 1), ("work", &after_work, 1)]
        {
            let failure = read(Dialect::Plain, out, err, Some(code)).failure.expect(notice);
            assert_eq!((failure.kind, failure.resets_at), (UsageLimit, reset.parse().ok()), "{notice}");
        }
        assert_eq!(read(Dialect::Plain, notice, "", None).failure, None);
    }
}

#[test]
fn a_time_of_day_is_its_next_occurrence() {
    for (now, said, expected) in [
        ("2026-12-25T18:00[Asia/Tokyo]", "try again at 8:43 PM.", "2026-12-25T11:43:00Z"),
        ("2026-12-25T11:35:20[UTC]", "try again at 11:35 AM.", "2026-12-25T11:35:40Z"),
        ("2027-01-01T00:00:10[UTC]", "resets Dec 31, 11:59pm", "2027-01-01T00:00:30Z"),
        ("2026-09-10T12:00[UTC]", "resets Sep 15 at 7pm", "2026-09-15T19:00:00Z"),
        ("2027-03-13T23:00[America/New_York]", "resets 6am", "2027-03-14T10:00:00Z"),
        ("2027-03-13T23:00[America/New_York]", "resets 2:30am", "2027-03-14T07:30:00Z"),
        ("2026-11-01T00:30[America/New_York]", "resets 1:30am", "2026-11-01T05:30:00Z"),
        ("2026-11-01T01:50-04:00[America/New_York]", "resets 1:30am", "2026-11-01T06:30:00Z"),
    ] {
        assert_eq!(
            reset::stated(said, &now.parse().unwrap()),
            Some(expected.parse().unwrap()),
            "{now} {said}"
        );
    }
}

#[test]
fn milliseconds_are_not_minutes() {
    for said in ["Please retry after 1500 milliseconds.", "Please try again in 1500ms."] {
        assert_eq!(reset::stated(said, &now()), "2026-12-25T09:30:02Z".parse().ok(), "{said}");
    }
}

#[test]
fn other_notices_are_told_apart() {
    for (notice, expected) in [
        ("Credit balance is too low", Credit),
        ("Quota exceeded. Check your plan and billing details.", Credit),
        ("Invalid API key · Fix external API key", Login),
        ("Not logged in · Please run /login", Login),
        ("ERROR: unexpected status 401 Unauthorized: Incorrect API key provided.", Login),
        ("API Error: Request rejected (429) · This request would exceed your rate limit.", Overloaded),
        ("exceeded retry limit, last status: 429 Too Many Requests", Overloaded),
        ("API Error: 500 Internal error, try again in 5 seconds", Overloaded),
        ("Selected model is at capacity. Please try a different model.", Overloaded),
        ("API Error: Connection refused", Network),
        ("API Error: something new", Unknown),
    ] {
        for code in [0, 1] {
            assert_eq!(kind(&read(Dialect::Plain, notice, "", Some(code))), Some(expected), "{notice}");
        }
    }
}

#[test]
fn work_that_mentions_a_notice_is_not_one() {
    for out in [
        "Not logged in users now see the form.",
        "Invalid API key errors return 401.",
        "expected \"You've hit your limit · resets 8pm\"",
        "test rate_limit::status 429 ... FAILED",
        "Quota exceeded.\none\ntwo\nthree\nfour\nfive",
    ] {
        assert_eq!(kind(&read(Dialect::Plain, out, "", Some(0))), None, "{out}");
        assert_eq!(kind(&read(Dialect::Plain, out, "", Some(1))), Some(Unknown), "{out}");
    }
    assert_eq!(kind(&read(Dialect::Plain, "The page now says:\nQuota exceeded.", "", Some(0))), None);
    assert_eq!(kind(&read(Dialect::Plain, "Done.", "Quota exceeded.", Some(0))), None);
}
