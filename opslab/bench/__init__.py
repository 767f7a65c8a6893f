"""`opslab bench`: times opslab against NumPy, PyTorch, Paddle and JAX on checked results."""
