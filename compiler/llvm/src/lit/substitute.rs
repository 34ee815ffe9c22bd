//! lit's substitutions. Paths are filled in after a line is cut into words, so each stays one word.

use std::path::Path;

use super::features::Features;

/// `%if` may nest, and each level takes a call.
const DEEPEST: usize = 32;

/// Fills in `%(line)`, `%(line+N)` and `%(line-N)`.
pub(super) fn line_numbers(text: &str, line: u32) -> String {
    replace(text, |rest| {
        if rest.starts_with('%') {
            return Some((1, "%%".into()));
        }
        let after = rest.strip_prefix("(line")?;
        let distance = after.trim_start_matches(|c: char| c.is_ascii_digit() || "+- ".contains(c));
        let (distance, end) = after.split_at(after.len() - distance.len());
        let length = rest.len() - end.strip_prefix(')')?.len();
        let distance: i32 = match distance.replace(' ', "") {
            none if none.is_empty() => 0,
            signed => signed.parse().ok()?,
        };
        Some((length, (i64::from(line) + i64::from(distance)).to_string()))
    })
}

/// Calls `value` on what follows each `%`. It gives how much of that to replace, and with what.
fn replace(mut text: &str, value: impl Fn(&str) -> Option<(usize, String)>) -> String {
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once('%') {
        let (length, value) = value(rest).unwrap_or((0, "%".into()));
        result.extend([before, &value]);
        text = &rest[length..];
    }
    result + text
}

/// Chooses the branches of `%if FEATURES %{ … %} %else %{ … %}`.
pub(super) fn conditionals(text: &str, features: &Features) -> Result<String, String> {
    match branch(text, features, 0)? {
        (chosen, None) => Ok(chosen),
        _ => Err("`%}` closes no `%if`".into()),
    }
}

/// The text up to a `%}`, and what follows that if there is one.
fn branch<'a>(
    mut text: &'a str,
    features: &Features,
    depth: usize,
) -> Result<(String, Option<&'a str>), String> {
    let closed = |text| match branch(text, features, depth + 1)? {
        (inside, Some(rest)) => Ok((inside, rest)),
        _ => Err(String::from("`%{` is not closed by `%}`")),
    };
    if depth > DEEPEST {
        return Err("`%if` is nested too deeply".into());
    }
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once('%') {
        result += before;
        if let Some(rest) = rest.strip_prefix('}') {
            return Ok((result, Some(rest)));
        } else if let Some(rest) = rest.strip_prefix("if ") {
            let (condition, rest) = rest.split_once("%{").ok_or("`%{` is missing after `%if`")?;
            let (then, rest) = closed(rest)?;
            let (otherwise, rest) = match rest.trim_start().strip_prefix("%else") {
                Some(rest) => closed(
                    rest.trim_start().strip_prefix("%{").ok_or("`%{` is missing after `%else`")?,
                )?,
                None => (String::new(), rest),
            };
            result += &if features.hold(condition)? { then } else { otherwise };
            text = rest;
        } else {
            text = rest.strip_prefix('%').unwrap_or(rest);
            result += if text.len() < rest.len() { "%%" } else { "%" };
        }
    }
    Ok((result + text, None))
}

pub(super) fn names_temporary(text: &str) -> bool {
    ["%t", "%T", "%/t", "%/T", "%{t:", "%{/t:", "%basename_t"].iter().any(|it| text.contains(it))
}

pub(super) struct Paths<'a> {
    /// Where the test is saved.
    pub saved: &'a Path,
    /// Its text as the editor has it.
    pub copy: &'a Path,
    pub temporary: &'a Path,
}

impl Paths<'_> {
    /// As in lit, `%sum` is `%s` and `um`, and an unknown substitution stays as it is.
    pub fn fill(&self, word: &str) -> String {
        replace(word, |rest| {
            let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
            let fixed = [
                ("%", "%".into()),
                ("{pathsep}", if cfg!(windows) { ";" } else { ":" }.into()),
                ("{fs-sep}", std::path::MAIN_SEPARATOR_STR.into()),
                ("{s:basename}", name(self.saved)),
                ("{t:stem}", name(self.saved)),
                ("basename_t", name(self.saved)),
                // LLVM's own suite defines these three.
                ("llc_dwarf", "llc".into()),
                ("lli", "lli".into()),
                ("python", "python3".into()),
            ];
            let found = fixed.into_iter().find(|(name, _)| rest.starts_with(name));
            found.map(|(name, value)| (name.len(), value)).or_else(|| self.path(rest))
        })
    }

    /// `%s`, `%/s`, `%{s:real}` and `%{/s:real}`, and likewise for the other letters.
    fn path(&self, rest: &str) -> Option<(usize, String)> {
        let (spelled, after) = match rest.strip_prefix('{') {
            Some(inner) => inner.split_once(":real}").filter(|(name, _)| name.len() <= 2)?,
            None => rest.split_at_checked(1 + usize::from(rest.starts_with('/')))?,
        };
        // `%s.bc` is another file, which lies beside the saved one.
        let names_sibling = after.starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
        let path = match spelled.trim_start_matches('/') {
            "s" if names_sibling => self.saved,
            "s" => self.copy,
            "S" | "p" => self.saved.parent()?,
            "t" => self.temporary,
            "T" => self.temporary.parent()?,
            _ => return None,
        };
        let path = path.display().to_string();
        let slashed = spelled.starts_with('/') && cfg!(windows);
        Some((rest.len() - after.len(), if slashed { path.replace('\\', "/") } else { path }))
    }
}
