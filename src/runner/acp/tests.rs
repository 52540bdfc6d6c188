use serde_json::{Value, json};

use super::{Output, Record, Session, Terms};
use crate::format::launch::FailureKind;

/// What the client sends and prints on hearing `message`.
fn hear(session: &mut Session, message: Value) -> (Vec<Value>, Vec<Record>) {
    session.hear(&format!("{message}\n"));
    let (mut sent, mut printed) = (Vec::new(), Vec::new());
    for output in session.take_output() {
        match output {
            Output::Send(message) => sent.push(message),
            Output::Print(record) => printed.push(record),
        }
    }
    (sent, printed)
}

/// A session whose request 2 is `session/new`.
fn initialized(model: Option<&str>) -> Session {
    let (model, effort) = (model.map(str::to_owned), model.map(|_| "high".to_owned()));
    let mut session = Session::new(Terms { prompt: "Work.".into(), folder: "/work".into(), model, effort });
    hear(&mut session, json!({ "id": 1, "result": { "protocolVersion": 1 } }));
    session
}

/// A session whose request 3 is the prompt.
fn prompted() -> Session {
    let mut session = initialized(None);
    hear(&mut session, json!({ "id": 2, "result": { "sessionId": "s" } }));
    session
}

#[test]
fn the_model_and_the_effort_are_set_where_the_agent_offers_that() {
    let option = |id, category| json!({ "id": id, "name": id, "category": category, "type": "select", "currentValue": "a", "options": [] });
    let options = json!([option("m", "model"), option("e", "thought_level")]);
    let mut session = initialized(Some("large"));
    let (sent, _) =
        hear(&mut session, json!({ "id": 2, "result": { "sessionId": "s", "configOptions": options } }));
    assert_eq!(sent[0]["params"], json!({ "sessionId": "s", "configId": "m", "value": "large" }));
    let (sent, _) = hear(&mut session, json!({ "id": 3, "result": { "configOptions": options } }));
    assert_eq!(sent[0]["params"]["value"], "high");
    let (sent, printed) =
        hear(&mut session, json!({ "id": 4, "error": { "code": -32602, "message": "No" } }));
    assert!(sent[0]["method"] == "session/prompt" && matches!(printed[..], [Record::Notice { .. }]));

    let (sent, printed) =
        hear(&mut initialized(Some("large")), json!({ "id": 2, "result": { "sessionId": "s" } }));
    assert!(sent[0]["method"] == "session/prompt" && matches!(printed[..], [Record::Notice { .. }]));
}

#[test]
fn permission_is_given_once_and_not_after_a_cancel() {
    let option = |kind| json!({ "optionId": kind, "name": kind, "kind": kind });
    let params = json!({ "sessionId": "s", "toolCall": { "toolCallId": "1" }, "options": [option("allow_always"), option("allow_once")] });
    let request = json!({ "id": "p", "method": "session/request_permission", "params": params });
    let mut session = prompted();
    assert_eq!(hear(&mut session, request.clone()).0[0]["result"]["outcome"]["optionId"], "allow_once");
    session.cancel();
    let (sent, _) = hear(&mut session, request);
    assert_eq!(
        (&sent[0]["method"], &sent[1]["result"]["outcome"]["outcome"]),
        (&json!("session/cancel"), &json!("cancelled"))
    );
    assert_eq!(hear(&mut session, json!({ "id": 3, "result": { "stopReason": "cancelled" } })).1, []);
    assert!(session.is_over());
}

#[test]
fn each_way_to_end_has_its_kind() {
    for (answer, wanted) in [
        (json!({ "id": 3, "result": { "stopReason": "refusal" } }), Some(FailureKind::Refusal)),
        (json!({ "id": 3, "result": { "stopReason": "max_tokens" } }), Some(FailureKind::TokenLimit)),
        (json!({ "id": 3, "error": { "code": -32000, "message": "Sign on" } }), Some(FailureKind::Login)),
        (json!({ "id": 3, "error": { "code": -32000, "message": "Usage limit reached" } }), None),
        (json!({ "id": 3, "result": { "stopReason": 7 } }), Some(FailureKind::Unknown)),
    ] {
        let (_, printed) = hear(&mut prompted(), answer);
        assert!(matches!(printed[..], [Record::Failed { kind, .. }] if kind == wanted), "{printed:?}");
    }
}

#[test]
fn extensions_and_unknown_notifications_do_not_end_the_turn() {
    let mut session = prompted();
    assert_eq!(hear(&mut session, json!({ "id": 0, "method": "_vendor/ask" })).0[0]["error"]["code"], -32601);
    hear(
        &mut session,
        json!({ "method": "session/update", "params": { "sessionId": "s", "update": { "sessionUpdate": "new" } } }),
    );
    assert_eq!(
        hear(&mut session, json!({ "id": 3, "result": { "stopReason": "end_turn" } })).1,
        [Record::Done]
    );
}
