"""From rows to verified answers: chunks, proposals, solving and verification."""
