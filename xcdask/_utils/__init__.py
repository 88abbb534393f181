"""Small functions that need nothing of ours."""
