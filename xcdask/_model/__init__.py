"""Fitted weights, and scoring with them."""

from .linear import Model

__all__ = ["Model"]  # pickles name it here
