"""W&B's own settings decide where a run goes, and its agent can call the command."""

import select
import socket
from pathlib import Path

import pytest
import yaml

from sqdl.experiments.arguments import for_hydra
from sqdl.training.loggers import Wandb

KEY = "a" * 40


@pytest.fixture
def home(tmp_path, monkeypatch):
    import wandb

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    wandb.teardown()
    yield tmp_path
    wandb.teardown()


@pytest.mark.parametrize(
    ("saved", "has_key", "asked", "mode"),
    [
        ("mode = offline", True, None, "offline"),
        ("mode = offline", True, "online", "online"),
        ("", True, None, "online"),
        ("", False, None, "offline"),
    ],
)
def test_the_mode_follows_what_wandb_saved(home, saved, has_key, asked, mode):
    server = socket.create_server(("127.0.0.1", 0))
    host = f"127.0.0.1:{server.getsockname()[1]}"
    (home / "settings").write_text(f"[default]\nbase_url = http://{host}\n{saved}\n")
    if has_key:
        (home / "netrc").write_text(f"machine {host} login user password {KEY}\n")
    logger = Wandb(mode=asked)
    logger.check()
    assert logger.mode == mode
    with server:
        assert not select.select([server], [], [], 0)[0]  # nobody has called it


def test_the_command_of_the_shipped_sweep_composes(experiment):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    sweep = yaml.safe_load((Path(__file__).parents[2] / "wandb_sweep.yaml").read_text())
    chosen = {
        name: {"value": about.get("value") or about.get("max") or about["values"][-1]}
        for name, about in sweep["parameters"].items()
    }
    chosen["model.class_weight"] = {"value": None}
    flags = create_sweep_command_args({"args": chosen})["args"]
    assert sweep["command"][:3] == ["${env}", "sqdl", "train"]
    built = experiment(*for_hydra([*sweep["command"][3:-1], *flags]))
    settings = built.model.estimator.get_params()
    assert (settings["C"], settings["class_weight"], settings["dual"]) == (10, None, False)
