"""The one way from a question to a list: a query, signals, rules, selection."""
