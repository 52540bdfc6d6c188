//! The client's side of one turn, with no I/O: lines from the agent in, lines for it and records out.

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT, ErrorCode, PermissionOptionKind,
    RequestPermissionOutcome, SessionConfigOptionCategory as Category, SessionId, StopReason,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Record;
use super::updates::Updates;
use crate::format::launch::FailureKind;
use crate::format::text;
use crate::runner::failure::CliError;

/// The method that agents took a model by, before the protocol had configuration options.
const SET_MODEL: &str = "session/set_model";

pub struct Terms {
    pub prompt: String,
    pub folder: PathBuf,
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Output {
    Send(Value),
    Print(Record),
}

/// The request whose answer is awaited.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Initialize,
    NewSession,
    SetModel,
    SetEffort,
    Prompt,
    Over,
}

pub struct Session {
    terms: Terms,
    step: Step,
    request: u64,
    id: Option<SessionId>,
    options: Vec<acp::SessionConfigOption>,
    /// Copilot gives its errors as messages, and then ends the turn as if it had succeeded.
    says_its_errors: bool,
    is_cancelled: bool,
    updates: Updates,
    output: Vec<Output>,
}

impl Session {
    pub fn new(terms: Terms) -> Self {
        let mut session = Self {
            terms,
            step: Step::Initialize,
            request: 0,
            id: None,
            options: Vec::new(),
            says_its_errors: false,
            is_cancelled: false,
            updates: Updates::default(),
            output: Vec::new(),
        };
        // No capability is offered: agents have their own tools for files and terminals.
        let client = acp::Implementation::new("superloop", env!("CARGO_PKG_VERSION"));
        session.ask(
            Step::Initialize,
            AGENT.initialize,
            acp::InitializeRequest::new(ProtocolVersion::V1).client_info(client),
        );
        session
    }

