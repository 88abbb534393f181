"""Where a running fit is shown. These modules see a `Status`, and know nothing of the solvers."""
