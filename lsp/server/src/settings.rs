//! The choices that the command line and the editors share.

use std::path::PathBuf;

use lowerlens_ide::stages::{Config, EngineChoice};
use lowerlens_llvm::Options;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// LLVM's result where it has one, with the built-in reasons; otherwise the built-in result
    #[default]
    Auto,
    /// Needs no LLVM
    Builtin,
    Llvm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, clap::Args)]
#[serde(default)]
pub struct Settings {
    #[arg(long, global = true, value_enum, default_value_t)]
    pub engine: Engine,
    /// The folder that holds opt and llc
    #[arg(long, global = true, value_name = "BIN_DIR")]
    pub llvm: Option<PathBuf>,
    /// Whether the editor's commands may start the programs that a test names.
    #[arg(skip)]
    pub trusted: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub target: TargetChoice,
}

/// With nothing set, the file decides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, clap::Args)]
#[serde(default)]
pub struct TargetChoice {
    /// Compile for this triple, whatever the file and its RUN lines say
    #[arg(long, global = true)]
    pub triple: Option<String>,
    /// Compile for this processor, such as gfx942, whatever the file and its RUN lines say
    #[arg(long, global = true)]
    pub cpu: Option<String>,
    /// Take the target and flags from this RUN line, counted from 1
    #[arg(long, global = true, value_name = "N")]
    pub run: Option<usize>,
}

impl Settings {
    /// These settings under the editor's `lowerlens` section. A later layer overrides the keys
    /// that it has, and one that is empty or null there leaves the key as it is here.
    pub fn overridden<'a>(
        &self,
        layers: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Self, serde_json::Error> {
        let mut section = serde_json::Map::new();
        for layer in layers {
            section.extend(
                layer.get("lowerlens").unwrap_or(layer).as_object().cloned().unwrap_or_default(),
            );
        }
        let mut merged = serde_json::to_value(self)?;
        for (key, value) in
            section.into_iter().filter(|(_, value)| !value.is_null() && *value != "")
        {
            merged[key] = value;
        }
        serde_json::from_value(merged)
    }

    pub fn config(&self, target: &TargetChoice) -> Config {
        let engine = match self.engine {
            Engine::Auto => EngineChoice::Auto,
            Engine::Builtin => EngineChoice::Builtin,
            Engine::Llvm => EngineChoice::Llvm,
        };
        let TargetChoice { triple, cpu, run } = target.clone();
        Config { engine, options: Options { triple, cpu, run, ..Options::default() } }
    }
}
