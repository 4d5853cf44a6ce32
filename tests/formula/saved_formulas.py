"""Fitted formulas, and what they gave. Run with the release whose format is to be kept::

python tests/formula/saved_formulas.py FILE
"""

import pickle
import sys
from pathlib import Path

from skbinom import Formula, datasets

FORMULAS = [
    "bs(Fare, df=5) + poly(SibSp, 2) * Sex",
    "cr(Fare, df=3) + I(center(Fare) * scale(`family size`))",
    "C(Pclass, contr.sum) * Sex + C(Embarked, contr.treatment('S'))",
    "0 + Embarked:C(Pclass, contr.poly) + C(Pclass, levels=[3, 2, 1, 0])",
    "deck + deck:Fare + alone + C(alone) + I(deck >= 'middle')",
    "I(SibSp ^ 2) + np.log1p(Fare) + C(Fare > 20) + Sex.apply(lambda s: len(s))",
]


def passengers():
    table = datasets.load_titanic().dropna(subset="Embarked")
    deck = table.Pclass.astype("category").cat.rename_categories(["upper", "middle", "lower"])
    return table.assign(
        deck=deck.cat.reorder_categories(["lower", "middle", "upper"], ordered=True),
        alone=table.SibSp + table.Parch == 0,
        **{"family size": table.SibSp + table.Parch + 1},
    )


if __name__ == "__main__":
    X = passengers()
    fitted = [Formula(text).fit(X) for text in FORMULAS]
    saved = [(formula, formula.transform(X[:20]).to_dict("list")) for formula in fitted]
    Path(sys.argv[1]).write_bytes(pickle.dumps(saved))
