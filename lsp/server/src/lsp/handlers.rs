//! The protocol's methods, each handed to the file that does its job.

use std::sync::atomic::Ordering;

use lowerlens_db::Encoding;
use tower_lsp_server::LanguageServer;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error, Result};

use super::language::{EXTRACT_COMMAND, legend};
use super::lit::{OUTPUT_COMMAND, TEST_COMMAND, UPDATE_COMMAND};
use super::peer::Peer;
use super::server::Server;
use super::views::SHOW_COMMAND;

fn capabilities(peer: &Peer) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::Incremental),
        save: Some(true.into()),
        ..Default::default()
    };
    let commands = ExecuteCommandOptions {
        commands: [SHOW_COMMAND, EXTRACT_COMMAND, TEST_COMMAND, OUTPUT_COMMAND, UPDATE_COMMAND]
            .map(String::from)
            .into(),
        ..Default::default()
    };
    let characters = |all: &str| Some(all.chars().map(String::from).collect());
    let tokens = SemanticTokensOptions {
        legend: legend(),
        range: Some(true.into()),
        full: Some(true.into()),
        work_done_progress_options: Default::default(),
    };
    ServerCapabilities {
        position_encoding: Some(match peer.encoding {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
            Encoding::Utf32 => PositionEncodingKind::UTF32,
        }),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(true.into()),
        references_provider: Some(true.into()),
        document_highlight_provider: Some(true.into()),
        document_symbol_provider: Some(true.into()),
        workspace_symbol_provider: Some(true.into()),
        rename_provider: Some(match peer.can("/textDocument/rename/prepareSupport") {
            true => RenameOptions { prepare_provider: Some(true), ..Default::default() }.into(),
            false => true.into(),
        }),
        document_formatting_provider: Some(true.into()),
        call_hierarchy_provider: Some(true.into()),
        folding_range_provider: Some(true.into()),
        selection_range_provider: Some(true.into()),
        semantic_tokens_provider: Some(tokens.into()),
        inlay_hint_provider: Some(true.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: characters("%@!#$"),
            ..Default::default()
        }),
        signature_help_provider: Some(SignatureHelpOptions {
            trigger_characters: characters("(,"),
            ..Default::default()
        }),
        code_action_provider: Some(match peer.resolves_edits() {
            true => CodeActionOptions { resolve_provider: Some(true), ..Default::default() }.into(),
            false => true.into(),
        }),
        code_lens_provider: Some(CodeLensOptions {
            resolve_provider: Some(true),
            ..Default::default()
        }),
        execute_command_provider: Some(commands),
        ..Default::default()
    }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        self.meet(Peer::new(serde_json::to_value(params.capabilities).unwrap_or_default()));
        self.queue(|files| files.initialize(params.initialization_options.unwrap_or_default()));
        let info = ServerInfo {
            name: "lowerlens".into(),
            version: Some(env!("CARGO_PKG_VERSION").into()),
        };
        Ok(InitializeResult { capabilities: capabilities(self.peer()), server_info: Some(info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        tokio::spawn(self.clone().pull_settings());
        tokio::spawn(self.clone().watch_toolchain());
    }

    async fn shutdown(&self) -> Result<()> {
        self.is_shut_down.store(true, Ordering::Relaxed);
        Ok(())
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        if params.settings.as_object().is_some_and(|settings| !settings.is_empty()) {
            self.queue(move |files| files.configure(&params.settings));
        } else {
            tokio::spawn(self.clone().pull_settings());
        }
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.queue(|files| files.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let VersionedTextDocumentIdentifier { version, text_document_identifier: file } =
            params.text_document;
        self.queue(move |files| files.change(file.uri, version, params.content_changes));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.queue(|files| files.save(params.text_document.uri));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.queue(|files| files.close(params.text_document.uri));
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.hover_at(params).await
    }

    async fn goto_definition(
        &self,
        params: DefinitionParams,
    ) -> Result<Option<DefinitionResponse>> {
        let found = self.definitions(params.text_document_position_params).await?;
        Ok(Some(Definition::LocationList(found).into()))
    }

    async fn references(&self, params: ReferenceParams) -> Result<Option<Vec<Location>>> {
        self.references_to(params).await.map(Some)
    }

    async fn document_highlight(
        &self,
        params: DocumentHighlightParams,
    ) -> Result<Option<Vec<DocumentHighlight>>> {
        self.highlights(params.text_document_position_params).await.map(Some)
    }

    async fn document_symbol(
        &self,
        params: DocumentSymbolParams,
    ) -> Result<Option<DocumentSymbolResponse>> {
        self.outline(&params.text_document.uri).await.map(Some)
    }

    async fn symbol(
        &self,
        params: WorkspaceSymbolParams,
    ) -> Result<Option<WorkspaceSymbolResponse>> {
        Ok(Some(self.search(params.query).await?.into()))
    }

    async fn code_action(
        &self,
        params: CodeActionParams,
    ) -> Result<Option<Vec<CodeActionResponse>>> {
        Ok(Some(self.actions(params).await?.into_iter().map(Into::into).collect()))
    }

    async fn code_action_resolve(&self, action: CodeAction) -> Result<CodeAction> {
        self.resolve_action(action).await
    }

    async fn prepare_rename(
        &self,
        place: TextDocumentPositionParams,
    ) -> Result<Option<PrepareRenameResult>> {
        Ok(Some(self.renamed_name(place).await?.into()))
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        self.rename_at(params).await.map(Some)
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.format(&params.text_document.uri).await.map(Some)
    }

    async fn prepare_call_hierarchy(
        &self,
        params: CallHierarchyPrepareParams,
    ) -> Result<Option<Vec<CallHierarchyItem>>> {
        self.call_root(params.text_document_position_params).await
    }

    async fn incoming_calls(
        &self,
        params: CallHierarchyIncomingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyIncomingCall>>> {
        self.callers(params.item).await.map(Some)
    }

    async fn outgoing_calls(
        &self,
        params: CallHierarchyOutgoingCallsParams,
    ) -> Result<Option<Vec<CallHierarchyOutgoingCall>>> {
        self.callees(params.item).await.map(Some)
    }

    async fn folding_range(&self, params: FoldingRangeParams) -> Result<Option<Vec<FoldingRange>>> {
        self.folds(&params.text_document.uri).await.map(Some)
    }

    async fn selection_range(
        &self,
        params: SelectionRangeParams,
    ) -> Result<Option<Vec<SelectionRange>>> {
        self.selections(params).await.map(Some)
    }

    async fn semantic_tokens_full(
        &self,
        params: SemanticTokensParams,
    ) -> Result<Option<SemanticTokens>> {
        self.tokens(&params.text_document.uri, None).await
    }

    async fn semantic_tokens_range(
        &self,
        params: SemanticTokensRangeParams,
    ) -> Result<Option<SemanticTokens>> {
        self.tokens(&params.text_document.uri, Some(params.range)).await
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        self.hints(params).await.map(Some)
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        Ok(Some(self.completions(params.text_document_position_params).await?.into()))
    }

    async fn signature_help(&self, params: SignatureHelpParams) -> Result<Option<SignatureHelp>> {
        self.signature(params.text_document_position_params).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.lenses(&params.text_document.uri).await.map(Some)
    }

    async fn code_lens_resolve(&self, lens: CodeLens) -> Result<CodeLens> {
        self.resolve_lens(lens).await
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<LspAny>> {
        match params.arguments.and_then(|arguments| arguments.into_iter().next()) {
            Some(argument) if params.command == SHOW_COMMAND => self.show(argument).await,
            Some(argument) if params.command == EXTRACT_COMMAND => self.extract(argument).await,
            Some(argument) if params.command == TEST_COMMAND => self.test(argument).await,
            Some(argument) if params.command == OUTPUT_COMMAND => self.test_output(argument).await,
            Some(argument) if params.command == UPDATE_COMMAND => {
                self.update_checks(argument).await
            }
            _ => Err(Error::invalid_params(format!(
                "the commands are `{SHOW_COMMAND}`, with the argument {{uri, stage, line?}}, \
                 `{EXTRACT_COMMAND}`, with {{uri, line}}, `{TEST_COMMAND}` and `{OUTPUT_COMMAND}`, \
                 with {{uri, run?}}, and `{UPDATE_COMMAND}`, with {{uri, function?}}"
            ))),
        }
    }
}
