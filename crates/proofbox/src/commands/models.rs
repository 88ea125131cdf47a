//! The flags that choose models, and their budgets.

use std::time::Duration;

use proofbox_report::units::parse_duration;
use proofbox_review::{Budget, Model, ModelReviewer, ReviewModels};
use proofbox_sandbox::Operator;

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelFlags {
    /// openai:NAME, anthropic:NAME, or none [default: that of proofbox's config.toml]
    #[arg(long, value_name = "PROVIDER:NAME")]
    pub model: Option<String>,
    /// How often a model may answer in one conversation
    #[arg(long, value_name = "NUMBER", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// How many tokens the models may read and write in all
    #[arg(long, value_name = "NUMBER", default_value_t = 2_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    tokens: u64,
    /// How long they may work in all
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    time: Duration,
}

#[derive(clap::Args)]
pub struct ReviewFlags {
    #[command(flatten)]
    models: ModelFlags,
    /// Another model for the investigators
    #[arg(long, value_name = "PROVIDER:NAME")]
    investigator: Option<String>,
    /// How many suspicions are investigated, all at once
    #[arg(long, value_name = "NUMBER", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=20))]
    suspicions: u8,
    /// How long to try mutations of the changed lines; 0 for none
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = time_or_zero)]
    mutate: Duration,
}

fn time_or_zero(text: &str) -> Result<Duration, String> {
    if ["0", "0s"].contains(&text) { Ok(Duration::ZERO) } else { parse_duration(text) }
}

impl ModelFlags {
    pub fn budget(&self) -> Budget {
        Budget { steps: self.steps, tokens: self.tokens, time: self.time }
    }

    /// A flag comes before the operator's setting for the role.
    pub fn model_for(&self, role: Option<&String>, operator: &Operator) -> Result<Option<Model>, Failure> {
        let named = self.model.as_ref().or(role).or(operator.models.default.as_ref());
        Ok(named.filter(|name| *name != "none").map(|name| Model::named(name, operator)).transpose()?)
    }
}

impl ReviewFlags {
    pub fn names_model(&self) -> bool {
        self.models.model.is_some() || self.investigator.is_some()
    }

    pub fn reviewer(
        &self,
        operator: &Operator,
        mode: Option<proofbox_report::SandboxMode>,
    ) -> Result<ModelReviewer, Failure> {
        let lead = self.models.model_for(operator.models.lead.as_ref(), operator)?;
        let investigator = match &self.investigator {
            Some(_) if lead.is_none() => {
                return Err(Failure::input("investigators need a lead; name one with --model"));
            }
            Some(name) => Some(Model::named(name, operator)?),
            None => lead
                .as_ref()
                .map(|_| self.models.model_for(operator.models.investigator.as_ref(), operator))
                .transpose()?
                .flatten(),
        };
        if lead.is_some() && mode.unwrap_or(operator.mode) == proofbox_report::SandboxMode::Local {
            return Err(Failure::input(
                "local mode would give a model a shell on this machine; use another mode, or --model none",
            ));
        }
        let (budget, max_suspicions) = (self.models.budget(), self.suspicions.into());
        let panel = lead.map(|lead| ReviewModels {
            investigator: investigator.unwrap_or_else(|| lead.clone()),
            lead,
            budget,
            max_suspicions,
        });
        Ok(ModelReviewer { panel, time_for_mutations: self.mutate })
    }
}
