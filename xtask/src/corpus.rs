//! The files that a measurement runs over.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lowerlens_syntax::Language;
use walkdir::WalkDir;

pub struct File {
    pub path: PathBuf,
    /// The path below the folder that was given.
    pub name: String,
    pub language: Language,
    pub text: String,
}

/// Every `.ll`, `.llir` and `.mir` file at or below `dir`, in order of name.
pub fn read(dir: &Path) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(dir).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        let Some(language) = Language::of_path(&path).filter(|_| path.is_file()) else { continue };
        let bytes = std::fs::read(&path).with_context(|| format!("reading {}", path.display()))?;
        let below = path.strip_prefix(dir).ok().filter(|below| !below.as_os_str().is_empty());
        let name = below.unwrap_or(&path).display().to_string();
        files.push(File { name, language, text: String::from_utf8_lossy(&bytes).into(), path });
    }
    ensure!(!files.is_empty(), "there is no .ll or .mir file in {}", dir.display());
    Ok(files)
}

/// `count` of `items`, the same ones on every run, in their order.
pub fn seeded_sample<T>(items: impl IntoIterator<Item = T>, count: usize) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().enumerate().collect();
    fastrand::Rng::with_seed(1).shuffle(&mut items);
    items.truncate(count);
    items.sort_by_key(|(position, _)| *position);
    items.into_iter().map(|(_, item)| item).collect()
}
