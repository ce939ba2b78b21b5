"""Fits and scores a boosted ensemble of trees."""

from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier


def main() -> object:
    features, classes = make_classification(120_000, 40, n_informative=20, random_state=0)
    model = HistGradientBoostingClassifier(max_iter=50, early_stopping=False, random_state=0)
    model.fit(features, classes)
    return float(model.score(features, classes))


if __name__ == "__main__":
    print(main())
