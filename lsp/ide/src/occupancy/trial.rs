//! A change to try without editing the file.

use std::fmt;
use std::str::FromStr;

use lowerlens_ir::preview::Engine;
use lowerlens_llvm::{Agprs, Cost, Failure, FailureKind, Limiter, Options};
use lowerlens_syntax::{Space, Symbol};

use crate::Subject;

pub(super) const GROUP_SIZE: &str = "amdgpu-flat-work-group-size";
pub(super) const WAVES: &str = "amdgpu-waves-per-eu";

/// Written as words: `gfx950`, `dynamic-lds=32768`, `amdgpu-waves-per-eu=2`, `noinline`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trial {
    pub cpu: Option<String>,
    pub dynamic_lds_bytes: Option<u32>,
    pub attrs: Vec<(String, String)>,
}

impl FromStr for Trial {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut trial = Self::default();
        for word in text.replace('"', "").replace(", ", ",").split_whitespace() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("", _) | ("cpu", "") => return Err(format!("`{word}` is not KEY=VALUE")),
                ("cpu" | "target-cpu", cpu) => trial.cpu = Some(cpu.into()),
                (cpu, "") if cpu.starts_with("gfx") => trial.cpu = Some(cpu.into()),
                ("dynamic-lds", bytes) => {
                    let problem = |_| format!("`{word}` needs a number of bytes, such as 32768");
                    trial.dynamic_lds_bytes = Some(bytes.parse().map_err(problem)?);
                }
                (GROUP_SIZE, sizes) if !sizes.contains(',') => {
                    return Err(format!("`{word}` needs the least and the most, such as 1,256"));
                }
                (key, value) => {
                    trial.attrs.retain(|(earlier, _)| earlier != key);
                    trial.attrs.push((key.into(), value.into()));
                }
            }
        }
        if trial == Self::default() {
            return Err("name an attribute as KEY=VALUE, a GPU, or dynamic-lds=BYTES".into());
        }
        Ok(trial)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attrs = self.attrs.iter().map(|(key, value)| match value.as_str() {
            "" => key.clone(),
            _ => format!("{key}={value}"),
        });
        let cpu = self.cpu.iter().map(|cpu| format!("cpu={cpu}"));
        let lds = self.dynamic_lds_bytes.map(|bytes| format!("dynamic-lds={bytes}"));
        f.write_str(&attrs.chain(cpu).chain(lds).collect::<Vec<_>>().join(" "))
    }
}

impl Trial {
    pub fn of_attrs(attrs: Vec<(String, String)>) -> Self {
        Self { attrs, ..Self::default() }
    }

    pub(super) fn options(&self, function: Subject<'_>, now: &Options) -> Result<Options, Failure> {
        let name = function.function.and_then(|(_, entity)| entity.symbol.as_ref());
        let define = name.map(|it| Symbol::new(Space::Global, it.name.clone()));
        if !self.attrs.is_empty() && define.and_then(|it| function.module.definition(&it)).is_none()
        {
            let message = "an attribute goes on a `define`, and this machine function has none";
            return Err(Failure::new(FailureKind::Inapplicable, message));
        }
        Ok(Options {
            cpu: self.cpu.clone().or_else(|| now.cpu.clone()),
            dynamic_lds_bytes: self.dynamic_lds_bytes.or(now.dynamic_lds_bytes),
            attrs: [&now.attrs[..], &self.attrs].concat(),
            ..now.clone()
        })
    }

    /// What loosens the budget of a kernel that spills, or else asks for its next wave.
    pub(super) fn suggested(cost: &Cost, engine: &Engine) -> Vec<Self> {
        let Some(limit) = cost.limit else { return Vec::new() };
        let mut attrs = Vec::new();
        if cost.spill_code.total() > 0 {
            if cost.agprs > 0 && limit.agprs == Agprs::Shared {
                attrs.push(without_agprs(engine));
            }
            let halves = [2, 4].map(|part| limit.work_group_size / part);
            let sizes = halves.into_iter().filter(|&size| size >= 256);
            match limit.budget_cause {
                Limiter::WorkGroupSize => {
                    attrs.extend(sizes.map(|it| (GROUP_SIZE, format!("1,{it}"))))
                }
                Limiter::Attribute => attrs.push((WAVES, "1".into())),
                Limiter::RegisterAttribute => attrs.push(("amdgpu-num-vgpr", "256".into())),
                _ => {}
            }
        } else if matches!(limit.limiter, Limiter::Vgprs | Limiter::Sgprs)
            // Fewer registers in this function gain nothing while something else is as tight.
            && limit.tie.is_none() && cost.vgprs_of.is_none()
        {
            attrs.push((WAVES, (limit.waves + 1).to_string()));
        }
        attrs.into_iter().map(|(key, value)| Self::of_attrs(vec![(key.into(), value)])).collect()
    }
}

/// LLVM 21 renamed the attribute.
fn without_agprs(engine: &Engine) -> (&'static str, String) {
    let major = match engine {
        Engine::Llvm { version, .. } => {
            version.split('.').next().and_then(|it| it.parse::<u32>().ok())
        }
        Engine::Builtin => None,
    };
    match major {
        Some(..21) => ("amdgpu-no-agpr", String::new()),
        _ => ("amdgpu-agpr-alloc", "0".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_is_read_as_people_write_it() {
        let read = |text: &str| text.parse::<Trial>().map(|it| it.to_string());
        assert_eq!(
            read("gfx950 \"a\"=\"1,2\" dynamic-lds=64 noinline a=3").unwrap(),
            "noinline a=3 cpu=gfx950 dynamic-lds=64"
        );
        assert_eq!(read("a=1, 2").unwrap(), "a=1,2");
        for bad in ["", " ", "=1", "cpu=", "dynamic-lds=32K", "amdgpu-flat-work-group-size=256"] {
            assert!(read(bad).is_err(), "{bad}");
        }
    }
}
