"""How an estimator looks in a notebook."""


class View:
    """Comes before scikit-learn's classes, whose view shows only the parameters."""
