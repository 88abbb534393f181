"""R(W), and what each such regulariser does between two passes over the losses."""
