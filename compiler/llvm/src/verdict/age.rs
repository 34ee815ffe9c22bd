//! Tells a file that is wrong from one that was written for another version of LLVM.

use super::{Fault, PARSER};
use crate::Version;
use crate::slice::Slice;

/// How the toolchain stands to a file that it cannot read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    TooOld,
    TooNew,
}

/// Words, and the first version that reads them.
const NEW_SYNTAX: [(u32, &str); 4] = [
    (
        20,
        "samesign usub_cond usub_sat sanitize_realtime sanitize_type coro_elide_safe noext \
          num_extra_inhabitants noPhis isSSA noVRegs hasFakeUses",
    ),
    (
        21,
        "captures errnomem dead_on_return fmaximum fminimum atomGroup keyInstructions \
          DISubrangeType DIFixedPointType",
    ),
    (
        22,
        "ptrtoaddr nocreateundeforpoison sanitize_alloc_token sourceLanguageName target_mem0 \
          target_mem1 dbg_declare_value",
    ),
    (23, "denormal_fpenv"),
];

/// Syntax that LLVM once read: a part of the parser's message, and words of which the line has one.
const RETIRED_SYNTAX: [(&str, &str); 8] = [
    ("no longer supported", ""),
    ("expected comma after load's type", ""),
    ("expected comma after getelementptr's type", ""),
    ("unexpected type in metadata definition", ""),
    ("i8 must be 8-bit aligned", ""),
    ("invalid field", "variables subprograms"),
    ("expected '('", "byval sret inalloca"),
    ("expected ')' in constantexpr", "inrange"),
];

/// The one warning to give in place of `fault`, if the versions explain it.
pub(crate) fn mismatch(slice: &Slice, fault: &Fault, own: &Version) -> Option<(Age, String)> {
    let text = &*slice.text;
    let start = text[..fault.range.start].rfind('\n').map_or(0, |end| end + 1);
    let line =
        text[start..].lines().next().unwrap_or_default().split(';').next().unwrap_or_default();
    let words = || line.split(|c: char| !c.is_ascii_alphanumeric() && !"_%@.\"".contains(c));
    let has_any = |list: &str| words().any(|word| list.split(' ').any(|it| it == word));
    let newer = NEW_SYNTAX.iter().filter(|(since, _)| *since > own.major && fault.code == PARSER);
    let by_syntax = newer.rev().find(|(_, new)| has_any(new));
    let producer = Version::of_producer(text).map(|version| version.major);
    let (said, own_text) = (&fault.message, &own.text);

    if let Some(needed) = by_syntax.map(|it| it.0).max(producer.filter(|&major| major > own.major))
    {
        let message = format!(
            "this file is for LLVM {needed} or later, and LLVM {own_text} cannot read it ({said}); \
             use a newer toolchain"
        );
        return Some((Age::TooOld, message));
    }
    let written_by = match producer {
        _ if text.contains("\"dxil-ms-dx\"") => "3.7, as DXIL is".to_owned(),
        Some(major) if major < own.major => major.to_string(),
        // Typed pointers went in LLVM 17.
        None if line.contains("* ") => "16 or earlier".to_owned(),
        _ => return None,
    };
    let is_retired = |(message, words): &(&str, &str)| {
        said.contains(message) && (words.is_empty() || has_any(words))
    };
    RETIRED_SYNTAX.iter().any(is_retired).then(|| {
        let message = format!(
            "this file is from LLVM {written_by}, and LLVM {own_text} no longer reads it ({said}); \
             compile its source again"
        );
        (Age::TooNew, message)
    })
}
