"""All that we use of other libraries and that they do not promise to keep: a module for each.

`tests/test_internals.py` names whichever of these a new release has changed.
"""
