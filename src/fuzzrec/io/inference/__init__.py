"""From a table of cells to the roles of its columns, events and attributes."""
