//! Coding agents that proofbox can be set up for: their settings files, and their stop hooks' reply formats.

mod settings;

use std::path::Path;

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    Claude,
    Codex,
    Cursor,
}

/// The reply of a stop hook.
pub enum HookReply {
    Nothing,
    /// The agent must go on, and is told this.
    ToAgent(String),
    /// The agent may stop, and the person is told this.
    ToPerson(String),
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Cursor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
        }
    }

    /// Whether the repository or the user has settings for this agent.
    pub fn is_in_use(self, root: &Path) -> bool {
        [Some(root.to_owned()), std::env::home_dir()]
            .iter()
            .flatten()
            .any(|folder| folder.join(format!(".{}", self.name())).is_dir())
    }

    /// What the user must still do.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::Claude => "start Claude Code anew, and allow the project's MCP server when it asks",
            Self::Codex => "start Codex anew, and trust the project and its hook when it asks",
            Self::Cursor => "switch the server on in Cursor's MCP settings",
        }
    }

    pub fn reply(self, word: HookReply) -> Value {
        match (self, word) {
            (_, HookReply::Nothing) | (Self::Cursor, HookReply::ToPerson(_)) => json!({}),
            (Self::Cursor, HookReply::ToAgent(text)) => json!({"followup_message": text}),
            (_, HookReply::ToAgent(text)) => json!({"decision": "block", "reason": text}),
            (_, HookReply::ToPerson(text)) => json!({"systemMessage": text}),
        }
    }
}
