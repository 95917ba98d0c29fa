"""From a composed Hydra config to the plain objects of an experiment."""

from importlib.resources import files
from typing import Any

from hydra.errors import HydraException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from sqdl.errors import IncompatibleError, SqdlError, require_choice
from sqdl.experiments.checking import checked_node, conformed
from sqdl.features.base import Features
from sqdl.models.estimators import Estimator, Plain
from sqdl.models.network import Network
from sqdl.quantifiers.base import Quantifier
from sqdl.training.settings import Experiment, Model, can_feed
from sqdl.uncertainty.error_model import ErrorModel

_TOP_LEVEL = {"seed": int, "cache": bool, "device": str, "compare": list[str] | str}
_GROUPS = """
data cleaning features selection model quantifier error_model trainer logger evaluation summary
objective
"""


def options(group: str) -> list[str]:
    names = (file.name for file in files("sqdl.conf").joinpath(group).iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def build(node: Any, name: str, **given: Any) -> Any:
    """Instantiate one config node, with a clear message for a wrong setting."""
    settings: Any = OmegaConf.to_container(node, resolve=True) if OmegaConf.is_dict(node) else {}
    if "_target_" not in settings:
        raise SqdlError(f"{name} must be one of its options, as in {name}=NAME, not {node!r}.")
    try:
        return instantiate(checked_node(settings, name), _convert_="all", _partial_=True)(**given)
    except (HydraException, ImportError, TypeError, ValueError) as error:
        cause = error.__cause__ if isinstance(error, HydraException) else error
        raise SqdlError(
            cause if isinstance(cause, SqdlError) else f"{name}: {cause or error}"
        ) from error


def _top_level(config: DictConfig) -> dict[str, Any]:
    for key in map(str, config):
        if f"${{{key}" not in OmegaConf.to_yaml(config):  # others may refer to a new one
            require_choice("A setting", key, [*_TOP_LEVEL, *_GROUPS.split(), "hydra"])
    top: Any = OmegaConf.to_container(OmegaConf.create({key: config[key] for key in _TOP_LEVEL}))
    return {key: conformed(top[key], kind, key) for key, kind in _TOP_LEVEL.items()}


def build_experiment(config: DictConfig, choices: dict[str, str]) -> Experiment:
    top = _top_level(config)
    build(config.cleaning, "cleaning")  # under its own name, before the features that hold it
    features, model = _features(config), _model(config)
    if not can_feed(features, model):
        fitting = [name for name in options("features") if _feeds(name, model)]
        chosen = f"features={choices['features']}" + (
            " with a selection" if config.get("selection") else ""
        )
        raise IncompatibleError(
            f"model={choices['model']} cannot take {chosen}. "
            f"It takes features={' or '.join(fitting)}."
        )
    if config.trainer.strategy != "auto" and not isinstance(model, Network):
        raise IncompatibleError(
            f"Only networks train on several processes, and model={choices['model']} is none. "
            "Leave out trainer=ddp."
        )
    data = build(config.data, "data")
    quantifiers = {choices["quantifier"]: build(config.quantifier, "quantifier")}
    for name in [top["compare"]] if isinstance(top["compare"], str) else top["compare"]:
        quantifiers.setdefault(name, named_quantifier(name))
    return Experiment(
        data=data,
        features=features,
        model=model,
        quantifiers=quantifiers,
        trainer=build(config.trainer, "trainer"),
        evaluation=build(config.evaluation, "evaluation"),
        error_model=_error_model(config),
        seed=top["seed"],
        cache=top["cache"],
        device=top["device"],
    )


def _features(config: DictConfig) -> Features:
    features = build(config.features, "features")
    if config.get("selection"):
        features = build(config.selection, "selection", features=features)
    return features


def _error_model(config: DictConfig) -> ErrorModel:
    """Only the ready models' presets choose one."""
    return build(config.error_model, "error_model") if "error_model" in config else ErrorModel()


def _model(config: DictConfig) -> Model:
    model = build(config.model, "model")
    if isinstance(model, Network | Estimator):
        return model
    if not hasattr(model, "get_params"):
        raise SqdlError(
            f"{config.model._target_} is neither a network nor a scikit-learn classifier."
        )
    return Plain(model)


def _feeds(features: str, model: Model) -> bool:
    config = OmegaConf.create(
        {"features": _option("features", features), "cleaning": _option("cleaning", "default")}
    )
    is_plain = "defaults" not in config.features
    return is_plain and can_feed(_features(config), model)


def named_quantifier(name: str) -> Quantifier:
    require_choice("compare", name, options("quantifier"))
    return build(_option("quantifier", name), name)


def quantifier_settings(name: str) -> dict[str, Any]:
    """Return what `quantifier=name` puts into a run's flat config."""
    settings: Any = OmegaConf.to_container(_option("quantifier", name))
    return {f"quantifier.{key}": value for key, value in settings.items()}


def _option(group: str, name: str) -> Any:
    """One option's file, read directly because a launcher's worker cannot compose."""
    return OmegaConf.create(files("sqdl.conf").joinpath(group, f"{name}.yaml").read_text("utf-8"))
