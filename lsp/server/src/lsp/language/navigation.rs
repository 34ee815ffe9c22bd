//! Definition, references and highlights.

use lowerlens_ide::language::navigation::{self, Highlight};
use lowerlens_ide::language::origin::origin;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use super::origin::location;
use crate::lsp::server::Server;

impl Server {
    pub async fn definitions(&self, place: TextDocumentPositionParams) -> Result<Vec<Location>> {
        self.about_place(place, |snapshot, positions, at| {
            let found = navigation::definition(snapshot, at).into_iter();
            let origin = origin(snapshot, at).and_then(|it| location(&it, &positions.uri));
            found.map(|range| positions.location(range)).chain(origin).collect()
        })
        .await
    }

    pub async fn references_to(&self, params: ReferenceParams) -> Result<Vec<Location>> {
        self.about_place(params.text_document_position_params, move |snapshot, positions, at| {
            let found = navigation::references(snapshot, at, params.context.include_declaration);
            found.into_iter().map(|range| positions.location(range)).collect()
        })
        .await
    }

    pub async fn highlights(
        &self,
        place: TextDocumentPositionParams,
    ) -> Result<Vec<DocumentHighlight>> {
        self.about_place(place, |snapshot, positions, at| {
            let convert = |Highlight { range, is_definition }| DocumentHighlight {
                range: positions.range(range),
                kind: Some(match is_definition {
                    true => DocumentHighlightKind::Write,
                    false => DocumentHighlightKind::Read,
                }),
            };
            navigation::highlights(snapshot, at).into_iter().map(convert).collect()
        })
        .await
    }
}
