//! Rename and formatting.

use lowerlens_ide::language::edit::Edit;
use lowerlens_ide::language::{format, rename};
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use crate::lsp::convert::Positions;
use crate::lsp::server::{Server, refusal};

impl Server {
    pub async fn renamed_name(
        &self,
        place: TextDocumentPositionParams,
    ) -> Result<PrepareRenamePlaceholder> {
        let found = self.about_place(place, |snapshot, positions, at| {
            let range = rename::prepare(snapshot, at).map_err(refusal)?;
            Ok(PrepareRenamePlaceholder {
                range: positions.range(range),
                placeholder: snapshot.text().slice(range),
            })
        });
        found.await?
    }

    pub async fn rename_at(&self, params: RenameParams) -> Result<WorkspaceEdit> {
        let server = self.clone();
        let edit = self.about_place(
            params.text_document_position_params,
            move |snapshot, positions, at| {
                let edits = rename::rename(snapshot, at, &params.new_name).map_err(refusal)?;
                Ok(server.workspace_edit(edits, positions))
            },
        );
        edit.await?
    }

    pub async fn format(&self, uri: &Uri) -> Result<Vec<TextEdit>> {
        self.about_file(uri, |snapshot, positions| text_edits(format::format(snapshot), positions))
            .await
    }

    /// With the document's version where the client checks it, so that no stale edit is applied.
    pub fn workspace_edit(&self, edits: Vec<Edit>, positions: &Positions) -> WorkspaceEdit {
        let (uri, edits) = (positions.uri.clone(), text_edits(edits, positions));
        if !self.peer().can("/workspace/workspaceEdit/documentChanges") {
            return WorkspaceEdit { changes: Some([(uri, edits)].into()), ..Default::default() };
        }
        let text_document = OptionalVersionedTextDocumentIdentifier {
            version: Some(positions.version),
            text_document_identifier: TextDocumentIdentifier { uri },
        };
        let edit =
            TextDocumentEdit { text_document, edits: edits.into_iter().map(Into::into).collect() };
        WorkspaceEdit { document_changes: Some(vec![edit.into()]), ..Default::default() }
    }
}

pub(super) fn text_edits(
    edits: impl IntoIterator<Item = Edit>,
    positions: &Positions,
) -> Vec<TextEdit> {
    edits
        .into_iter()
        .map(|it| TextEdit { range: positions.range(it.range), new_text: it.text })
        .collect()
}
