"""Store rows in Zarr, train from the store under a memory limit, save the model and predict."""

import tempfile
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

import xcdask

images, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(normalize(images), digits, random_state=0)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    xcdask.to_zarr(X, y, folder / "train.zarr")
    X, y = xcdask.from_zarr(folder / "train.zarr")

    model = xcdask.WestonWatkinsSVC(memory_limit="200MB", checkpoint=folder / "checkpoint")
    print(model.plan(X, y))
    model.fit(X, y).save(folder / "model.zarr")

    model = xcdask.load(folder / "model.zarr")
    print(f"gap {model.duality_gap_:.3f}, accuracy {model.score(X_test, y_test):.3f}")
    labels, scores = model.predict_top_k(X_test[:1], k=3)
    print(f"the first test image is a {y_test[0]}; the three best guesses are {labels[0]}")
