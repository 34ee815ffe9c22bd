//! The call hierarchy.

use lowerlens_db::Snapshot;
use lowerlens_ide::language::calls::{self, Calls};
use lowerlens_ide::language::symbols::Node;
use lowerlens_syntax::TextSize;
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::Result;

use crate::lsp::convert::Positions;
use crate::lsp::server::Server;

impl Server {
    pub async fn call_root(
        &self,
        place: TextDocumentPositionParams,
    ) -> Result<Option<Vec<CallHierarchyItem>>> {
        self.about_place(place, |snapshot, positions, at| {
            Some(vec![item(calls::function_at(snapshot, at)?, positions)])
        })
        .await
    }

    pub async fn callers(&self, of: CallHierarchyItem) -> Result<Vec<CallHierarchyIncomingCall>> {
        self.calls(of, calls::incoming, |from, from_ranges| CallHierarchyIncomingCall {
            from,
            from_ranges,
        })
        .await
    }

    pub async fn callees(&self, of: CallHierarchyItem) -> Result<Vec<CallHierarchyOutgoingCall>> {
        self.calls(of, calls::outgoing, |to, from_ranges| CallHierarchyOutgoingCall {
            to,
            from_ranges,
        })
        .await
    }

    async fn calls<T: Send + 'static>(
        &self,
        of: CallHierarchyItem,
        find: fn(&Snapshot, TextSize) -> Vec<Calls>,
        make: fn(CallHierarchyItem, Vec<Range>) -> T,
    ) -> Result<Vec<T>> {
        self.about_file(&of.uri, move |snapshot, positions| {
            let convert = |(node, ranges): Calls| {
                make(
                    item(node, positions),
                    ranges.into_iter().map(|it| positions.range(it)).collect(),
                )
            };
            find(snapshot, positions.offset(of.selection_range.start))
                .into_iter()
                .map(convert)
                .collect()
        })
        .await
    }
}

fn item(node: Node, positions: &Positions) -> CallHierarchyItem {
    CallHierarchyItem {
        name: node.name,
        kind: super::symbols::kind(node.kind),
        tags: None,
        detail: node.detail,
        uri: positions.uri.clone(),
        range: positions.range(node.range),
        selection_range: positions.range(node.name_range),
        data: None,
    }
}
