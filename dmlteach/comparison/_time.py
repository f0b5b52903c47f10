"""From numbers, dates or dates written as text to the order of the rows in time."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from dmlteach._support.validation import Indices

_SHORT_YEARS = ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%b-%y"]  # not guessed by pandas


def ranks(time: pd.Series, name: str) -> Indices:
    """Number the different times from the earliest."""
    if not isinstance(time.iloc[0], str) or getattr(time.dtype, "ordered", False):
        return pd.factorize(time, sort=True)[0]
    codes, texts = pd.factorize(time.astype(str).str.strip(), sort=True)
    numbers = pd.to_numeric(texts, errors="coerce")
    readings = _readings(texts) if numbers.hasnans else [numbers]
    orders = [pd.factorize(reading, sort=True)[0] for reading in readings]
    if orders and all(np.array_equal(orders[0], order) for order in orders):
        return orders[0][codes]
    fault = "could have the day or the month first" if orders else "are not all dates of one form"
    raise ValueError(
        f"The values of {name}, such as {texts[0]!r} and {texts[-1]!r}, {fault}. Write them as "
        "2024-01-31, or as numbers."
    )


def _readings(texts: pd.Index) -> list[Any]:
    """Return the dates in each format that fits them all."""

    def read(form: str | None) -> Any:
        return pd.to_datetime(texts, format=form, utc=True, errors="coerce")

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if not (standard := read("ISO8601")).hasnans:
            return [standard]
        if texts.str.fullmatch(r"\d{4}[- ]?Q[1-4]").all():
            return [texts.str.replace(r"\D", "", regex=True)]
        guesses = [guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)]
        readings = (read(form) for form in [*guesses, *_SHORT_YEARS] if form)
        return [dates for dates in readings if not dates.hasnans]
