"""What each column is: a feature, the groups, the time, or something to leave out.

`assign` decides that for `load_file`, `compare` and the command alike, by the rules that
docs/your-data.md prints. What the user says wins; what is certain is decided; the rest is asked.
No rule looks at the order of the rows.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmlteach._support.validation import Indices
from dmlteach.files import evidence
from dmlteach.files.advice import argument
from dmlteach.files.cells import (
    LABEL_NAMES,
    are_gaps,
    as_ids,
    as_levels,
    holds_numbers,
    is_amount,
    is_date,
    mostly,
)

FEATURE, GROUPS, TIME, DROPPED = "feature", "groups", "time", "dropped"
EXCLUDED, IDENTIFIER, COPY = "excluded by the file", "identifier", "copy of the labels"
REASONS = {
    EXCLUDED: "is not among the file's inputs, or is declared to be a string",
    COPY: "has one value for each class, or otherwise repeats the labels",
} | dict.fromkeys([IDENTIFIER, GROUPS], "seems only to number or name the rows")

SUBJECTS = (
    "animal author client customer donor mrn participant patient person respondent speaker "
    "student subj subject user usubj"
)
COUNTERS = "case idx index key name no nr num number obs observation rec record row sample serial #"
_COUNTERS = tuple(COUNTERS.split())
_ENDING = "id|no|nr|nbr|num|number|#|name|code"
_SUBJECT = re.compile(rf"(id ?)?({SUBJECTS.replace(' ', '|')})( ?({_ENDING}))?")
_INDEX = re.compile(r"|index|level_\d+|Unnamed: \d+(\.\d+)*|\.\.\.1")  # from pandas, or readr
_ID_HINT = re.compile(
    rf"id .*|.*id( ?({_ENDING}|\d+))?|(index|row ?names?|unnamed)( [xy\d]+)*|level \d"
)
_ROLE_BY_OPTION = {"keep": FEATURE, "drop": DROPPED, "groups": GROUPS, "time": TIME}
_WHEN = {
    "time": "if the model is to predict later rows from earlier ones",
    "groups": "if rows that share a value belong together, as one patient's do",
    "drop": "to leave it out",
    "keep": "to keep it, if new rows will have it before their class is known",
}
_EITHER, _ANY = ("drop", "keep"), ("groups", "drop", "keep")
MIN_GROUPS, MAX_LEVELS, _MIN_ROWS_TO_ASK = 5, 50, 30


class Question(NamedTuple):
    """Why a column is in doubt, and the options that would settle it."""

    finding: str
    options: tuple[str, ...]


class Roles(NamedTuple):
    roles: dict[Any, str]  # for a column in doubt, its role until the question is answered
    questions: dict[Any, Question]
    notes: list[str]


def listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if np.isscalar(names) else list(names)


def told(**options: Collection[Any]) -> dict[Any, str]:
    """Return the roles that the user gave, from the columns that each option names."""
    roles: dict[Any, str] = {}
    for option, names in options.items():
        for name in names:
            if roles.setdefault(name, _ROLE_BY_OPTION[option]) != _ROLE_BY_OPTION[option]:
                raise ValueError(f"column {name!r} is named in {option} and in another option.")
    return roles


def ask(questions: Mapping[Any, Question]) -> None:
    """Stop with all the questions at once, if there are any."""
    asked = []
    for name, (finding, options) in questions.items():
        asked.append(f"column {name!r} {finding}. {'Add one of' if options[1:] else 'Add'}:")
        asked += [f"    {argument(option, name)} {_WHEN[option]}" for option in options]
    if len(questions) > 1:
        asked.insert(0, f"{len(questions)} columns are in doubt. Please say what each is.")
    if asked:
        raise ValueError("\n".join(asked))


def assign(
    columns: Mapping[Any, pd.Series],
    y: Any,
    label: Any,
    given: Mapping[Any, str],
    index: Collection[Any] = (),
    groups: Any = None,
    has_time: bool = False,
    dates: Collection[Any] = (),
) -> Roles:
    """Give each column its role.

    ``label`` names y; ``given`` holds the roles that the user or the file gave; ``index`` names the
    columns that are an index, and ``dates`` those declared to be dates; and ``groups`` holds each
    row's group, if the user gave them.
    """
    roles, questions, notes = dict(given), dict[Any, Question](), list[str]()
    codes = pd.factorize(y)[0]
    values = {name: _comparable(column) for name, column in columns.items() if name not in given}
    dummies = evidence.other_dummies(values, codes, label)
    repeating = []
    for name, column in values.items():
        is_identifier = name in index or _is_identifier(str(name), column)
        roles[name] = IDENTIFIER if is_identifier else FEATURE
        is_text_of_dates = column.dtype == object and mostly(is_date, _distinct(column))
        if name in dates or is_dated(columns[name]) or is_text_of_dates:
            options = ("drop",) if has_time else ("time", "drop")
            questions[name] = Question("holds dates or times", options)
        elif name in dummies or _is_copy(str(name), column, y, codes):
            roles[name] = COPY
        elif is_identifier and name not in index and _has_fractions(column):
            roles[name] = FEATURE
            questions[name] = Question("is named like an id, but has fractions", _EITHER)
        elif is_identifier:
            if MIN_GROUPS <= as_ids(columns[name]).nunique() < len(y):
                repeating.append(name)
        elif _numbers_the_rows(column):
            roles[name] = IDENTIFIER

    if groups is None and len(repeating) == 1:
        roles[repeating[0]], groups = GROUPS, as_ids(columns[repeating[0]])
    elif groups is None:
        finding = "could give the groups, and so could another column"
        questions |= dict.fromkeys(repeating, Question(finding, _ANY))

    features = {n: v for n, v in values.items() if roles[n] == FEATURE and n not in questions}
    # Count identical rows once, since a repeated row repeats its id too.
    is_new = evidence.first_copies([*features.values(), codes])
    group_codes = None if groups is None else evidence.numbered(groups)[is_new]
    for name, column in features.items():
        tally = evidence.Tally(column[is_new], codes[is_new], group_codes)
        if evidence.marks_off_classes(column, codes, is_new):
            finding = "has one value, or is blank, in just the rows of some classes"
            questions[name] = Question(finding, _EITHER)
        elif column.dtype != object and evidence.may_be_row_numbers(column, tally.all_differ):
            questions[name] = Question("looks like row numbers", _EITHER)
        elif doubt := _why_like_an_id(str(name), column, tally):
            may_group = groups is None and not tally.all_differ
            questions[name] = Question(doubt, _ANY if may_group else _EITHER)
        if name in questions and len(y) < _MIN_ROWS_TO_ASK:
            remedy = f"If it is no feature, pass {argument('drop', name)}."
            notes.append(f"column {name!r} {questions.pop(name).finding}. {remedy}")
    in_doubt = {name: questions[name] for name in columns if name in questions}
    return Roles({name: roles[name] for name in columns}, in_doubt, notes)


def _comparable(column: pd.Series) -> Any:
    """Return floats or text, with NaN for a gap, whatever type held the values."""
    if holds_numbers(column):
        numbers = column.astype("Float64") if column.dtype == object else column
        return numbers.to_numpy(np.float64, na_value=np.nan)
    text = as_levels(column).mask(are_gaps)
    numbers = pd.to_numeric(text, errors="coerce")
    if column.dtype != "category" and numbers.count() == text.count():
        return numbers.to_numpy(np.float64)
    return text.to_numpy(object)


def _distinct(column: Any) -> Any:
    return pd.unique(column[pd.notna(column)])


def _is_text(column: Any) -> bool:
    """Return whether a column is text, and not mostly numbers with units or typing errors.

    Such numbers are refused later. Categories that are all digits count as text.
    """
    if column.dtype != object:
        return False
    return all(map(str.isdigit, _distinct(column))) or not mostly(is_amount, _distinct(column))


def _has_fractions(column: Any) -> bool:
    return column.dtype != object and bool(np.any(column > np.floor(column)))


def is_dated(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def may_name_subjects(name: str) -> bool:
    return any(names.fullmatch(_words(name)) for names in (_SUBJECT, _ID_HINT))


def _words(name: str) -> str:
    """Turn "PassengerId" or "passenger_ID" into "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("([a-z])([A-Z])", r"\1 \2", name).lower()))


