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

/// The parser's messages for syntax that it once read.
const RETIRED_SYNTAX: [&str; 5] = [
    "no longer supported",
    "expected comma after load's type",
    "expected comma after getelementptr's type",
    "unexpected type in metadata definition",
    "i8 must be 8-bit aligned",
];

/// The one warning to give in place of `fault`, if the versions explain it.
pub(super) fn mismatch(slice: &Slice, fault: &Fault, own: &Version) -> Option<(Age, String)> {
    let text = &*slice.text;
    let start = text[..fault.range.start].rfind('\n').map_or(0, |end| end + 1);
    let line =
        text[start..].lines().next().unwrap_or_default().split(';').next().unwrap_or_default();
    let words = || line.split(|c: char| !c.is_ascii_alphanumeric() && !"_%@.\"".contains(c));
    let newer = NEW_SYNTAX.iter().filter(|(since, _)| *since > own.major && fault.code == PARSER);
    let by_syntax =
        newer.rev().find(|(_, new)| words().any(|word| new.split(' ').any(|it| it == word)));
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
        _ => return None,
    };
    RETIRED_SYNTAX.iter().any(|retired| said.contains(retired)).then(|| {
        let message = format!(
            "this file is from LLVM {written_by}, and LLVM {own_text} no longer reads it ({said}); \
             compile its source again"
        );
        (Age::TooNew, message)
    })
}
