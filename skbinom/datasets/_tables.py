"""The tables that ship with the package."""

from importlib.resources import files

import pandas as pd


def _read(name: str) -> pd.DataFrame:
    with (files("skbinom.datasets") / "data" / name).open("rb") as file:
        return pd.read_csv(file)


def load_titanic() -> pd.DataFrame:
    """891 passengers and whether they ``Survived``. ``Age`` is missing for 177.

    The training file of Kaggle's competition, as packaged by Paul Hendricks (CC0).

    Returns
    -------
    DataFrame
        A row for each passenger: ``PassengerId``, ``Survived`` (0 or 1), ``Pclass``, ``Name``,
        ``Sex``, ``Age``, ``SibSp`` and ``Parch`` (relatives aboard), ``Ticket``, ``Fare``,
        ``Cabin`` and ``Embarked``.

    Examples
    --------
    >>> load_titanic().shape
    (891, 12)
    """
    return _read("titanic.csv")


def load_beetles() -> pd.DataFrame:
    """Flour beetles ``killed``, of a ``number`` exposed, at each log ``dose`` of a fumigant.

    From Bliss (1935), Annals of Applied Biology 22. The fumigant is carbon disulphide.

    Returns
    -------
    DataFrame
        A row for each of 8 doses.

    Examples
    --------
    >>> load_beetles().head(1)
         dose  number  killed
    0  1.6907      59       6
    """
    return _read("beetles.csv")


def load_yanny_laurel() -> pd.DataFrame:
    """People who heard ``yanny``, of a ``total``, by ``gender`` and ``age_group``.

    From a survey at the School of Mathematics and Statistics, University of Glasgow.

    Returns
    -------
    DataFrame
        A row for each of 6 groups.

    Examples
    --------
    >>> int(load_yanny_laurel().total.sum())
    52
    """
    return _read("yanny_laurel_grouped.csv")


def load_challenger() -> pd.DataFrame:
    """O-rings with ``damage``, of six, and launch ``temp`` (°F) on 23 earlier shuttle flights.

    From the Presidential Commission's report (1986) and Dalal, Fowlkes and Hoadley (1989).

    Returns
    -------
    DataFrame
        A row for each flight.

    Examples
    --------
    >>> load_challenger().head(1)
       temp  damage
    0    53       5
    """
    return _read("orings.csv")
