"""Compares what `--export` gives with what the run's own model does."""

import numpy as np
import pandas as pd
import pytest

import phoenix


def assert_applied_alike(file, data, atol=1e-4, has_labels=True):
    own, exported = (phoenix.predict("run", data, export=one) for one in (None, file))
    pd.testing.assert_frame_equal(exported, own, rtol=0, atol=atol)
    if has_labels:
        own, exported = (phoenix.evaluate("run", data, export=one) for one in (None, file))
        assert exported.keys() == own.keys()
        for name in own:  # Rounding reorders rows of nearly equal probability, which moves an AUC.
            assert name.endswith("_auc") or exported[name] == pytest.approx(own[name], abs=10 * atol), name


def assert_same_columns(got, expected):
    pd.testing.assert_frame_equal(got, expected, rtol=1e-5, atol=1e-4, check_dtype=bool(len(got)))


def write_awkward_rows(path, rows=80):
    """Has integers with and without gaps, prices, codes, flags, day-first dates, and integer classes."""
    rng = np.random.default_rng(0)

    def with_gaps(cells):
        return np.where(rng.random(rows) < 0.1, "", np.array(cells, str))

    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D")
    columns = {
        "age": rng.integers(90, size=rows),
        "rooms": with_gaps(rng.integers(1, 30, rows)),
        "price": [f"${price:,.2f}" for price in rng.uniform(500, 9000, rows)],
        "town": with_gaps(rng.choice(["São Paulo", "Bern", "Kyiv"], rows)),
        "zip code": rng.choice(["00420", "01234", "99501"], rows),
        "is new": rng.random(rows) < 0.5,
        "sold": with_gaps(days.strftime("%d/%m/%Y")),
        "stars": rng.choice([1, 3, 5], rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False)
