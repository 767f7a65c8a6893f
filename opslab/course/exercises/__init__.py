"""The exercises' checkers, one module per lesson."""
