"""The Python half of the figures. test_browser.py runs their scripts."""

import base64
import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

from dmlteach import explore

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 2)), np.repeat(["pike", "carp"], 6)
FRAMES = RNG.normal(size=(3, 12, 2))
CALLS = {
    "ellipse": lambda: explore.ellipse(X, Y, [0, 0], X + 0.1, Y),
    "triplets": lambda: explore.triplets(X, Y),
    "first phase": lambda: explore.triplets(X, Y, C=None),
    "descent": lambda: explore.descent([[1, -1], [0, 0], [2, 1]]),
    "play": lambda: explore.play(FRAMES, Y),
}


def data_of(figure):
    return json.loads(re.search(r"const data = (.*);\n", figure.html)[1])


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_figure_is_self_contained_and_the_same_on_a_rerun(call):
    open_before = plt.get_fignums()
    shown, _ = DisplayFormatter().format(figure := call())
    assert shown == DisplayFormatter().format(call())[0]
    assert set(shown) == {"text/plain", "text/html", "image/png"}
    assert figure.png.startswith(b"\x89PNG")
    assert base64.b64encode(figure.png).decode() in figure.html
    assert re.findall(r"https?://[^\"]*", figure.html) == ["http://www.w3.org/2000/svg"]
    assert plt.get_fignums() == open_before  # or a notebook would show the picture twice


def test_the_film_keeps_the_shapes_and_the_classes():
    prototypes = 1e6 + FRAMES[:, :2] * 3
    data = data_of(explore.play(1e6 + FRAMES, Y, prototypes, ["pike", "eel"]))
    true = np.concatenate([1e6 + FRAMES, prototypes], axis=1).reshape(-1, 2)
    stored = np.reshape(data["frames"], (-1, 2))
    unit = np.ptp(true, axis=0).max() / 2000
    assert np.abs((stored - stored[0]) * unit - (true - true[0])).max() <= unit
    names = [data["names"][code] for code in data["y"] + data["prototypeY"]]
    assert names == [f"class {label}" for label in [*Y, "pike", "eel"]]


def test_a_caption_stays_text():
    captions = ["</script><b>", "$\\nosuch$", "<!--"]
    figure = explore.play(FRAMES, Y, captions=captions[1:] + captions[:1])
    assert figure.html.count("</script>") == 1 and "<!--" not in figure.html
    assert sorted(data_of(figure)["captions"]) == sorted(captions)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explore.play(X, Y), r"frames must have the shape \(2 to 200, 1 to 2000, 2\)"),
        (lambda: explore.play(FRAMES * np.nan, Y), "frames holds NaN"),
        (lambda: explore.play(FRAMES, Y[1:]), "y must hold 12 labels"),
        (lambda: explore.play(FRAMES, Y, FRAMES[1:], Y), r"prototypes must have the shape \(3,"),
        (lambda: explore.play(FRAMES, Y, FRAMES), "prototype_labels must hold 12 labels"),
        (lambda: explore.play(FRAMES, Y, captions=["one"]), "each of the 3 steps"),
        (lambda: explore.ellipse(X, Y, [0, 0, 0], X, Y), r"query must have the shape \(2\)"),
        (lambda: explore.triplets(np.ones((31, 2)), Y), "3 to 30"),
        (lambda: explore.triplets(X, Y, n_neighbors=5), "1, 2 or 3"),
        (lambda: explore.triplets(X, Y, C=-1), "C must be"),
        (lambda: explore.triplets(X, [0] * 12), "class"),
        (lambda: explore.descent(np.ones((13, 2))), "1 to 12"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
