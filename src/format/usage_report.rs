//! What a user's own commands say about spending.

use jiff::Timestamp;
use serde_json::Value;

use super::launch::{Usage, Utilisation};
use super::text;

/// The desk file in which a plain command can report its usage.
pub const FILE: &str = "usage.json";

/// A figure that is missing or negative is unknown.
pub fn usage(written: &str) -> Option<Usage> {
    let value: Value = serde_json::from_str(text::trim(written)).ok()?;
    let figure = |key: &str| value.get(key)?.as_f64().filter(|figure| *figure >= 0.0);
    let tokens = |key| figure(key).map(|figure| figure as u64);
    Some(Usage {
        cost_usd: figure("cost_usd"),
        input_tokens: tokens("input_tokens"),
        cached_tokens: tokens("cached_tokens"),
        output_tokens: tokens("output_tokens"),
    })
}

/// The output of `usage_check.command`: a percentage, or `{"percent": 80, "resets_at": ...}` with a time in RFC 3339 or epoch seconds.
pub fn utilisation(output: &str) -> Option<Utilisation> {
    let parse = |words: &str| serde_json::from_str::<Value>(text::trim(words).trim_end_matches('%')).ok();
    let value = parse(output).or_else(|| parse(output.trim_end().lines().last()?))?;
    let percent = ["percent", "utilization", "utilisation"]
        .iter()
        .find_map(|key| value.get(key))
        .unwrap_or(&value)
        .as_f64()?;
    let resets_at = value.get("resets_at").and_then(|at| {
        at.as_str().map_or_else(|| Timestamp::from_second(at.as_i64()?).ok(), |at| at.parse().ok())
    });
    Some(Utilisation { percent, resets_at })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usage_check_may_answer_with_a_number_or_an_object() {
        let at = Timestamp::from_second(1_800_000_000).ok();
        for (output, percent, resets_at) in [
            ("96%\n", 96.0, None),
            ("asking\n12.5\n", 12.5, None),
            (r#"{"percent": 80, "resets_at": 1800000000}"#, 80.0, at),
            ("{\n\"percent\": 80,\n\"resets_at\": \"2027-01-15T08:00:00Z\"}", 80.0, at),
        ] {
            assert_eq!(utilisation(output), Some(Utilisation { percent, resets_at }), "{output}");
        }
        assert_eq!(utilisation("no idea"), None);
    }

    #[test]
    fn a_negative_cost_refunds_nothing() {
        let read = usage(r#"{"cost_usd": -5, "input_tokens": 7}"#);
        assert_eq!(read, Some(Usage { cost_usd: None, input_tokens: Some(7), ..Usage::default() }));
    }
}
