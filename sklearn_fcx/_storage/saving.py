"""A fitted explainer as one safetensors file: arrays, and a JSON document among them."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from .._core.density import Density
from .._core.shares import Shares
from .._explaining.preparing import Prepared
from .._explaining.pricing import as_cost_dict
from .._explaining.request import FittedState
from .._fitting.fitting import make_preprocessor
from .._fitting.result import FitResult, rebuilt_rows, watch_over
from .._messages import brief, brief_error, listing, warn
from .._models.ask.asking import Model
from .._models.ask.outputs import ModelProfile
from .._models.ask.profiling import recognise_model
from .._models.fingerprint import fingerprint
from .._models.read.read import ReadModel, with_reading
from .._models.retrained.models import set_up
from .._problem.equations import Equation
from .._problem.rule import Rule
from .._problem.ruleset import as_rule_list
from .._tables.made_up import anonymous, made_up_rows
from .._tables.schema import Schema
from .._tables.table import Table
from .codec import decode, encode
from .files import write_atomically
from .migrations import upgrade
from .rules import as_record, built, cost_outputs, restore_costs, restore_rules, rule_outputs
from .without_rows import coarse_menu, without_rows

FORMAT = "sklearn_fcx.explainer"
VERSION = 5
_PASSED_AGAIN = ("blackbox", "constraints", "costs")
_A_LIST = "a list"  # in place of the models
_MADE_UP_ROWS = 50
_DENSITY = ("values", "k_distance", "density", "factors")


def save(
    path: str | os.PathLike[str], params: dict[str, Any], result: FitResult, with_rows: bool
) -> None:
    """`params` are the estimator's, which `load` gives back."""
    state = result.state
    rules = as_rule_list(params["constraints"])
    with_rows &= state.has_rows
    form = state.model.profile.form
    if not with_rows:
        state = _summary_of(result, params)
        form = form.without_enums(_columns_with_fewer_levels(result.state.schema, state.schema))
    schema, form, rows = anonymous(state.schema, form, result.probe)
    model = replace(state.model, schema=schema, profile=replace(state.model.profile, form=form))
    probe = Table(schema, rows)
    probe_scores = result.probe_scores
    if not with_rows:
        probe = made_up_rows(schema, rows, _MADE_UP_ROWS if len(rows) else 0)
        _require_same_scores(result.state.model, model, probe)
    if len(probe) and (schema.passive_columns or not with_rows):
        probe, probe_scores = _usable_probe(probe, model, rules, params["costs"])
    network = None
    network_arrays: dict[str, Any] = {}
    if result.net is not None:
        from .._training.stored_network import stored_network

        network, network_arrays = stored_network(result.net.module_, state.proposer)
        if not with_rows and (menu := result.net.module_._menu) is not None:
            network_arrays["menu.value"] = coarse_menu(menu, result.state).value
    # These keys, like those of `arrays`, are the format's own words, and never change.
    document = {
        "params": _plain_params(params),
        "rules": [as_record(rule) for rule in rules],
        "rule_outputs": rule_outputs(rules, probe),
        "costs": {name: as_record(cost) for name, cost in as_cost_dict(params["costs"]).items()},
        "cost_outputs": cost_outputs(params["costs"], probe),
        "equations": {key: asdict(equation) for key, equation in state.equations.items()},
        "limits_whole_change": state.limits_whole_change,
        "invariants": None if state.invariants is None else list(map(as_record, state.invariants)),
        "schema": schema,
        "protocol": model.profile,
        "was_read": isinstance(state.read, ReadModel),
        "immutable": result.preprocessor._encoding.immutable,
        "network": network,
        "is_trained_briefly": state.is_trained_briefly,
        "seed": state.seed,
        "n_retrained": len(state.retrained.estimators) if state.retrained else 0,
        "history": result.history,
        # A made-up row may be a real one by chance, so `load` makes them up again.
        "probe": probe.frame
        if with_rows
        else probe.frame.iloc[:, schema.passive_columns].to_dict("list"),
        "identity": state.identity,
        "is_summary": state.common is None,
    }
    arrays = {
        "document": np.frombuffer(_readable_json(document), np.uint8),
        **network_arrays,
        "reference_scores": state.reference_scores,
        "combinations": state.combinations,
        "causal_graph": result.causal_graph.to_numpy(),
        "edges": state.edges,
        "probe_scores": probe_scores,
        **{f"shares.{j}": np.array([s.points, s.shares]) for j, s in enumerate(state.shares)},
        **{f"common.{j}": values for j, values in enumerate(state.common or ())},
        **{f"density.{name}": getattr(state.density, name) for name in _DENSITY},
    }
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "version": str(VERSION), "sha256": _digest(arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, header))


