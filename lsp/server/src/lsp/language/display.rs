//! Folding and selection ranges, semantic tokens and inlay hints.

use lowerlens_ide::language::tokens::{self, Class, Token};
use lowerlens_ide::language::{folding, hints, selection};
use lowerlens_syntax::TextRange;
use strum::IntoEnumIterator;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use crate::lsp::server::Server;

/// A chain of selections is nested JSON, which parsers refuse past some depth.
const MOST_SELECTIONS: usize = 64;

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend {
        token_types: tokens::Kind::iter().map(|kind| <&str>::from(kind).into()).collect(),
        token_modifiers: vec!["definition".into(), "divergent".into()],
    }
}

impl Server {
    pub async fn folds(&self, uri: &Uri) -> Result<Vec<FoldingRange>> {
        let convert = |fold: folding::Fold| FoldingRange {
            start_line: fold.first_line,
            end_line: fold.last_line,
            kind: fold.is_comment.then_some(FoldingRangeKind::Comment),
            ..Default::default()
        };
        self.about_file(uri, move |snapshot, _| {
            folding::folds(snapshot).into_iter().map(convert).collect()
        })
        .await
    }

    pub async fn selections(&self, params: SelectionRangeParams) -> Result<Vec<SelectionRange>> {
        self.about_file(&params.text_document.uri, move |snapshot, positions| {
            let chain = |&position: &Position| {
                let ranges = selection::selections(snapshot, positions.offset(position));
                ranges.into_iter().take(MOST_SELECTIONS).rfold(None, |parent: Option<_>, range| {
                    Some(SelectionRange {
                        range: positions.range(range),
                        parent: parent.map(Box::new),
                    })
                })
            };
            params.positions.iter().filter_map(chain).collect()
        })
        .await
    }

    /// Without a range, those of the whole file.
    pub async fn tokens(&self, uri: &Uri, range: Option<Range>) -> Result<Option<SemanticTokens>> {
        self.read(uri, move |view| {
            let (positions, options) = (&view.context.positions, &view.context.config.options);
            let range =
                range.map_or(TextRange::up_to(positions.text.end()), |it| positions.text_range(it));
            let found = tokens::tokens(&view.snapshot, range, positions.encoding, options);
            Ok(found.map(|found| SemanticTokens { result_id: None, data: relative(&found) }))
        })
        .await
    }

    pub async fn hints(&self, params: InlayHintParams) -> Result<Vec<InlayHint>> {
        self.about_file(&params.text_document.uri, move |snapshot, positions| {
            let convert = |hint: hints::Hint| InlayHint {
                position: positions.position(hint.at),
                label: Label::String(hint.label),
                kind: hint.is_type.then_some(InlayHintKind::Type),
                text_edits: None,
                tooltip: None,
                padding_left: Some(!hint.is_type),
                padding_right: None,
                data: None,
            };
            hints::hints(snapshot, positions.text_range(params.range))
                .into_iter()
                .map(convert)
                .collect()
        })
        .await
    }
}

fn relative(tokens: &[Token]) -> Vec<SemanticToken> {
    let mut previous = (0, 0);
    let convert =
        |&Token { line, column, length, class: Class { kind, is_definition, is_divergent } }| {
            let (last_line, last_column) = std::mem::replace(&mut previous, (line, column));
            SemanticToken {
                delta_line: line - last_line,
                delta_start: if line == last_line { column - last_column } else { column },
                length,
                token_type: kind as u32,
                token_modifiers_bitset: u32::from(is_definition) | u32::from(is_divergent) << 1,
            }
        };
    tokens.iter().map(convert).collect()
}
