"""From bytes, frames and databases to a table of cells."""
