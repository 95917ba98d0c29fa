import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import sqdl
from sqdl import storage
from sqdl.components import Component, saved
from sqdl.errors import SqdlError
from sqdl.files import sha256


@pytest.fixture
def copy(demo_run, tmp_path):
    return shutil.copytree(demo_run / "model", tmp_path / "model")


def edit(folder, name, old, new):
    (folder / name).write_text((folder / name).read_text().replace(old, new))


def test_a_new_process_gives_the_same_probabilities_without_lightning(demo_run, model):
    code = (
        f"import sqdl, sys; model = sqdl.load({str(demo_run)!r}); model.quantify(['fine']);"
        "print(model.predict(['I love it'])['p_positive'][0]);"
        "print([name for name in ('pytorch_lightning', 'hydra', 'sklearn') if name in sys.modules])"
    )
    value, heavy = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert float(value) == pytest.approx(model.predict(["I love it"])["p_positive"][0], abs=1e-7)
    assert heavy == "[]"


@pytest.mark.parametrize("name", ["state.json", "arrays.safetensors", "manifest.json"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])]
)
def test_damage_gets_a_clear_message(copy, name, damage):
    damage(copy / name)
    with pytest.raises(SqdlError, match=f"damaged: {name}"):
        sqdl.load(copy.parent)


def test_a_newer_format_gets_a_clear_message(copy):
    edit(copy, "manifest.json", '"format": 3', '"format": 99')
    with pytest.raises(SqdlError, match="Upgrade sqdl"):
        sqdl.load(copy)


def test_a_folder_cannot_name_code_to_run(copy):
    before = sha256(copy / "state.json")
    edit(copy, "state.json", '"sqdl:hybrid"', '"this.Zen"')
    edit(copy, "manifest.json", before, sha256(copy / "state.json"))
    with pytest.raises(SqdlError, match="does not have"):
        sqdl.load(copy)
    assert "this" not in sys.modules


class Foreign:
    pass


def test_an_untrusted_type_is_refused_when_saving(tmp_path):
    with pytest.raises(SqdlError, match="cannot be loaded safely"):
        storage.save(Foreign(), tmp_path)


def test_a_users_class_cannot_shadow_a_built_in_one(demo_run, model):
    @dataclass
    class Hybrid(Component, id="hybrid"):
        pass

    assert Hybrid.id == "test_saving:hybrid"
    assert sqdl.load(demo_run).predict(["good"]).equals(model.predict(["good"]))


def test_a_renamed_class_and_attribute_open_what_was_saved(tmp_path):
    @dataclass
    class Before(Component, id="thing"):
        mean_: float = saved()
        rate: float = saved(0.5)

    before = Before()
    before.mean_ = 2.0
    storage.save([before, before], tmp_path)

    @dataclass
    class After(Component, id="thing"):
        centre_: float = saved(name="mean")
        rate: float = saved(0.9)

    first, second = storage.load(tmp_path)
    assert (type(first), first.centre_, first.rate) == (After, 2.0, 0.5)
    assert first is second
