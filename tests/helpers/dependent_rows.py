"""Made-up tables whose rows are not independent: visits of patients, and sales by the day."""

import numpy as np
import pandas as pd


def visits(patients=30, each=10, seed=0):
    """Each patient has a score of their own, and a height and a weight that recognise them."""
    rng = np.random.default_rng(seed)
    own = pd.DataFrame(rng.normal(size=(patients, 3)), columns=["height", "weight", "score"])
    table = own.loc[own.index.repeat(each)].rename_axis("patient").reset_index()
    table["dose"] = rng.normal(size=len(table))
    table["score"] = 3 * table["score"] + table["dose"] + rng.normal(0, 0.3, len(table))
    table["patient"] = [f"P{seed}-{number:02}" for number in table["patient"]]
    return table.sample(frac=1, random_state=seed).reset_index(drop=True).round(3)


def sales(days=300, drift=1.0, seed=0):
    """The level of the sales wanders by `drift` from day to day."""
    rng = np.random.default_rng(seed)
    price, level = rng.normal(size=days), np.cumsum(rng.normal(0.2 * drift, drift, days))
    dates = pd.date_range("2025-01-01", periods=days).strftime("%Y-%m-%d")
    sold = level - 2 * price + rng.normal(0, 0.3, days)
    table = pd.DataFrame({"date": dates, "price": price, "sold": sold})
    return table.sample(frac=1, random_state=seed).reset_index(drop=True).round(3)
