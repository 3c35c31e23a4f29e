"""Where examples come from: one module or folder for each format."""