def _is_identifier(name: str, column: Any) -> bool:
    if _INDEX.fullmatch(name) or _words(name).split()[-1:] == ["id"]:
        return True
    # With fewer values, `student` may be yes or no.
    return bool(_SUBJECT.fullmatch(_words(name))) and len(_distinct(column)) >= MIN_GROUPS


def _is_copy(name: str, column: Any, y: Any, codes: Indices) -> bool:
    tally = evidence.Tally(column, codes)
    if name.casefold() in LABEL_NAMES and tally.is_nested() and tally.n_values < len(codes):
        return True
    return tally.recodes_the_classes() or np.array_equal(column, y)


def _numbers_the_rows(column: Any) -> bool:
    """Return whether the values all differ, and are texts or consecutive whole numbers."""
    distinct = _distinct(column)
    if not MIN_GROUPS <= len(distinct) == pd.notna(column).sum():
        return False
    if column.dtype == object:
        return _is_text(column)
    is_count = not _has_fractions(column) and np.ptp(distinct) == len(distinct) - 1
    return bool(is_count and 2 * len(distinct) > len(column))


def _why_like_an_id(name: str, column: Any, tally: evidence.Tally) -> str | None:
    """Return why a feature may be an id, or None. ``tally`` counts its distinct rows."""
    if (n_values := len(_distinct(column))) < evidence.MIN_VALUES or _has_fractions(column):
        return None
    if _is_text(column) and n_values > max(MAX_LEVELS, len(column) / 2):
        return "has text that differs in most rows, as names do"
    if may_name_subjects(name) or (tally.all_differ and _words(name).endswith(_COUNTERS)):
        return f"has {n_values:,} values, and a name like an id's"
    if (column.dtype != object or _is_text(column)) and tally.gives_the_class():
        return f"has {n_values:,} values, and alone gives the class"
    return None
