"""A fitted explainer as one safetensors file: arrays, and a JSON document among them."""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy
import torch

from . import constraints as public_rules
from ._blackbox import BlackBox, Protocol, unwrap, with_own_cutoff
from ._codec import decode, encode
from ._density import Density
from ._engine import Knowledge
from ._files import write_atomically
from ._fitting import Fitted, make_preprocessor
from ._generator import Generator
from ._table import Table
from .constraints._functions import Derived, FunctionRule
from .constraints._rule import Rule
from .constraints._ruleset import as_rule_list
from .nn import FCX_VAE
from .nn._net import FCXNet

FORMAT = "sklearn_fcx.explainer"
VERSION = 1
_NETWORK = ("data_size", "encoded_size", "architecture", "n_goals", "mc_samples")
_DENSITY = ("values", "k_distance", "density", "factors")


def save(path: str | os.PathLike[str], params: dict[str, Any], fitted: Fitted) -> None:
    known, module = fitted.knowledge, fitted.net.module_
    rules, seed = as_rule_list(params["constraints"]), params["random_state"]
    plain = {
        name: value for name, value in params.items() if name not in ("blackbox", "constraints")
    }
    plain |= {"device": str(params["device"]), "random_state": seed if np.isscalar(seed) else None}
    document = {
        "params": plain,
        "rules": [_rule_record(rule) for rule in rules],
        "rule_outputs": _function_outputs(rules, Table(known.schema, fitted.probe)),
        "schema": known.schema,
        "protocol": known.blackbox.protocol,
        "immutable": module.d._encoding.immutable,
        "network": {name: getattr(module, name) for name in _NETWORK},
        "seed": known.seed,
        "history": fitted.history,
        "probe": fitted.probe,
    }
    arrays = {
        "document": np.frombuffer(json.dumps(encode(document)).encode(), np.uint8),
        "noise": known.generator.noise,
        "gumbel": known.generator.gumbel,
        "reference_scores": known.reference_scores,
        "combinations": known.combinations,
        "causal_graph": fitted.causal_graph.to_numpy(),
        "probe_scores": fitted.probe_scores,
        **{f"density.{name}": getattr(known.density, name) for name in _DENSITY},
        **{f"network.{name}": tensor.numpy() for name, tensor in module.state_dict().items()},
    }
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "version": str(VERSION), "sha256": _digest(arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, header))


def load(
    path: str | os.PathLike[str], model: Any, constraints: Any
) -> tuple[dict[str, Any], Fitted]:
    arrays = _read(Path(path))
    document = decode(json.loads(arrays["document"].tobytes()))
    schema, probe = document["schema"], document["probe"]
    rules = _restore_rules(document, as_rule_list(constraints), Table(schema, probe))
    blackbox = _recognise(model, document["protocol"], probe, arrays["probe_scores"])
    preprocessor = make_preprocessor(schema, blackbox.protocol.form, document["immutable"])
    module = FCX_VAE(
        d=preprocessor, immutables=0, generator=torch.Generator(), **document["network"]
    )
    module.load_state_dict(
        {name: torch.tensor(arrays[f"network.{name}"]) for name in module.state_dict()}
    )
    module._use_global_generator()
    knowledge = Knowledge(
        schema,
        blackbox,
        Generator.of(module, arrays["noise"], arrays["gumbel"]),
        Density(schema.features, *(arrays[f"density.{name}"] for name in _DENSITY)),
        arrays["reference_scores"],
        arrays["combinations"],
        document["seed"],
    )
    net = FCXNet(module.eval(), torch.nn.Identity()).initialize()
    graph = pd.DataFrame(arrays["causal_graph"], list(schema.columns), list(schema.columns))
    history = document["history"].rename_axis("epoch")
    fitted = Fitted(knowledge, net, history, graph, probe, arrays["probe_scores"])
    return document["params"] | {"constraints": rules or None}, fitted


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


def _recognise(model: Any, protocol: Protocol, probe: pd.DataFrame, scores: np.ndarray) -> BlackBox:
    blackbox = BlackBox(unwrap(model), protocol)
    classes = tuple(np.asarray(getattr(blackbox.model, "classes_", ())).tolist())
    if classes and classes != protocol.classes:
        raise ValueError(
            f"The model has the classes {list(classes)}, and the explainer was fitted for "
            f"{list(protocol.classes)}. Pass the fitted model, or fit a new explainer."
        )
    current = with_own_cutoff(blackbox, probe)
    if not np.allclose(blackbox.scores(probe), scores, 1e-4, 1e-5) or current is not blackbox:
        warnings.warn(
            "This model disagrees with the one that the explainer was fitted on. Answers are "
            "still verified against it, but may cost more or be missed. Fit again for the best.",
            stacklevel=4,
        )
    return current


def _rule_record(rule: Rule) -> list[Any]:
    positional, keywords = rule._arguments()
    return [type(rule).__name__, [None if callable(v) else v for v in positional], keywords]


def _function_outputs(rules: list[Rule], probe: Table) -> list[list[Any]]:
    """What each function says of some pairs of training rows, to tell it from another."""
    rows = np.arange(len(probe))
    shifted = np.roll(probe.origin, 1, axis=0)
    return [
        rule._call(probe, shifted, rows).tolist()
        for rule in rules
        if isinstance(rule, FunctionRule)
    ]


def _restore_rules(document: dict[str, Any], given: list[Rule], probe: Table) -> list[Rule]:
    records = document["rules"]
    needed = [r for r in records if issubclass(getattr(public_rules, r[0]), FunctionRule)]
    if [_rule_record(rule) for rule in given] not in (records, needed):
        saved = ", ".join(
            f"{n}({', '.join('...' if v is None else repr(v) for v in a)})" for n, a, _ in records
        )
        raise ValueError(
            f"The explainer was saved with the rules [{saved}], and load received {given}. Pass "
            "constraints= with the Derived and Custom rules, in order, or with the whole list."
        )
    functions = [rule for rule in given if isinstance(rule, FunctionRule)]
    pairs = zip(functions, _function_outputs(given, probe), document["rule_outputs"], strict=True)
    for rule, now, then in pairs:
        if not _same_outputs(pd.Series(now), pd.Series(then), isinstance(rule, Derived)):
            raise ValueError(
                f"{rule!r} gives other results than the function that was saved. Pass the same "
                "function; to change a rule, use set_params(constraints=...) after loading."
            )
    return [
        functions.pop(0)
        if record in needed
        else getattr(public_rules, record[0])(*record[1], **record[2])
        for record in records
    ]


def _same_outputs(now: pd.Series, then: pd.Series, numeric: bool) -> bool:
    known = now.notna()
    if not known.equals(then.notna()):
        return False
    now, then = now[known].infer_objects(), then[known].infer_objects()
    if numeric and now.dtype.kind in "iuf" and then.dtype.kind in "iuf":
        return bool(np.allclose(now, then, 1e-6, 0))
    return now.tolist() == then.tolist()
