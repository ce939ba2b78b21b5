"""Compares a forest, a support vector machine and a linear model."""

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC


def main() -> object:
    features, classes = make_classification(7000, 40, n_informative=15, random_state=0)
    forest = RandomForestClassifier(30, random_state=0).fit(features, classes)
    machine = SVC().fit(features, classes)
    linear = LogisticRegression().fit(features, classes)
    scores = [model.score(features, classes) for model in (forest, machine, linear)]
    return scores


if __name__ == "__main__":
    print(main())
