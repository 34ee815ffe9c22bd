//! Places in the program that the IR was compiled from.

use std::path::PathBuf;

use lowerlens_ide::language::origin::Origin;
use lowerlens_ide::markup::Block;
use tower_lsp_server::gen_lsp_types::{Location, Position, Range, Uri};

use crate::lsp::convert::{file_path, file_uri};

/// The file where the compiler saw it, or else one of its name beside the document.
pub(super) fn location(origin: &Origin, document: &Uri) -> Option<Location> {
    let folder =
        file_path(document).and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
    // On Windows, merely looking at `\\host\share` would log in to that host.
    let is_local = |path: &PathBuf| !path.to_string_lossy().replace('\\', "/").starts_with("//");
    let candidates = [folder.join(&origin.path), folder.join(origin.path.file_name()?)];
    let path =
        candidates.into_iter().find(|it| it.is_absolute() && is_local(it) && it.is_file())?;
    let position = Position::new(origin.line - 1, origin.column.saturating_sub(1));
    Some(Location::new(file_uri(&path), Range::new(position, position)))
}

pub fn origin_link(origin: &Origin, document: &Uri) -> Block {
    let text = format!("From `{}`", origin.label());
    match location(origin, document) {
        Some(location) => Block::Link(text, format!("{}#L{}", location.uri, origin.line)),
        None => Block::Prose(text),
    }
}
