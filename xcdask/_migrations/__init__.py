"""How what earlier releases wrote still opens: their pickles, and their checkpoints.

Data stores and models need nothing here, since each version of their format only adds to the last.
"""
