//! Turns an agent's progress reports into records.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{
    self as acp, ContentBlock, SessionUpdate, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus,
    ToolCallUpdate,
};

use super::Record;
use crate::format::launch::Usage;
use crate::format::state::name_of;
use crate::format::text;
use crate::runner::event::Event;

/// In bytes. The log is for people, and the agent has the whole output itself.
const LONGEST_OUTPUT: usize = 4000;

#[derive(Default)]
pub struct Updates {
    /// The tool calls under way, and whether each has been shown.
    calls: HashMap<ToolCallId, (ToolCall, bool)>,
    usage: Usage,
    /// The latest fragment of a message, unless a tool call has come since.
    pub last_words: String,
}

impl Updates {
    pub fn absorb(&mut self, update: SessionUpdate) -> Vec<Record> {
        match update {
            SessionUpdate::AgentMessageChunk(acp::ContentChunk {
                content: ContentBlock::Text(words),
                ..
            }) => {
                self.last_words.clone_from(&words.text);
                vec![Record::Message { text: words.text }]
            }
            SessionUpdate::AgentThoughtChunk(_) => vec![Record::Thinking],
            // A call that is pending may not have its input yet, so it is shown with its first update.
            SessionUpdate::ToolCall(call) => {
                let (id, is_pending) = (call.tool_call_id.clone(), call.status == ToolCallStatus::Pending);
                self.calls.insert(id.clone(), (call, false));
                if is_pending {
                    Vec::new()
                } else {
                    self.update_call(ToolCallUpdate::new(id, Default::default()))
                }
            }
            SessionUpdate::ToolCallUpdate(update) => self.update_call(update),
            SessionUpdate::UsageUpdate(acp::UsageUpdate { cost: Some(cost), .. })
                if cost.currency == "USD" =>
            {
                self.usage.cost_usd = Some(cost.amount);
                vec![Record::Usage(self.usage)]
            }
            _ => Vec::new(),
        }
    }

    pub fn update_call(
        &mut self,
        ToolCallUpdate { tool_call_id: id, fields, .. }: ToolCallUpdate,
    ) -> Vec<Record> {
        self.last_words.clear();
        let (mut call, was_shown) =
            self.calls.remove(&id).unwrap_or_else(|| (ToolCall::new(id.clone(), ""), false));
        call.update(fields);
        let mut records = Vec::from_iter((!was_shown).then(|| opening(&call)));
        match call.status {
            ToolCallStatus::Completed | ToolCallStatus::Failed => records.push(output(&call)),
            _ => drop(self.calls.insert(id, (call, true))),
        }
        records
    }

    pub fn count_tokens(&mut self, tokens: &acp::Usage) -> Record {
        // Agents differ on whether cached tokens are part of the input. The total has them once.
        let output = tokens.output_tokens.saturating_add(tokens.thought_tokens.unwrap_or(0));
        self.usage.input_tokens = Some(tokens.total_tokens.saturating_sub(output).max(tokens.input_tokens));
        (self.usage.output_tokens, self.usage.cached_tokens) = (Some(output), tokens.cached_read_tokens);
        Record::Usage(self.usage)
    }
}

fn opening(call: &ToolCall) -> Record {
    let input = call.raw_input.as_ref().map(Event::subject).filter(|subject| !subject.is_empty());
    Record::Tool {
        kind: name_of(&call.kind),
        subject: text::shorten(input.unwrap_or(&call.title), LONGEST_OUTPUT),
    }
}

fn output(call: &ToolCall) -> Record {
    let parts = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(acp::Content { content: ContentBlock::Text(words), .. }) => {
            Some(words.text.clone())
        }
        ToolCallContent::Diff(diff) => Some(format!("wrote {}", diff.path.display())),
        _ => None,
    });
    let text = text::ends(&parts.collect::<Vec<_>>().join("\n"), LONGEST_OUTPUT);
    Record::Output { text, failed: call.status == ToolCallStatus::Failed }
}
