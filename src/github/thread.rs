//! A list of comments, and ours in it. The daemon posts as a person, so each of its comments begins with a hidden tag.

use anyhow::Result;
use serde_json::json;

use super::Client;
use super::api::Comment;

pub const STATUS: &str = "status";
const TAG: &str = "<!-- superloop:";

pub struct Thread {
    pub comments: Vec<Comment>,
}

impl Thread {
    pub fn read(path: &str, client: &mut Client<'_>) -> Result<Self> {
        Ok(Self { comments: client.list(path, None)? })
    }

    /// Our comment of this name. Anybody can write the tag, so the author has to match too.
    pub fn own(&self, name: &str, client: &mut Client<'_>) -> Result<Option<u64>> {
        let tag = tagged(name, "");
        for comment in self.comments.iter().filter(|comment| comment.text().starts_with(tag.trim_end())) {
            let is_ours = match client.login()? {
                Some(login) => login == comment.author(),
                None => comment.user.as_ref().is_some_and(|user| user.kind == "Bot"),
            };
            if is_ours {
                return Ok(Some(comment.id));
            }
        }
        Ok(None)
    }

    /// Posts to `path`, unless the comment is there: a crash or an error may have hidden that it was posted.
    pub fn post_once(&self, path: &str, name: &str, words: &str, client: &mut Client<'_>) -> Result<u64> {
        match self.own(name, client)? {
            Some(id) => Ok(id),
            None => Ok(client.send::<Comment>("POST", path, &json!({ "body": tagged(name, words) }))?.id),
        }
    }
}

pub fn tagged(name: &str, words: &str) -> String {
    format!("{TAG}{name} -->\n{words}")
}

/// Whether any daemon posted it.
pub fn is_tagged(comment: &Comment) -> bool {
    comment.text().starts_with(TAG)
}

/// The kinds of comment. Each has its own series of ids.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Comment,
    Review,
    Line,
}

impl Kind {
    /// The comment's key among those that are handled.
    pub fn key(self, id: u64) -> String {
        format!("{self}-{id}")
    }
}