def _summary_of(result: FitResult, params: dict[str, Any]) -> FittedState:
    invariants = params["invariants"] if isinstance(params["invariants"], list) else []
    rules = [*as_rule_list(params["constraints"]), *invariants]
    costs = as_cost_dict(params["costs"]).values()
    given = [
        list(map(as_record, [*rules, *costs])),
        params["ordinal_features"],
        params["threshold"],
    ]
    frozen = list(result.preprocessor._encoding.immutable)
    return without_rows(result.state, rules, frozen, repr(given))


def _columns_with_fewer_levels(whole: Schema, summary: Schema) -> list[int]:
    pairs = zip(whole.features, summary.features, strict=True)
    return [old.columns[0] for old, new in pairs if old.levels != new.levels]


def _require_same_scores(whole: Model, summary: Model, probe: Table) -> None:
    """Some models read a categorical column by its codes, which move if a category goes."""
    dtypes = {}
    for c in _columns_with_fewer_levels(whole.schema, summary.schema):
        dtypes[whole.schema.columns[c]] = whole.schema.dtypes[c]
    if not dtypes or not len(probe):
        return
    try:
        expected = whole.scores(probe.frame.astype(dtypes))
    except (RuntimeError, ValueError):  # it takes only real identifiers
        return
    if whole.profile.repeatable and not np.allclose(summary.scores(probe.frame), expected):
        raise ValueError(
            f"Some levels of {listing(dtypes)} are so rare that they could point to a person, and "
            "the model needs them in the dtype. Merge rare levels, or save with rows=True."
        )


