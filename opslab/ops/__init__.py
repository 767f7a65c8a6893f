"""The operators' rules: arguments, shapes, errors and gradients. The back ends do the loops."""
