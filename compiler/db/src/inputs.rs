//! The salsa database and its inputs.

use lowerlens_syntax::{ItemKind, Language, ModuleKind};

/// Each document has its own. No query looks across documents, so an edit to one cancels no
/// request on another, and closing one frees all that was computed for it.
#[salsa::db]
#[derive(Clone)]
pub(crate) struct Database {
    storage: salsa::Storage<Self>,
}

#[salsa::db]
impl salsa::Database for Database {}

impl Database {
    pub(crate) fn new(on_event: Option<Box<dyn Fn(salsa::Event) + Send + Sync>>) -> Self {
        Self { storage: salsa::Storage::new(on_event) }
    }
}

/// It holds no position, so edits above it leave it and its queries alone.
#[salsa::input(debug)]
pub(crate) struct ItemInput {
    #[returns(deref)]
    pub(crate) text: Box<str>,
    #[returns(copy)]
    pub(crate) kind: ItemKind,
    #[returns(copy)]
    pub(crate) module: ModuleInput,
    /// Whether the user has typed in it, and so will ask more of it than its errors.
    #[returns(copy)]
    pub(crate) is_typed_in: bool,
}

#[salsa::input(debug)]
pub(crate) struct ModuleInput {
    #[returns(deref)]
    pub(crate) items: Vec<ItemInput>,
    pub(crate) kind: ModuleKind,
    #[returns(copy)]
    pub(crate) language: Language,
}
