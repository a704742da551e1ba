"""Where trials come from: a machine or labelled sequences."""
