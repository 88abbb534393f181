"""A solver run from start to end: from nothing, a checkpoint or an earlier fit."""
