//! The features that LLVM's suite would find in a toolchain, and lit's conditions on them.

use regex_lite::Regex;

use super::Remark;
use super::script::{Directive, Keyword};
use crate::Build;

const DEEPEST: usize = 32;

/// How the names that `llc --version` lists start, where the back end has another name.
const BACK_ENDS: &[(&str, &str)] = &[
    ("aarch64", "aarch64"),
    ("arm64", "aarch64"),
    ("amdgcn", "amdgpu"),
    ("r600", "amdgpu"),
    ("arm", "arm"),
    ("thumb", "arm"),
    ("bpf", "bpf"),
    ("dxil", "directx"),
    ("loongarch", "loongarch"),
    ("mips", "mips"),
    ("nvptx", "nvptx"),
    ("ppc", "powerpc"),
    ("riscv", "riscv"),
    ("sparc", "sparc"),
    ("spirv", "spirv"),
    ("wasm", "webassembly"),
    ("x86", "x86"),
];

pub(super) struct Features(Vec<String>);

impl Features {
    pub fn of(build: &Build) -> Self {
        let system = std::env::consts::OS.replace("macos", "darwin");
        let order = if cfg!(target_endian = "big") { "big" } else { "little" };
        let mut all = vec![format!("system-{system}"), format!("host-byteorder-{order}-endian")];
        for target in &build.targets {
            let known = BACK_ENDS.iter().find(|(start, _)| target.starts_with(start));
            all.push(format!("{}-registered-target", known.map_or(&**target, |it| it.1)));
        }
        let mut add = |holds: bool, name: &str| all.extend(holds.then(|| name.to_owned()));
        add(build.has_assertions, "asserts");
        add(cfg!(target_pointer_width = "64"), "llvm-64-bits");
        if let Some(triple) = &build.default_triple {
            let arch = triple.split('-').next().unwrap_or_default();
            let is_big = matches!(arch, "s390x" | "powerpc" | "powerpc64" | "mips" | "mips64")
                || arch.starts_with("sparc")
                || arch.ends_with("eb")
                || arch.ends_with("_be");
            add(true, "default_triple");
            add(true, &format!("target={triple}"));
            add(true, &format!("target-{}", arch.replace("arm64", "aarch64")));
            add(is_big, "target-byteorder-big-endian");
            add(!is_big, "target-byteorder-little-endian");
            add(arch.replace("arm64", "aarch64") == std::env::consts::ARCH, "native");
            add(arch == "x86_64" && triple.contains("linux"), "x86_64-linux");
            add(arch == "x86_64" && triple.contains("apple"), "x86_64-apple");
            add(!arch.starts_with("nvptx") && arch != "xcore", "object-emission");
        }
        Self(all)
    }

    /// The condition that keeps a test from running, or else one that expects it to fail.
    pub fn judge(&self, conditions: &[Directive]) -> Result<Option<(Keyword, Remark)>, Remark> {
        let mut found = Vec::new();
        for &Directive { keyword, line, ref text } in conditions {
            for condition in text.split(',').map(str::trim).filter(|it| !it.is_empty()) {
                let holds = keyword == Keyword::Xfail && condition == "*"
                    || self.hold(condition).map_err(|message| Remark { line, message })?;
                let message = match (keyword, holds) {
                    (Keyword::Requires, false) => {
                        format!("the test requires `{condition}`, which this toolchain lacks")
                    }
                    (Keyword::Unsupported, true) => {
                        format!("the test is unsupported with `{condition}`")
                    }
                    (Keyword::Xfail, true) => {
                        format!("the test passed, but `XFAIL: {condition}` expects it to fail")
                    }
                    _ => continue,
                };
                found.push((keyword, Remark { line, message }));
            }
        }
        Ok(found.into_iter().min_by_key(|(keyword, _)| *keyword == Keyword::Xfail))
    }

    /// Evaluates names, `{{patterns}}`, `!`, `&&`, `||` and parentheses.
    pub fn hold(&self, condition: &str) -> Result<bool, String> {
        let mut rest = condition;
        match self.either(&mut rest, 0) {
            Some(holds) if rest.trim().is_empty() => Ok(holds),
            _ if rest.trim().is_empty() => Err(format!("`{}` ends too early", condition.trim())),
            _ => Err(format!("cannot understand `{}` in this condition", rest.trim())),
        }
    }

    fn either(&self, rest: &mut &str, depth: usize) -> Option<bool> {
        let (mut any, mut all) = (false, self.operand(rest, depth)?);
        loop {
            if eat(rest, "&&") {
                all &= self.operand(rest, depth)?;
            } else if eat(rest, "||") {
                (any, all) = (any || all, self.operand(rest, depth)?);
            } else {
                return Some(any || all);
            }
        }
    }

    fn operand(&self, rest: &mut &str, depth: usize) -> Option<bool> {
        if depth > DEEPEST {
            return None;
        } else if eat(rest, "!") {
            return self.operand(rest, depth + 1).map(|holds| !holds);
        } else if eat(rest, "(") {
            return self.either(rest, depth + 1).filter(|_| eat(rest, ")"));
        }
        let (mut pattern, mut text) = (String::new(), *rest);
        loop {
            let after =
                text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c));
            pattern += &regex_lite::escape(&text[..text.len() - after.len()]);
            text = after;
            let Some(inner) = text.strip_prefix("{{") else { break };
            let (inner, after) = inner.split_once("}}")?;
            pattern += &format!("(?:{inner})");
            text = after;
        }
        let whole = Regex::new(&format!("^{pattern}$")).ok().filter(|_| !pattern.is_empty())?;
        *rest = text;
        Some(pattern == "true" || self.0.iter().any(|feature| whole.is_match(feature)))
    }
}

fn eat(rest: &mut &str, token: &str) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(token).map(|after| *rest = after).is_some()
}