    /// What is to be done since the last call.
    pub fn take_output(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.output)
    }

    pub fn is_over(&self) -> bool {
        self.step == Step::Over
    }

    /// A line of the agent's standard output. Without its line end, it was cut off.
    pub fn hear(&mut self, line: &str) {
        if self.is_over() || text::trim(line).is_empty() {
            return;
        }
        let message: Value = serde_json::from_str(text::trim(line)).unwrap_or_default();
        let heard = match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => self.serve(method, id, &message["params"]),
            (Some(method), None) => {
                // A newer agent may send what this client does not know, and that needs no answer.
                let update = parse::<acp::SessionNotification>(&message["params"]).ok();
                let update = update.filter(|_| method == CLIENT.session_update);
                let records = update.map(|it| self.updates.absorb(it.update)).unwrap_or_default();
                records.into_iter().for_each(|record| self.print(record));
                Ok(())
            }
            (None, Some(id)) if *id == self.request || id.is_null() => self.advance(&message),
            _ if !line.ends_with('\n') => Err("ended in the middle of a message".into()),
            _ => Err(format!(
                "printed a line that is no part of the protocol: {}",
                text::brief(line.trim(), 200)
            )),
        };
        if let Err(fault) = heard {
            self.fail(Record::failed(format!("the agent {fault}"), FailureKind::Unknown));
        }
    }

    /// A line of the agent's standard error, which is the only place where opencode names a usage limit.
    pub fn overhear(&mut self, line: &str) {
        let is_main_model = line.contains("message=\"stream error\"") && line.contains(" small=false ");
        if let Some((_, error)) = line.split_once("error.error=").filter(|_| is_main_model && !self.is_over())
        {
            let error = error.trim().trim_matches('"');
            if CliError::new(error).kind() == FailureKind::UsageLimit {
                self.fail(Record::Failed { text: error.to_owned(), status: None, kind: None });
            }
        }
    }

    /// The agent has exited, or closed its output. `errors` is the end of its standard error.
    pub fn lose_agent(&mut self, errors: &str) {
        if !self.is_over() && !self.is_cancelled {
            let said = text::brief(text::trim(text::tail(errors, 300)), 300);
            let text = format!("the agent exited before its turn was over. {said}").trim_end().to_owned();
            self.print(Record::Failed { text, status: None, kind: None });
        }
        self.step = Step::Over;
    }

    /// The turn gets no result, so that the keeper's reason for ending it stands.
    pub fn cancel(&mut self) {
        match self.id.clone().filter(|_| self.step == Step::Prompt) {
            Some(id) if !self.is_cancelled => self
                .send(json!({ "method": AGENT.session_cancel, "params": acp::CancelNotification::new(id) })),
            Some(_) => {}
            None => self.step = Step::Over,
        }
        self.is_cancelled = true;
    }

    fn advance(&mut self, answer: &Value) -> Result<(), String> {
        let result = &answer["result"];
        match (self.step, answer.get("error").filter(|error| !error.is_null())) {
            (Step::SetEffort, Some(_)) => {
                self.notice("the agent does not take this `thinking`, so its own settings decide");
                self.prompt();
            }
            (_, Some(error)) => self.end(failure(
                &parse(error)?,
                self.terms.model.as_ref().filter(|_| self.step == Step::SetModel),
            )),
            (Step::Initialize, _) => {
                let answer: acp::InitializeResponse = parse(result)?;
                if answer.protocol_version != ProtocolVersion::V1 {
                    return Err(format!("speaks version {} of the protocol, not 1", answer.protocol_version));
                }
                self.says_its_errors =
                    answer.agent_info.is_some_and(|it| it.name.to_lowercase().contains(super::COPILOT));
                self.ask(
                    Step::NewSession,
                    AGENT.session_new,
                    acp::NewSessionRequest::new(&self.terms.folder),
                );
            }
            (Step::NewSession, _) => {
                let answer: acp::NewSessionResponse = parse(result)?;
                (self.id, self.options) =
                    (Some(answer.session_id), answer.config_options.unwrap_or_default());
                self.set_model(result["models"].is_object());
            }
            (Step::SetModel, _) => {
                // Another model may have other efforts.
                if let Ok(answer) = parse::<acp::SetSessionConfigOptionResponse>(result) {
                    self.options = answer.config_options;
                }
                self.set_effort();
            }
            (Step::SetEffort, _) => self.prompt(),
            (Step::Prompt, _) => self.conclude(&parse(result)?),
            (Step::Over, _) => {}
        }
        Ok(())
    }

    fn set_model(&mut self, has_models: bool) {
        let Some(model) = self.terms.model.clone() else { return self.set_effort() };
        if self.set_option(Step::SetModel, &Category::Model, &model) {
            return;
        }
        if has_models {
            return self.ask(Step::SetModel, SET_MODEL, json!({ "sessionId": self.id, "modelId": model }));
        }
        self.notice(&format!("the agent offers no choice of model, so `{model}` is not used"));
        self.set_effort();
    }

    fn set_effort(&mut self) {
        let effort = self.terms.effort.clone();
        if !effort.is_some_and(|effort| self.set_option(Step::SetEffort, &Category::ThoughtLevel, &effort)) {
            self.prompt();
        }
    }

    /// Returns whether the agent has such an option.
    fn set_option(&mut self, step: Step, category: &Category, value: &str) -> bool {
        let option = self.options.iter().find(|option| option.category.as_ref() == Some(category));
        let (Some(option), Some(id)) = (option, self.id.clone()) else { return false };
        let value = acp::SessionConfigValueId::new(value);
        self.ask(
            step,
            AGENT.session_set_config_option,
            acp::SetSessionConfigOptionRequest::new(id, option.id.clone(), value),
        );
        true
    }

    fn prompt(&mut self) {
        let Some(id) = self.id.clone() else { return };
        let prompt = std::mem::take(&mut self.terms.prompt);
        self.ask(Step::Prompt, AGENT.session_prompt, acp::PromptRequest::new(id, vec![prompt.into()]));
    }

    fn conclude(&mut self, answer: &acp::PromptResponse) {
        if let Some(tokens) = &answer.usage {
            let usage = self.updates.count_tokens(tokens);
            self.print(usage);
        }
        let error = self.updates.last_words.strip_prefix("Error: ").filter(|_| self.says_its_errors);
        self.end(match (answer.stop_reason, error) {
            (StopReason::EndTurn, Some(error)) => {
                Record::Failed { text: error.to_owned(), status: None, kind: None }
            }
            (StopReason::EndTurn, None) => Record::Done,
            (StopReason::Refusal, _) => Record::failed("the model refused to go on", FailureKind::Refusal),
            (StopReason::MaxTokens, _) => {
                Record::failed("the model reached its token limit", FailureKind::TokenLimit)
            }
            (StopReason::MaxTurnRequests, _) => Record::failed(
                "the agent reached its limit of requests for one turn",
                FailureKind::TokenLimit,
            ),
            _ => Record::failed("the agent cancelled its own turn", FailureKind::Unknown),
        });
    }

    /// Answers a request of the agent's.
    fn serve(&mut self, method: &str, id: &Value, params: &Value) -> Result<(), String> {
        if method != CLIENT.session_request_permission {
            self.send(json!({ "id": id, "error": acp::Error::method_not_found() }));
            // The protocol lets an agent try its own extensions, whose names begin so.
            let is_extension = method.starts_with('_');
            return if is_extension {
                Ok(())
            } else {
                Err(format!("asked for the unknown method `{}`", text::brief(method, 80)))
            };
        }
        let request: acp::RequestPermissionRequest = parse(params)?;
        self.updates.update_call(request.tool_call).into_iter().for_each(|record| self.print(record));
        // "Always" comes second, since an agent may save that to the user's own settings.
        let kinds = [
            PermissionOptionKind::AllowOnce,
            PermissionOptionKind::AllowAlways,
            PermissionOptionKind::RejectOnce,
        ];
        let chosen = kinds.iter().find_map(|kind| request.options.iter().find(|option| option.kind == *kind));
        let outcome = match chosen.filter(|_| !self.is_cancelled) {
            Some(option) => RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )),
            None => RequestPermissionOutcome::Cancelled,
        };
        self.send(json!({ "id": id, "result": acp::RequestPermissionResponse::new(outcome) }));
        Ok(())
    }

    fn ask(&mut self, step: Step, method: &str, params: impl Serialize) {
        (self.step, self.request) = (step, self.request + 1);
        self.send(json!({ "id": self.request, "method": method, "params": params }));
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.output.push(Output::Send(message));
    }

    fn print(&mut self, record: Record) {
        self.output.push(Output::Print(record));
    }

    fn notice(&mut self, words: &str) {
        self.print(Record::Notice { text: words.to_owned() });
    }

    /// Ends a turn that the agent has not ended.
    fn fail(&mut self, record: Record) {
        let was_cancelled = self.is_cancelled;
        self.cancel();
        self.is_cancelled = was_cancelled;
        self.end(record);
    }

    fn end(&mut self, record: Record) {
        self.step = Step::Over;
        if !self.is_cancelled {
            self.print(record);
        }
    }
}

/// The protocol has a code for a failed login, and none for a limit. Some agents pass on the HTTP status.
fn failure(error: &acp::Error, refused_model: Option<&String>) -> Record {
    let data =
        error.data.iter().flat_map(|data| [data, &data["details"], &data["message"]]).find_map(Value::as_str);
    let model = refused_model.map(|model| format!("the model `{model}` cannot be set"));
    let text = model
        .as_deref()
        .into_iter()
        .chain([error.message.as_str()])
        .chain(data)
        .collect::<Vec<_>>()
        .join(": ");
    let status = u64::try_from(i32::from(error.code)).ok().filter(|code| (400..600).contains(code));
    Record::Failed {
        text,
        status,
        kind: (error.code == ErrorCode::AuthRequired && is_about_login(error)).then_some(FailureKind::Login),
    }
}

/// The code for a login is also JSON-RPC's first for any error of a server, so a message of another kind outranks it.
fn is_about_login(error: &acp::Error) -> bool {
    matches!(CliError::new(&error.message).kind(), FailureKind::Login | FailureKind::Unknown)
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| {
        format!("sent a message of the wrong shape: {}", text::brief(&error.to_string(), 200))
    })
}