def _usable_probe(
    probe: Table, model: Model, rules: list[Rule], costs: Any
) -> tuple[Table, np.ndarray]:
    """The made-up rows and their scores; no rows if the user's code takes only real identifiers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            rule_outputs(rules, probe)
            cost_outputs(costs, probe)
            return probe, model.scores(probe.frame)
    except (RuntimeError, ValueError):
        return probe.take(slice(0, 0)), np.zeros((0, 1))


def _plain_params(params: dict[str, Any]) -> dict[str, Any]:
    if isinstance(params["target"], tuple | list) and any(map(callable, params["target"])):
        raise ValueError(
            "target holds a function, which cannot be saved. Before saving, call "
            "set_params(target=(low, high)) with numbers, and pass the function to explain."
        )
    if callable(params["threshold"]):
        raise ValueError(
            "threshold is a function, which cannot be saved. Write it as an expression, such as "
            "'0.8 if amount > 25000 else 0.72'."
        )
    plain = {name: value for name, value in params.items() if name not in _PASSED_AGAIN}
    if isinstance(params["invariants"], list | tuple):
        plain["invariants"] = list(map(as_record, params["invariants"]))
    plain["device"] = str(params["device"])
    if isinstance(params["retrained"], list | tuple):
        plain["retrained"] = _A_LIST
    if not np.isscalar(params["random_state"]):
        plain["random_state"] = None
    return plain


def load(
    path: str | os.PathLike[str], blackbox: Any, constraints: Any, costs: Any, retrained: Any
) -> tuple[dict[str, Any], FitResult]:
    arrays = _read(Path(path))
    document = decode(json.loads(arrays["document"].tobytes()))
    upgrade(document, arrays)
    schema = document["schema"]
    if isinstance(document["probe"], dict):  # only the made-up dates and identifiers
        like = pd.DataFrame(document["probe"], dtype=object)
        probe = made_up_rows(schema, like, len(arrays["probe_scores"]))
    else:
        probe = Table(schema, document["probe"])
    sample = rebuilt_rows(probe, arrays["density.values"])
    prepared = Prepared(schema.columns)
    given = prepared.named(as_rule_list(constraints), lambda: sample.frame)
    given = prepared.set_up(given, document["protocol"].form, lambda: sample)
    rules = restore_rules(document["rules"], document["rule_outputs"], given, probe)
    costs = restore_costs(document["costs"], document["cost_outputs"], costs, probe)
    model, is_same = _recognise(blackbox, document["protocol"], probe, arrays["probe_scores"])
    # Made-up dates and identifiers cannot show whether a model uses the real ones. `fit` saw that.
    read: ReadModel | str = "it may use a date or an identifier, and the file holds none to try"
    if not schema.passive_columns or (is_same and document["was_read"]):
        model, read = with_reading(model, sample)
    others = _retrained_again(retrained, document["n_retrained"])
    preprocessor = make_preprocessor(schema, document["protocol"].form, document["immutable"])
    net = proposer = None
    if document["network"] is not None:
        from .._training.stored_network import loaded_network

        net, proposer = loaded_network(document["network"], arrays, preprocessor)
    features = range(len(schema.features))
    density = {name: arrays[f"density.{name}"] for name in _DENSITY}
    state = FittedState(
        schema=schema,
        model=model,
        read=read,
        proposer=proposer,
        density=Density(schema.features, **density),
        reference_scores=arrays["reference_scores"],
        combinations=arrays["combinations"],
        shares=tuple(Shares(*arrays[f"shares.{j}"]) for j in features),
        common=None if document["is_summary"] else tuple(arrays[f"common.{j}"] for j in features),
        equations={key: Equation(**fields) for key, fields in document["equations"].items()},
        limits_whole_change=document["limits_whole_change"],
        edges=arrays["edges"],
        is_trained_briefly=document["is_trained_briefly"],
        seed=document["seed"],
        fingerprint=fingerprint(model, probe.frame),
        identity=document["identity"],
        invariants=_rules_of(document["invariants"]),
        retrained=set_up(others, model, read, sample) if others else None,
    )
    names = list(schema.columns)
    result = FitResult(
        state=state,
        preprocessor=preprocessor,
        net=net,
        history=document["history"].rename_axis("epoch"),
        causal_graph=pd.DataFrame(arrays["causal_graph"], names, names),
        probe=probe.frame,
        probe_scores=arrays["probe_scores"],
        prepared=prepared,
        watch=watch_over(blackbox, state, prepared),
    )
    params = document["params"] | {"constraints": rules or None, "costs": costs or None}
    params["invariants"] = _rules_of(params["invariants"])
    if params.get("retrained") == _A_LIST:
        params["retrained"] = others
    return params, result


def _rules_of(stored: Any) -> Any:
    """The rules of a list of records. None and "auto" stay as they are."""
    return list(map(built, stored)) if isinstance(stored, list) else stored


def _retrained_again(given: Any, n_saved: int) -> list[Any]:
    if given is not None and not isinstance(given, list | tuple):
        raise ValueError(f"retrained is {brief(given)}. Give a list of fitted models.")
    if n_saved and not given:
        raise ValueError(
            f"This explainer had {n_saved} retrained models, which the file does not hold. Store "
            "explainer.retrained_ beside your model, and pass it: load(..., retrained=models)."
        )
    return list(given or ())


def _readable_json(document: dict[str, Any]) -> bytes:
    """Read the document back first, so that nothing is written that `load` would refuse."""
    content = json.dumps(encode(document)).encode()
    try:
        decode(json.loads(content))
    except Exception as error:
        dtypes = sorted(set(map(str, document["schema"].dtypes)))
        raise TypeError(
            f"This table cannot be saved so that it loads ({brief_error(error)}). Its dtypes are "
            f"{dtypes}: convert unusual ones to text, numbers or dates, and fit again."
        ) from error
    return content


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _read(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Give the path that save wrote.")
    damaged = f"{path} is damaged, or was not written by FCXCounterfactualExplainer.save."
    try:
        with safetensors.safe_open(path, "np") as file:
            header = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{damaged} ({error})") from None
    if header.get("format") != FORMAT or not header.get("version", "").isdigit():
        raise ValueError(damaged)
    if int(header["version"]) > VERSION:
        raise ValueError(
            f"{path} has format version {header['version']}, and this release reads up to "
            f"{VERSION}. Upgrade sklearn_fcx."
        )
    if header.get("sha256") != _digest(arrays):
        raise ValueError(f"{damaged} (Its checksum does not match.)")
    return arrays


def _recognise(
    model: Any, profile: ModelProfile, probe: Table, scores: np.ndarray
) -> tuple[Model, bool]:
    """The model, set up to be asked, and whether it is known to be the one that was fitted."""
    asked = recognise_model(model, profile, probe)
    if not len(probe):
        return asked, False
    is_same = (
        np.allclose(asked.scores(probe.frame), scores, 1e-4, 1e-5) and asked.profile == profile
    )
    if asked.profile.repeatable and not is_same:
        warn(
            "This model disagrees with the one that the explainer was fitted on. Answers are "
            "still verified against it, but may cost more or be missed. Fit again for the best."
        )
    return asked, is_same
