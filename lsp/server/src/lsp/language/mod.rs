//! The features of `lowerlens_ide::language`, in the protocol's types.

mod actions;
mod calls;
mod display;
mod navigation;
mod origin;
mod rewriting;
mod symbols;
mod typing;

use lowerlens_db::Snapshot;
use lowerlens_syntax::TextSize;
use tower_lsp_server::gen_lsp_types::{TextDocumentPositionParams, Uri};
use tower_lsp_server::jsonrpc::Result;

pub use self::actions::{EXTRACT_COMMAND, parse};
pub use self::display::legend;
pub use self::origin::origin_link;
use super::convert::Positions;
use super::server::Server;

impl Server {
    /// Answers a request about a whole file.
    async fn about_file<T: Send + 'static>(
        &self,
        uri: &Uri,
        answer: impl FnOnce(&Snapshot, &Positions) -> T + Send + 'static,
    ) -> Result<T> {
        self.read(uri, |view| Ok(answer(&view.snapshot, &view.context.positions))).await
    }

    /// Answers a request about one place.
    async fn about_place<T: Send + 'static>(
        &self,
        place: TextDocumentPositionParams,
        answer: impl FnOnce(&Snapshot, &Positions, TextSize) -> T + Send + 'static,
    ) -> Result<T> {
        let answer = move |snapshot: &Snapshot, positions: &Positions| {
            answer(snapshot, positions, positions.offset(place.position))
        };
        self.about_file(&place.text_document.uri, answer).await
    }
}
