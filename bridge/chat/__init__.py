"""One conversation with pi. It reaches the editor through `editor.Editor`, and knows nothing of LSP."""
