//! A stage as a side view: without its noise, alone or as a diff, with links to the source.

use imara_diff::{Algorithm, Diff, InternedInput};
use lowerlens_ir::preview::{Link, Listing, NamedStage, Preview};
use lowerlens_llvm::run_lines;
use lowerlens_syntax::{Source, lines};

use crate::Subject;
use crate::markup::Syntax;
use crate::stages::{self, Config, EngineChoice};

/// Whether debug info and directives are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Code,
    Full,
}

/// The stages of a file, with its default side view first: of a test, what its RUN line prints.
pub fn stages(file: Subject<'_>, Config { engine, options }: &Config) -> Vec<NamedStage> {
    // A chosen target replaces the RUN line altogether.
    let follows_run_line = *engine != EngineChoice::Builtin
        && options.triple.is_none()
        && options.cpu.is_none()
        && run_lines(&file.module).iter().any(|run| run.command.is_some());
    let mut all = stages::of_language(file.module.language()).to_vec();
    all.sort_by_key(|&stage| !(follows_run_line && stage == NamedStage::Run));
    all
}

pub fn output(preview: &Preview, detail: Detail) -> Listing {
    tidied(&preview.output, stages::syntax(preview), detail)
}

/// What the stage changed. `source` is the subject's text, which is the input of most stages.
pub fn against_input(preview: &Preview, source: &str, detail: Detail) -> Listing {
    let written = || {
        let links =
            (0..).zip(lines(source)).map(|(n, _)| Link { output: n, source: n, inferred: false });
        let text = lines(source).flat_map(|line| [line.trim_end(), "\n"]).collect();
        Listing { text, links: links.collect() }
    };
    let input = preview.input.clone().unwrap_or_else(written);
    let input = tidied(&input, stages::syntax(preview), detail);
    diff(("input", &input), (&preview.stage.to_string(), &output(preview, detail)))
}

/// A unified diff with every line of both sides, so that each source line still has its place.
pub fn diff((old_name, old): (&str, &Listing), (new_name, new): (&str, &Listing)) -> Listing {
    let (old, new) = (linked_lines(old), linked_lines(new));
    // LLVM's printer and the file's author differ in spacing and comments, which no pass changed.
    let keys = |lines: &[LinkedLine<'_>]| -> Vec<String> {
        let code = |line: &str| match line.split_once("  ;") {
            Some((code, _)) if !code.trim().is_empty() && !code.contains('"') => {
                code.trim().to_owned()
            }
            _ => line.trim().to_owned(),
        };
        lines.iter().map(|(line, _)| code(line)).collect()
    };
    let mut input = InternedInput::default();
    input.update_before(keys(&old).into_iter());
    input.update_after(keys(&new).into_iter());
    let changes = Diff::compute(Algorithm::Histogram, &input);

    let mut builder = Builder::default();
    builder.line("--- ", (old_name, &[]));
    builder.line("+++ ", (new_name, &[]));
    builder.line("", (&format!("@@ -1,{} +1,{} @@", old.len(), new.len()), &[]));
    let mut next = 0;
    for hunk in changes.hunks() {
        let [start, end] = [hunk.after.start, hunk.after.end].map(|line| line as usize);
        builder.lines(" ", &new[next..start]);
        builder.lines("-", &old[hunk.before.start as usize..hunk.before.end as usize]);
        builder.lines("+", &new[start..end]);
        next = end;
    }
    builder.lines(" ", &new[next..]);
    builder.listing
}

type LinkedLine<'a> = (&'a str, &'a [Link]);

fn linked_lines(listing: &Listing) -> Vec<LinkedLine<'_>> {
    let mut rest = listing.links.as_slice();
    let line = |(number, text)| {
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(|link| link.output <= number).count());
        (text, own)
    };
    (0..).zip(listing.text.lines()).map(line).collect()
}

#[derive(Default)]
pub(crate) struct Builder {
    pub listing: Listing,
    count: u32,
}

impl Builder {
    pub fn line(&mut self, prefix: &str, (text, links): LinkedLine<'_>) {
        self.listing.text.extend([prefix, text, "\n"]);
        self.listing.links.extend(links.iter().map(|link| Link { output: self.count, ..*link }));
        self.count += 1;
    }

