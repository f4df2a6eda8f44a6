"""Where a score came from, and how to say so."""
