"""scikit-learn's conventions: check the arguments, call a solver, hold the result."""