    fn lines(&mut self, prefix: &str, lines: &[LinkedLine<'_>]) {
        lines.iter().for_each(|&line| self.line(prefix, line));
    }
}

fn tidied(listing: &Listing, syntax: Syntax, detail: Detail) -> Listing {
    if detail == Detail::Full {
        return listing.clone();
    }
    let mut builder = Builder::default();
    let mut noise = Noise { syntax, block_end: None };
    let mut follows_blank = true;
    for (line, links) in linked_lines(listing) {
        let is_blank = line.trim().is_empty();
        if !(noise.hides(line) || is_blank && follows_blank) {
            builder.line("", (&without_location(line), links));
            follows_blank = is_blank;
        }
    }
    builder.listing
}

struct Noise {
    syntax: Syntax,
    /// The start of the line that ends the hidden block which is open.
    block_end: Option<&'static str>,
}

impl Noise {
    fn hides(&mut self, line: &str) -> bool {
        let code = line.trim();
        if let Some(end) = self.block_end {
            self.block_end = Some(end).filter(|end| !code.starts_with(end));
            return true;
        }
        let starts = |any: &[&str]| any.iter().any(|start| code.starts_with(start));
        match self.syntax {
            Syntax::Assembly if starts(&[".amdgpu_metadata", ".amdgpu_pal_metadata"]) => {
                self.block_end = Some(".end_amdgpu");
                true
            }
            Syntax::Assembly | Syntax::OtherAssembly => {
                let is_block = starts(&[".LBB", ".LJTI"]);
                // Jump tables, inline assembly and NVPTX's signatures are written with directives.
                let is_signature =
                    starts(&[".visible", ".entry", ".func", ".param", ".reg", ".local"]);
                code.starts_with('.') && !is_block && !is_signature
                    || starts(&["; -- End function", "# -- End function", "; -- Begin function"])
                    || code.contains("DEBUG_VALUE:")
                    || code.strip_prefix("; ").is_some_and(is_register_field)
            }
            Syntax::Ir => {
                starts(&["#dbg_", "; Function Attrs:"])
                    || code.contains("call void @llvm.dbg.")
                    || code.starts_with('!')
                        && (code.contains("= !DI") || code.contains("= distinct !DI"))
            }
            Syntax::Mir => starts(&["DBG_"]),
            Syntax::Dag | Syntax::Diff | Syntax::Plain => false,
        }
    }
}

/// `llc` repeats a kernel's descriptor in comments, among the figures that people look for.
fn is_register_field(comment: &str) -> bool {
    const FIELDS: &str = "COMPUTE_PGM_ FloatMode IeeeMode MemoryBound SGPRBlocks VGPRBlocks AccumOffset WaveLimiterHint \
        NumSGPRsForWavesPerEU NumVGPRsForWavesPerEU";
    FIELDS.split_whitespace().any(|field| comment.starts_with(field))
}

pub(crate) fn without_location(line: &str) -> String {
    for marker in [", !dbg !", " !dbg !", ", debug-location !", " debug-location !"] {
        if let Some((before, after)) = line.split_once(marker)
            && after.starts_with(|c: char| c.is_ascii_digit())
        {
            return [before, after.trim_start_matches(|c: char| c.is_ascii_digit())].concat();
        }
    }
    line.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(text: &str, links: &[(u32, u32)]) -> Listing {
        let link = |&(output, source)| Link { output, source, inferred: false };
        Listing { text: text.into(), links: links.iter().map(link).collect() }
    }

    #[test]
    fn hiding_directives_keeps_blocks_and_links() {
        let text = "f:\n\t.loc 1 2\n.Ltmp0:\n.LBB0_1:\n\ts_nop 0\n\t.amdgpu_metadata\nx: 1\n\t.end_amdgpu_metadata\n; NumVgprs: 1\n";
        let shown = tidied(&listing(text, &[(4, 7)]), Syntax::Assembly, Detail::Code);
        assert_eq!(shown, listing("f:\n.LBB0_1:\n\ts_nop 0\n; NumVgprs: 1\n", &[(2, 7)]));
    }

    #[test]
    fn hiding_debug_info_keeps_other_attachments() {
        let text = "  #dbg_value(i8 0)\n  store i8 0, ptr %p, !dbg !12, !tbaa !3\n";
        let shown = tidied(&listing(text, &[(1, 1)]), Syntax::Ir, Detail::Code);
        assert_eq!(shown, listing("  store i8 0, ptr %p, !tbaa !3\n", &[(0, 1)]));
    }

    #[test]
    fn a_diff_links_the_lines_of_both_sides() {
        let (old, new) = (
            listing("a:\n b\nc\n", &[(1, 1), (2, 2)]),
            listing("a:   ; x\nd\nc\n", &[(1, 1), (2, 2)]),
        );
        let expected = "--- old\n+++ new\n@@ -1,3 +1,3 @@\n a:   ; x\n- b\n+d\n c\n";
        assert_eq!(
            diff(("old", &old), ("new", &new)),
            listing(expected, &[(4, 1), (5, 1), (6, 2)])
        );
    }
}
