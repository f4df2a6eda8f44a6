"""Events, catalogs and ids, as models see them. Nothing here parses a file."""
