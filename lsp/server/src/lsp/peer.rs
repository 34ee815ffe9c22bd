//! What the client can do.

use lowerlens_db::Encoding;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Peer {
    capabilities: Value,
    pub encoding: Encoding,
}

impl Default for Peer {
    fn default() -> Self {
        Self::new(Value::Null)
    }
}

impl Peer {
    pub fn new(capabilities: Value) -> Self {
        let mut peer = Self { capabilities, encoding: Encoding::Utf16 };
        if peer.offers("/general/positionEncodings", "utf-8") {
            peer.encoding = Encoding::Utf8;
        }
        peer
    }

    /// Whether the flag at this path, such as `/workspace/configuration`, is set.
    pub fn can(&self, path: &str) -> bool {
        self.capabilities.pointer(path).is_some_and(|flag| flag == true)
    }

    /// Whether a code action's edit may wait until the action is chosen.
    pub fn resolves_edits(&self) -> bool {
        self.offers("/textDocument/codeAction/resolveSupport/properties", "edit")
    }

    /// Whether the list at this path holds `wanted`.
    pub fn offers(&self, path: &str, wanted: &str) -> bool {
        let list = self.capabilities.pointer(path).and_then(Value::as_array);
        list.is_some_and(|list| list.iter().any(|offered| offered == wanted))
    }
}
