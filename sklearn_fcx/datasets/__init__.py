"""Tables to try the explainer on, each with rules that suit it.

A loader returns a :class:`~sklearn.utils.Bunch` with ``data``, ``target``, ``constraints``,
``ordinal_features`` and ``DESCR``, or, with ``return_X_y=True``, the first two.
"""

from ._adult import load_adult
from ._census import load_census
from ._folktables import load_folktables_adult
from ._german import load_german_credit
from ._law import load_law

__all__ = ["load_adult", "load_census", "load_folktables_adult", "load_german_credit", "load_law"]
