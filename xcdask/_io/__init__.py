"""Readers, stores and checkpoints: bytes to arrays, and back."""
