"""Any table in, a Dataset out."""
