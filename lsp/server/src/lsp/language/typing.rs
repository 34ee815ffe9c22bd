//! Completion and signature help.

use lowerlens_ide::language::completion::{self, Candidate, Completions, Kind};
use lowerlens_ide::language::signature::{self, Signature};
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use super::rewriting::text_edits;
use crate::lsp::server::Server;

impl Server {
    pub async fn completions(&self, place: TextDocumentPositionParams) -> Result<CompletionList> {
        self.about_place(place, |snapshot, positions, at| {
            let Completions { range, candidates } = completion::complete(snapshot, at);
            let range = positions.range(range);
            let convert = |(rank, candidate): (usize, Candidate)| {
                let new_text = candidate.text.unwrap_or_else(|| candidate.label.clone());
                CompletionItem {
                    label: candidate.label,
                    kind: Some(kind(candidate.kind)),
                    detail: candidate.detail,
                    documentation: candidate.help.map(|help| Documentation::String(help.into())),
                    sort_text: Some(format!("{rank:05}")),
                    text_edit: Some(TextEdit { range, new_text }.into()),
                    additional_text_edits: candidate.also.map(|edit| text_edits([edit], positions)),
                    ..Default::default()
                }
            };
            let items = candidates.into_iter().enumerate().map(convert).collect();
            // The list depends on what is typed so far.
            CompletionList { is_incomplete: true, items, ..Default::default() }
        })
        .await
    }

    pub async fn signature(
        &self,
        place: TextDocumentPositionParams,
    ) -> Result<Option<SignatureHelp>> {
        let takes_offsets = self.peer().can("/textDocument/signatureHelp/signatureInformation/parameterInformation/labelOffsetSupport");
        self.about_place(place, move |snapshot, _, at| {
            let Signature { label, parameters, active, note } = signature::signature(snapshot, at)?;
            // Offsets into a label count UTF-16 units, whatever positions count.
            let units = |end: usize| label[..end].encode_utf16().count() as u32;
            let parameter = |range: std::ops::Range<usize>| ParameterInformation {
                label: match takes_offsets {
                    true => {
                        ParameterInformationLabel::Tuple((units(range.start), units(range.end)))
                    }
                    false => ParameterInformationLabel::String(label[range].into()),
                },
                documentation: None,
            };
            let information = SignatureInformation {
                parameters: Some(parameters.into_iter().map(parameter).collect()),
                documentation: note.map(Documentation::String),
                active_parameter: None,
                label,
            };
            Some(SignatureHelp {
                signatures: vec![information],
                active_signature: Some(0),
                active_parameter: Some(ActiveParameter::Int(active as u32)),
            })
        })
        .await
    }
}

/// Only the kinds of the protocol's first version, which every client knows.
fn kind(kind: Kind) -> CompletionItemKind {
    match kind {
        Kind::Value | Kind::Global => CompletionItemKind::Variable,
        Kind::Block => CompletionItemKind::Reference,
        Kind::Function => CompletionItemKind::Function,
        Kind::Type => CompletionItemKind::Class,
        Kind::Constant => CompletionItemKind::Value,
        Kind::Keyword => CompletionItemKind::Keyword,
        Kind::Attribute => CompletionItemKind::Property,
        Kind::Field => CompletionItemKind::Field,
    }
}
