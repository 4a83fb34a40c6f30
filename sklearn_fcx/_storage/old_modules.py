"""The module names that released pickles hold.

Users put `FCXPreprocessor` inside their own models and pickle those, so the classes that it holds
must stay importable under these names, with their field names unchanged.
"""

import sys

from .._core import encoding, features
from .._tables import forms, schema

_OLD_NAMES = {"_encoding": encoding, "_feature": features, "_input": forms, "_schema": schema}


def register_old_modules() -> None:
    for name, module in _OLD_NAMES.items():
        sys.modules[f"sklearn_fcx.{name}"] = module
