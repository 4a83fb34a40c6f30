"""The estimator."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._explaining.compiling import compile_kernels
from ._explaining.judging import Trial
from ._explaining.pricing import as_cost_dict
from ._explaining.quality import mean_score
from ._explaining.request import ExplainSettings, effects_of, invariants_of, make_rules, solver_name
from ._explaining.task import Task, make_task
from ._fitting import fitting
from ._fitting.draft.using import beside
from ._fitting.result import FitResult, with_models_as_they_are
from ._messages import NoCounterfactualWarning, brief, check_flag, check_number, check_share, warn
from ._models.ask.adapters import is_unfitted
from ._models.ask.profiling import profile_like
from ._parameters import FittedWith, explain_settings, training_settings
from ._problem.draft import split_draft
from ._problem.ruleset import as_rule_list, with_rules_of_call
from ._results.assembly import assemble
from ._results.explanation import Explanation
from ._results.from_json import is_reply, read_reply, require_n_rows, trial_of_reply
from ._results.rulebook import rulebook
from ._results.stored_call import with_stored_arguments
from ._storage import saving
from ._tables.forms import first_rows, is_record, record_columns
from ._tables.table import Table


class _AsFitted:
    """The default of an argument for which None has a meaning of its own."""

    def __repr__(self) -> str:
        return "<fitted>"


_FITTED: Any = _AsFitted()
_UNFITTED_BY_GRID = (
    "The blackbox that was set is not fitted, as a grid search un-fits the models in its grid. A "
    "copy is fitted on X and y, and kept in blackbox_. To explain your own fitted models, wrap "
    "each in sklearn.frozen.FrozenEstimator."
)


class FCXCounterfactualExplainer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Find the cheapest believable change to a row that turns a model's decision.

    A conditional VAE, trained against the model, proposes changes, and a search refines them.
    Every answer has been accepted by the model and by every rule, exactly as it is returned.

    Most uses need only the first eight parameters. The others follow in groups: the goal, the
    table, which answer is best, the search, the generator and the machine.

    Parameters
    ----------
    blackbox : estimator, torch module or callable, default=None
        The fitted model, or a function from rows to probabilities. It receives rows in the
        form given to :meth:`fit`, which also takes it. ``clone`` keeps it fitted. Of an estimator
        that is not fitted, :meth:`fit` fits a clone on ``X`` and ``y``.
    target : label, set of labels or (low, high), default=None
        The class wanted, or any of a set; ``None`` flips each row to its runner-up class. For a
        regressor, an interval of numbers or per-row values, with ``None`` for an open end.
    threshold : float or str, default=None
        The probability that ``target`` must reach. With ``None``, ``predict`` decides. It may be an
        expression of the changed row, such as ``"0.8 if amount > 25000 else 0.72"``.
    constraints : list of rules, "draft" or a draft, default=None
        From :mod:`sklearn_fcx.constraints`. With ``"draft"``, ``fit`` uses
        :func:`~sklearn_fcx.inspection.draft_rules`. A draft may stand in the list too, and then
        covers the columns that the other rules do not name.
    ordinal_features : dict, default=None
        The levels of each ordered column, lowest first; an inner list ties levels. Ordered
        categoricals need no entry.
    robustness : float, default=None
        Prefer answers that this share of retrained models would accept too, such as 0.9. Where
        there is none, the most robust valid answer is returned. See :doc:`/robustness`.
    max_epochs : int or "auto", default="auto"
        How long the generator trains. ``"auto"`` is brief where a solver reads the model and
        refines the draws, and longer otherwise; see :doc:`/solvers`. 0 needs no torch.
    random_state : int, RandomState or None, default=None
        One seed gives one answer.

    Other Parameters
    ----------------
    headroom : float, default=0.0
        **The goal.**
        Answers clear the target by this much probability, or prediction units for a regressor.
    retrained : "auto", int or list of fitted models, default="auto"
        How many clones of the model ``fit`` refits on bootstrap samples of ``(X, y)``, or the
        models themselves. ``"auto"`` is none without ``robustness``, and 49 or more with it.
    categorical_features : list, default=None
        **The table.**
        Columns to treat as categorical, besides text, category and bool columns.
    feature_ranges : dict, default=None
        ``(low, high)`` by column, in place of its training range.
    fill_missing : bool, default=False
        Whether an answer may supply a value that is missing.
    costs : dict, default=None
        **Which answer is best.**
        By feature, a cost from :mod:`sklearn_fcx.costs`, or a function of before and after.
    feature_weights : dict, default=None
        A factor on the cost of changing each named column.
    change_cost : float, default=0.1
        Added to the objective for each changed feature.
    plausibility : float or None, default=0.95
        Prefer answers whose Local Outlier Factor is within this quantile of the training
        rows', or no worse than the row's own. ``None`` takes the cheapest.
    invariants : "auto", None or list of rules, default="auto"
        What practically always holds in the table, such as ``passed <= enrolled``. A plausible
        answer keeps those that its own row keeps. ``"auto"`` learns them.
    solver : {"auto", "search", "direct", "exact"}, default="auto"
        **The search.**
        ``"search"`` only asks the model. ``"direct"`` reads its trees or weights, and proves most
        answers. ``"exact"`` works far longer on the rest. ``"auto"`` reads the model if it can;
        see :doc:`/solvers`.
    refine : bool, default=True
        Whether the solver goes on from the draws. If not, each answer is a draw, and the model
        sees at most ``n_proposals`` of them for each option.
    max_evaluations : int or "auto", default="auto"
        The most rows that the model is shown for each query row, at least 10. ``"auto"`` allows
        1,500 for each option asked for, and more on very wide tables.
    n_proposals : int, default=32
        Draws from the generator for each row.
    architecture : {"residual", "published"}, default="residual"
        **The generator.**
        The generator. It decides what ``"auto"`` means below; see :doc:`/method`.
    n_examples : int or "auto", default="auto"
        Training rows that ``fit`` solves, for the generator to learn from. ``"auto"`` is up to
        1,500, or 700 if the model cannot be read, and fewer for a wide table or a short training.
        0 trains from the surrogate alone.
    causal_graph : "auto", None, list of (cause, effect) or DataFrame, default="auto"
        What follows from what. Each effect gets a learned ``Follows`` rule; see :doc:`/causes`.
        ``"auto"`` makes no rule. It only links the features that the generator should move
        together, by their partial correlations.
    latent_dim : int, default=10
        Size of the latent code.
    mc_samples : int or "auto", default="auto"
        Draws for each row in training.
    margin : float or "auto", default="auto"
        How far past the decision boundary training aims.
    n_neighbors : int, default=20
        Neighbours in the LOF term. A generator that learns from solved rows uses it for the latent
        codes alone, and judges its decoded rows as ``plausibility`` does.
    validity_weight, feasibility_weight, sparsity_weight : float or "auto", default="auto"
        Weights of these loss terms, relative to proximity.
    causal_weight, lof_weight : float or "auto", default="auto"
        The weights of these two terms, likewise.
    batch_size : int or "auto", default="auto"
        Rows in a training step.
    learning_rate : float or "auto", default="auto"
        For Adam.
    device : str, default="cpu"
        **The machine.**
        Where to train. Explaining always runs on the CPU.
    n_jobs : int, default=None
        joblib workers that share the refits, and the chunks of a large query.
    verbose : int, default=0
        1 shows progress bars.

    Attributes
    ----------
    blackbox_ : estimator, torch module or callable
        The model that is explained.
    preprocessor_ : FCXPreprocessor
        The network's encoding.
    net_ : skorch.NeuralNet or None
        Its ``module_`` is the trained :class:`~sklearn_fcx.nn.FCX_VAE`. None with ``max_epochs=0``.
    history_ : DataFrame
        Each unweighted loss term, and the total ``loss``, by epoch.
    causal_graph_ : DataFrame
        True where the column's feature follows the row's.
    effects_ : dict
        For the effect of each ``Follows`` rule, a dict of its causes' mean slopes.
    invariants_ : list of rules
        Those that were learned, or given. Their reprs can be pasted into ``constraints``.
    retrained_ : list
        The retrained models.
    solver_ : str
        The solver in use.
    classes_ : ndarray or None
        The model's classes; ``None`` for a regressor.
    n_features_in_ : int
        Number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if these are all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_fcx import FCXCounterfactualExplainer
    >>> from sklearn_fcx.constraints import Immutable
    >>> X = pd.DataFrame({"age": range(20, 60), "hours": range(10, 50)})
    >>> def model(rows):
    ...     return (rows["age"] + rows["hours"] >= 70).astype(float)
    >>> explainer = FCXCounterfactualExplainer(
    ...     target=1, constraints=[Immutable("age")], plausibility=None, max_epochs=5
    ... ).fit(X, blackbox=model)
    >>> print(explainer.explain({"age": 30, "hours": 25}).describe(position=0))
    Row 0: to reach prediction = 1
    - Raise hours from 25 to 40
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"blackbox": True}
    __metadata_request__score: ClassVar[dict[str, Any]] = {"sample_weight": None}

    def __init__(
        self,
        blackbox: Any = None,
        *,
        target: Any = None,
        threshold: float | str | None = None,
        headroom: float = 0.0,
        robustness: float | None = None,
        retrained: Any = "auto",
        fill_missing: bool = False,
        categorical_features: Any = None,
        ordinal_features: Any = None,
        constraints: Any = None,
        feature_ranges: Any = None,
        causal_graph: Any = "auto",
        costs: Any = None,
        feature_weights: Any = None,
        change_cost: float = 0.1,
        plausibility: float | None = 0.95,
        n_proposals: int = 32,
        n_examples: int | str = "auto",
        solver: str = "auto",
        refine: bool = True,
        max_evaluations: int | str = "auto",
        architecture: str = "residual",
        latent_dim: int = 10,
        mc_samples: int | str = "auto",
        margin: float | str = "auto",
        n_neighbors: int = 20,
        validity_weight: float | str = "auto",
        feasibility_weight: float | str = "auto",
        sparsity_weight: float | str = "auto",
        causal_weight: float | str = "auto",
        lof_weight: float | str = "auto",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        device: Any = "cpu",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
        invariants: Any = "auto",
    ) -> None:
        self.blackbox = blackbox
        self.target = target
        self.threshold = threshold
        self.headroom = headroom
        self.robustness = robustness
        self.retrained = retrained
        self.fill_missing = fill_missing
        self.categorical_features = categorical_features
        self.ordinal_features = ordinal_features
        self.constraints = constraints
        self.feature_ranges = feature_ranges
        self.causal_graph = causal_graph
        self.costs = costs
        self.feature_weights = feature_weights
        self.change_cost = change_cost
        self.plausibility = plausibility
        self.n_proposals = n_proposals
        self.n_examples = n_examples
        self.solver = solver
        self.refine = refine
        self.max_evaluations = max_evaluations
        self.architecture = architecture
        self.latent_dim = latent_dim
        self.mc_samples = mc_samples
        self.margin = margin
        self.n_neighbors = n_neighbors
        self.validity_weight = validity_weight
        self.feasibility_weight = feasibility_weight
        self.sparsity_weight = sparsity_weight
        self.causal_weight = causal_weight
        self.lof_weight = lof_weight
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state
        self.invariants = invariants

    def fit(self, X: Any, y: Any = None, blackbox: Any = None) -> Self:
        """Learn the table, and train the generator against the model.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            Rows like those that the model was trained on; pandas or polars.
        y : array of shape (n_samples,), default=None
            Checks the model, names the classes of a function or torch module, and is what
            clones are retrained on.
        blackbox : estimator, torch module or callable, default=None
            Takes precedence over the constructor's.

        Returns
        -------
        self
        """
        model = self.blackbox if blackbox is None else blackbox
        if y is not None and not hasattr(y, "predict") and is_unfitted(model, first_rows(X)):
            if blackbox is None and getattr(self, "_was_in_grid", False):
                warn(_UNFITTED_BY_GRID)
            model = clone(model).fit(X, y)
        result = fitting.fit(X, y, model, training_settings(self), explain_settings(self))
        return self._adopt(result, model)

    def _adopt(self, result: FitResult, model: Any) -> Self:
        """Become fitted, after `fit` or `load`."""
        self._fit_result = result
        self._fitted_with = FittedWith.of(self, model)
        self.blackbox_ = model
        self.net_ = result.net
        self.preprocessor_ = result.preprocessor
        self.history_ = result.history
        self.causal_graph_ = result.causal_graph
        settings = self._settings()
        self.effects_ = effects_of(make_rules(result.state, settings))
        self.invariants_ = list(invariants_of(result.state, settings).rules)
        retrained = result.state.retrained
        self.retrained_ = list(retrained.estimators) if retrained else []
        classes = result.state.model.profile.classes
        self.classes_ = pd.Series(classes).to_numpy() if classes else None
        record_columns(self, result.state.schema.columns)
        compile_kernels(result.state, settings, result.probe)
        return self

    @property
    def solver_(self) -> str:
        return solver_name(self._fit_result.state, self.solver)

    def fit_transform(self, X: Any, y: Any = None, blackbox: Any = None) -> Any:
        """Fit, then transform the same rows.

        Parameters
        ----------
        X, y, blackbox
            As in :meth:`fit`.

        Returns
        -------
        DataFrame or array
            As from :meth:`transform`.
        """
        return self.fit(X, y, blackbox).transform(X)

    def transform(self, X: Any) -> Any:
        """Replace each row by its best counterfactual.

        A row stays as it is if it is already in the target, or if nothing was found; the
        latter gives one :class:`NoCounterfactualWarning`.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The rows, with the training columns.

        Returns
        -------
        DataFrame or array
            The same kind of table as ``X``, with its columns, index and dtypes.
        """
        task = self._task(X, replace(self._settings(), reports_survival=False, finds_closest=False))
        outcome = task.run()
        n_missed = np.isin(outcome.status, ["impossible", "not_found"]).sum()
        if n_missed:
            warn(
                f"{n_missed} of {len(task.query)} rows have no counterfactual, and are returned "
                "unchanged. explain(X).status and explain(X).closest say more.",
                NoCounterfactualWarning,
            )
        positions = outcome.cells.sources
        return task.in_users_form(task.table.replaced(task.query, positions, outcome.answers))

    def explain(
        self,
        X: Any,
        *,
        n_counterfactuals: int = 1,
        constraints: Any = None,
        target: Any = _FITTED,
        threshold: Any = _FITTED,
        costs: Any = None,
        annotate: bool = False,
        min_survival: float | None = None,
    ) -> Explanation:
        """Find counterfactuals, with a status for each row and the details of each answer.

        Parameters
        ----------
        X : DataFrame, array, Series or dict
            The rows. A Series or dict is one row, matched by key, with ``None`` for missing.
        n_counterfactuals : int, default=1
            The most options for a row. Rank 0 is the answer of :meth:`transform`.
        constraints : list of rules, default=None
            Added to the fitted ones, for this call. An action replaces a fitted one of its name.
        target, threshold : default=the fitted ones
            Replace them, for this call. The threshold may be any per-row value. A new target must
            restate a fitted threshold, or pass ``None``.
        costs : dict, default=None
            They update the fitted ones, for this call.
        annotate : bool, default=False
            Whether to fill ``annotations``: why each change is there, and the range that works.
            It takes some hundreds of model rows for each changed number, beyond the budget.
        min_survival : float, default=None
            No option whose ``survival`` is lower is returned, so a row may get none. It needs
            retrained models; see :doc:`/robustness`.

        Returns
        -------
        Explanation
        """
        settings = replace(
            self._settings(constraints, costs, target, threshold),
            n_options=check_number("n_counterfactuals", n_counterfactuals, 1, whole=True),
            annotate=check_flag("annotate", annotate),
            min_survival=check_share("min_survival", min_survival),
        )
        task = self._task(X, settings, records=True)
        return assemble(task, task.run())

    def check(
        self,
        X: Any,
        changes: Any,
        *,
        constraints: Any = None,
        costs: Any = None,
        blackbox: Any = None,
        target: Any = _FITTED,
        threshold: Any = _FITTED,
    ) -> pd.DataFrame:
        """Judge given changes: what if this person did that?

        Parameters
        ----------
        X : DataFrame, array, Series or dict
            The rows, as in :meth:`explain`.
        changes : dict, str, DataFrame or array
            A dict gives the new value of each column, or the amount of each action, as a per-row
            value. Text is what ``to_json`` wrote for these rows, and each of its options is
            followed; it may also be given parsed. ``Meanwhile``, ``Follows`` and ``Derived`` are
            then applied. Otherwise, finished rows, as in :func:`~sklearn_fcx.metrics.evaluate`.
        constraints, costs : default=None
            As in :meth:`explain`. For a stored reply, the default is those of its own call.
        blackbox : estimator, torch module or callable, default=None
            Another model to ask, such as this month's about last month's advice.
        target, threshold : default=the fitted ones
            As in :meth:`explain`. For a stored reply, the default is those that it was made for.

        Returns
        -------
        DataFrame
            By ``position`` and ``rank``: ``valid`` (with no headroom), ``prediction``,
            ``probability``, ``cost``, ``n_changes``, ``plausible``, ``feasible``, and ``broken``,
            a tuple that names each rule that fails, and says why an action does; with retrained
            models, ``survival``; and ``unusual``, a tuple that names each invariant that the change
            breaks.
        """
        if isinstance(changes, os.PathLike):
            raise TypeError("changes is a path. Pass the file's text, as from path.read_text().")
        given = {"constraints": constraints, "costs": costs}
        given = {name: value for name, value in given.items() if value is not None}
        goal = {"target": target, "threshold": threshold}
        given |= {name: value for name, value in goal.items() if value is not _FITTED}
        reply = read_reply(changes) if is_reply(changes) else None
        if reply is not None:
            rules = self._settings().rules
            given = with_stored_arguments(given, reply, self.classes_, rules)
            require_n_rows(reply, 1 if is_record(X) else len(X))

        task = self._task(X, self._settings(**given), records=True)
        if reply is not None:
            trial = trial_of_reply(task, reply)
        elif isinstance(changes, Mapping):
            trial = Trial.of_actions(task, changes)
        else:
            trial = Trial.of_rows(task, self, changes)
        if blackbox is None:
            return trial.judge()
        probe = Table(task.table.schema, self._fit_result.probe)
        return trial.judge(profile_like(blackbox, task.fitted.model, probe, "blackbox"))

    def rulebook(self) -> pd.DataFrame:
        """List the rules and costs, in words that a reviewer who does not program can check.

        Returns
        -------
        DataFrame
            A row for each rule, cost, invariant, and setting of the policy such as the cut-off: its
            ``name``, a tuple of its ``features``, and its ``meaning``.
        """
        settings = self._settings()
        return rulebook(self._fit_result.state, settings)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Rate the answers from 0 to 1; higher is better.

        This is the mean, over rows that need a change, of ``1 / (1 + cost + 0.1 * n_changes)``
        with unweighted costs, halved for an outlier (at the quantile 0.95), and 0 where nothing
        was found. It compares only explainers that share a target and rules. The search hides
        much of the generator's quality, so tune training with ``refine=False``.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), default=None
            The weight of each row.

        Returns
        -------
        float
        """
        task = self._task(X)
        return mean_score(task, task.run(), sample_weight)

    def save(self, path: str | os.PathLike[str], rows: bool = True) -> None:
        """Write the fitted explainer to one file, without pickle and without the model.

        Parameters
        ----------
        path : str or path
            The file to write.
        rows : bool, default=True
            Whether the file holds a sample of the training rows, without their identifiers, free
            text and dates. Guard such a file as you guard the rows. With ``False`` it holds no row,
            and the loaded explainer cannot tell outliers; see :doc:`/formats`.
        """
        settings = self._settings()
        params = self.get_params() | self._fitted_with.params | self._fit_result.features
        params["constraints"] = settings.rules
        if settings.invariants:
            params["invariants"] = settings.invariants
        saving.save(path, params, self._fit_result, check_flag("rows", rows))

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        blackbox: Any,
        *,
        constraints: Any = None,
        costs: Any = None,
        retrained: Any = None,
    ) -> Self:
        """Read a file written by :meth:`save`.

        Parameters
        ----------
        path : str or path
            The file.
        blackbox : estimator, torch module or callable
            The model. A warning says if it disagrees with the one that was fitted.
        constraints : list of rules, default=None
            Needed if rules hold functions or models: those rules again, in order, or all rules.
            They are checked against the saved ones.
        costs : dict, default=None
            Likewise, the costs that are or hold functions.
        retrained : list of fitted models, default=None
            Needed if the explainer had any: its ``retrained_``, which the file does not hold.

        Returns
        -------
        FCXCounterfactualExplainer
        """
        params, result = saving.load(path, blackbox, constraints, costs, retrained)
        return cls(blackbox, **params)._adopt(result, blackbox)

    def _task(self, X: Any, settings: ExplainSettings | None = None, records: bool = False) -> Task:
        """The one way from the estimator to its inside. With `records`, a dict is one row."""
        settings = settings or self._settings()
        return make_task(self, self._fit_result.state, settings, X, records)

    def _settings(
        self,
        constraints: Any = None,
        costs: Any = None,
        target: Any = _FITTED,
        threshold: Any = _FITTED,
    ) -> ExplainSettings:
        """The parameters as they stand, with one call's own arguments applied."""
        check_is_fitted(self)
        self._fitted_with.check(self)
        if self._fit_result.watch.has_changed:
            self._fit_result = with_models_as_they_are(self._fit_result, self.blackbox_)
        settings, result = explain_settings(self), self._fit_result
        if result.draft is not None and split_draft(self.constraints)[1] is not None:
            own = result.prepared.named(settings.rules, lambda: result.sample().frame)
            settings = replace(settings, rules=beside(own, result.draft, result.state.schema))
        if target is _FITTED:
            target = self.target
        elif threshold is _FITTED and self.threshold is not None and target != self.target:
            raise ValueError(
                f"threshold={brief(self.threshold)} was set for target={brief(self.target)}. With "
                f"target={brief(target)}, also pass a threshold, or threshold=None."
            )
        settings = replace(
            settings,
            rules=with_rules_of_call(settings.rules, as_rule_list(constraints)),
            costs=settings.costs | as_cost_dict(costs),
            rules_of_call=as_rule_list(constraints),
            costs_of_call=as_cost_dict(costs),
            target=target,
            threshold=self.threshold if threshold is _FITTED else threshold,
        )
        return result.prepared.for_call(settings, result.state.model.profile.form, result.sample)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters. Those of the model are left out, so no grid can edit it.

        Parameters
        ----------
        deep : bool, default=True
            Makes no difference.

        Returns
        -------
        dict
        """
        return super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """Set the parameters, but never those of the model.

        Parameters
        ----------
        **params : dict
            Some act at once, and others need a refit; :doc:`/guide` lists which.

        Returns
        -------
        self
        """
        if nested := [name for name in params if name.startswith("blackbox__")]:
            raise ValueError(
                f"Setting {nested[0]} would edit the fitted model. Tune the model on its own, "
                "then pass it: set_params(blackbox=model)."
            )
        if "blackbox" in params:
            # A grid search un-fits the models in its grid before it sets them.
            self._was_in_grid = True
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        # The usual clone would un-fit the models.
        params = self.get_params()
        params.update(blackbox=None, retrained="auto")
        bare = type(self)(**params)
        for name in ("_sklearn_output_config", "_metadata_request"):
            if hasattr(self, name):
                setattr(bare, name, getattr(self, name))
        copy = BaseEstimator.__sklearn_clone__(bare)
        copy.blackbox = self.blackbox
        copy.retrained = self.retrained
        return copy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
