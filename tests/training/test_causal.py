import numpy as np
import pandas as pd

from tests.helpers import at_least, fit

MODEL = at_least(lambda X: X["a"], 0)


def chain():
    a, *noise = np.random.default_rng(0).normal(size=(5, 2000))
    b = a + noise[0]
    kind = np.array(["x", "z", "y"])[np.digitize(noise[2], [-0.5, 0.5])]
    return pd.DataFrame({"a": a, "b": b, "c": noise[1] - b, "d": noise[2], "kind": kind})


def edges(explainer):
    links = explainer.causal_graph_.stack()
    return set(links.index[links])


def test_the_learned_graph_has_the_direct_links_and_no_others():
    links = {("a", "b"), ("b", "c"), ("d", "kind")}
    assert edges(fit(chain(), MODEL)) == links | {pair[::-1] for pair in links}


def test_levels_of_one_feature_are_never_linked():
    learned = edges(fit(pd.get_dummies(chain()), MODEL))
    assert ("d", "kind_x") in learned
    assert not [pair for pair in learned if all(name.startswith("kind") for name in pair)]


def test_a_given_graph_is_kept_as_pairs_or_as_a_frame():
    given = fit(chain(), MODEL, causal_graph=[("a", "b")])
    assert edges(given) == {("a", "b")}
    assert edges(fit(chain(), MODEL, causal_graph=given.causal_graph_)) == {("a", "b")}
    assert fit(chain(), MODEL, causal_graph=None).history_["causal"].eq(0).all()
