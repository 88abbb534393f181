"""Where a fit is shown. `progress` listens to a solver, and the rest draw its `Status`."""
