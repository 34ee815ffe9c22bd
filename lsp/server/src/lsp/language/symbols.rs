//! Document and workspace symbols.

use lowerlens_ide::language::symbols::{self, Kind, Node};
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use crate::lsp::convert::Positions;
use crate::lsp::server::Server;

impl Server {
    pub async fn outline(&self, uri: &Uri) -> Result<DocumentSymbolResponse> {
        let nests =
            self.peer().can("/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport");
        self.about_file(uri, move |snapshot, positions| {
            let nodes = symbols::outline(snapshot);
            match nests {
                true => nested(nodes, positions).into(),
                false => flat(nodes, None, positions).into(),
            }
        })
        .await
    }

    /// The workspace is the open files: a folder of IR is seldom one program.
    pub async fn search(&self, query: String) -> Result<Vec<SymbolInformation>> {
        let found = self.read_all(move |view| {
            let found = symbols::search(&view.snapshot, &query).into_iter();
            let each =
                found.map(|node| information(&node, node.detail.clone(), &view.context.positions));
            (view.context.positions.uri.to_string(), each.collect::<Vec<_>>())
        });
        let mut found = found.await?;
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found.into_iter().flat_map(|(_, symbols)| symbols).collect())
    }
}

/// Only the kinds of the protocol's first version, which every client knows.
pub(super) fn kind(kind: Kind) -> SymbolKind {
    match kind {
        Kind::Module => SymbolKind::Module,
        Kind::Function => SymbolKind::Function,
        Kind::Declaration => SymbolKind::Interface,
        Kind::Variable => SymbolKind::Variable,
        Kind::Constant => SymbolKind::Constant,
        Kind::Type => SymbolKind::Class,
        Kind::Comdat => SymbolKind::Package,
        Kind::Attributes => SymbolKind::Property,
        Kind::Metadata => SymbolKind::Array,
        Kind::Block => SymbolKind::Field,
    }
}

#[expect(deprecated, reason = "the protocol's type has the field")]
fn nested(nodes: Vec<Node>, positions: &Positions) -> Vec<DocumentSymbol> {
    let convert = |node: Node| DocumentSymbol {
        name: node.name,
        detail: node.detail,
        kind: kind(node.kind),
        tags: None,
        deprecated: None,
        range: positions.range(node.range),
        selection_range: positions.range(node.name_range),
        children: (!node.children.is_empty()).then(|| nested(node.children, positions)),
    };
    nodes.into_iter().map(convert).collect()
}

fn flat(nodes: Vec<Node>, parent: Option<&str>, positions: &Positions) -> Vec<SymbolInformation> {
    let mut all = Vec::new();
    for node in nodes {
        all.push(information(&node, parent.map(Into::into), positions));
        all.extend(flat(node.children, Some(&node.name), positions));
    }
    all
}

#[expect(deprecated, reason = "the protocol's type has the field")]
fn information(node: &Node, beside: Option<String>, positions: &Positions) -> SymbolInformation {
    SymbolInformation {
        deprecated: None,
        location: positions.location(node.range),
        base_symbol_information: BaseSymbolInformation {
            name: node.name.clone(),
            kind: kind(node.kind),
            tags: None,
            container_name: beside,
        },
    }
}
