"""Make diabetes.csv, the table of `calibrant demo`. It needs scikit-learn."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

N_VISIBLE = 80

if __name__ == "__main__":
    features, progression = load_diabetes(return_X_y=True)
    table = load_diabetes(as_frame=True, scaled=False).data[["age", "sex", "bmi"]]
    table = table.astype({"age": int, "sex": int})
    table.insert(0, "patient", np.arange(1, len(table) + 1))
    table["predicted"] = cross_val_predict(Ridge(alpha=0.1), features, progression, cv=10).round(1)
    visible = np.random.default_rng(0).permutation(len(table)) < N_VISIBLE
    table["progression"] = np.where(visible, progression, np.nan)
    table.to_csv(Path(__file__).with_name("diabetes.csv"), index=False, float_format="%g")
