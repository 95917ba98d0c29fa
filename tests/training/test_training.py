import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import torch

import sqdl
from sqdl.errors import SqdlError
from sqdl.evaluation.samples import Samples
from sqdl.experiments.build import options
from sqdl.quantifiers.validation import cross_fit
from sqdl.training.data_module import PostData
from sqdl.training.estimator_module import EstimatorModule

RNN = ["model=rnn", "features=bow", "model.hidden_size=16", "quantifier=pcc", "trainer.folds=2"]


def test_a_run_writes_its_folder_and_prints_no_noise(tmp_path):
    command = [sys.executable, "-m", "sqdl", "train", "compare=[cc,pacc]"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    [folder] = (tmp_path / "outputs").iterdir()
    names = {path.name for path in folder.iterdir()}
    assert names >= {"config.yaml", "train.log", "metrics.json", "report.html", "model"}
    assert all(word in done.stdout for word in ("training shares", "group_calibrated", "pacc"))
    lines = [line for line in done.stderr.splitlines() if "... " not in line]  # a slow step's time
    assert [line.split()[0] for line in lines] == [
        "The",
        "demo.csv:",
        "Training",
        "Run",
    ]
    metrics = json.loads((folder / "metrics.json").read_text())
    measures = ("ae", "rae", "kld", "coverage", "width")
    assert {f"test/{p}/{m}" for p in ("natural", "app", "group") for m in measures} < set(metrics)
    assert metrics["test/app/ae"] < metrics["compare/training_shares/app/ae"] / 2


@pytest.mark.parametrize(
    "setup", [["model=rf", "model.n_estimators=9"], [*RNN, "trainer.max_epochs=2"]]
)
def test_the_seed_decides_every_number(train, setup):
    first, again, other = (train(*setup, *extra)[1] for extra in ([], ["cache=false"], ["seed=1"]))
    assert first == again != other


def test_early_stopping_restores_the_best_epoch(train):
    folder, metrics = train(*RNN, "model.lr=0.03", "trainer.monitor=val/loss", "trainer.patience=2")
    losses = pl.read_csv(folder / "logs/version_0/metrics.csv")["val/loss"].drop_nulls()[:-1]
    assert losses.arg_min() == len(losses) - 3
    assert metrics["val/loss"] == pytest.approx(losses.min())


def test_test_posts_change_nothing_that_is_fitted(train, demo, tmp_path):
    demo[:500].write_csv(tmp_path / "train.csv")
    demo[500:600].write_csv(tmp_path / "a.csv")
    demo[600:].write_csv(tmp_path / "b.csv")
    data = ["data=file", f"data.path={tmp_path}/train.csv", "data.group=topic"]
    first, second = (train(*data, f"data.test_path={tmp_path}/{name}.csv")[0] for name in "ab")
    assert (first / "model/manifest.json").read_text() == (
        second / "model/manifest.json"
    ).read_text()


def test_validation_holds_out_whole_topics(experiment):
    setup = experiment()
    data = PostData(setup, setup.load_corpus())
    groups = data.train.groups
    assert all(not set(groups[fit]) & set(groups[held]) for fit, held in data.splits)
    assert sorted(data.held_rows) == list(range(len(groups)))


def test_ordered_classes_are_scored_by_emd(train):
    _, metrics = train("+data.order=[negative,neutral,positive]", "quantifier=oqt")
    assert metrics["val/error"] == metrics["val/group/emd"] > metrics["val/group/ae"]
    assert 0 < metrics["test/group/emd"] < metrics["compare/training_shares/group/emd"]


def test_feature_quantifiers_work_behind_a_network(train, demo):
    folder, _ = train(
        *RNN[:3], "quantifier=hdx", "trainer.max_epochs=1", "trainer.validation_size=0.5"
    )
    shares = sqdl.load(folder).quantify(demo, by="label")
    assert shares.filter(pl.col("label") == pl.col("class"))["share"].min() > 0.6


# These see the held-out posts just as `ms` or `kdey` does.
VARIANTS = {"ms2", "max", "t50", "x", "kdey_cs", "kdey_hd"}


@pytest.mark.parametrize("name", sorted(set(options("quantifier")) - VARIANTS))
def test_validation_sees_no_signal_in_shuffled_labels(name, experiment, noise):
    quick = {
        "quanet": "steps=20",
        "ensemble": "size=3",
        "qforest": "trees=3",
        "readme": "subsets=5",
    }
    settings = [f"quantifier.{quick[name]}"] if name in quick else []
    setup = experiment(*noise, f"quantifier={name}", *settings)
    data = PostData(setup, setup.load_corpus())
    module = EstimatorModule(setup.model, data)
    module.training_step(None, 0)
    right = []
    for fitted, part in cross_fit(setup.quantifier, data.heldout(module.validation_step(None, 0))):
        samples = Samples.from_groups(part.labels * 4 + torch.arange(len(part.labels)) % 4)
        shares = fitted.aggregate(fitted.evidence(part), samples)
        right.append(float((shares * samples.shares(part.labels, 3)).sum(1).mean()))
    # Each sample is all of one class. With no signal, that class gets a third on average.
    assert sum(right) / len(right) < 0.48


@pytest.fixture(scope="module")
def noise(demo, tmp_path_factory):
    path = tmp_path_factory.mktemp("noise") / "noise.csv"
    demo.with_columns(demo["label"].shuffle(0)).write_csv(path)
    selection = ["features=ngram", "selection=chi2", "selection.keep=300"]
    return ["data=file", f"data.path={path}", *selection]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model=rnnn", "Did you mean 'rnn'"),
        ("model.CC=3", "Did you mean 'C'"),
        ("+model.speed=3", "no setting 'speed'"),
        ("model=rnn", "It takes features=bow or glove"),
        ("data=file", "data.path=posts.csv"),
        ("+data.path=missing.csv", "missing.csv"),
        ("compare=[pac]", "Did you mean 'pacc'"),
        ("model.C=-1", "'C' parameter"),
        ("features.longest=1.5", "must be a whole number"),
        ("seed=1,2", "add -m"),
        ("trainer.monitor=val/eror", "Did you mean 'val/error'"),
    ],
)
def test_a_mistake_gets_one_clear_message(train, override, message):
    with pytest.raises(SqdlError, match=message):
        train(override)


def test_a_finished_run_is_never_overwritten(hydra_main, demo_run):
    before = {path: path.read_bytes() for path in demo_run.rglob("*.json")}
    hydra_main(f"hydra.run.dir={demo_run}")
    with pytest.raises(SqdlError, match="other settings"):
        hydra_main(f"hydra.run.dir={demo_run}", "model=nb")
    assert before == {path: path.read_bytes() for path in before}


def test_the_wheel_lists_every_package():
    import tomllib

    root = Path(__file__).parents[2]
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(root / "src").parts)
        for path in root.glob("src/**/__init__.py")
    }
    assert set(listed) == found | {"sqdl.conf"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_model_trained_on_a_gpu_scores_the_same_on_a_cpu(train, demo):
    folder, _ = train(*RNN, "trainer=gpu", "trainer.max_epochs=3")
    tested = pl.read_csv(folder / "test_shares.csv").filter(protocol="group")
    posts = demo.filter(pl.col("topic").is_in(tested["group"].implode()))
    shares = sqdl.load(folder).quantify(posts, by="topic")
    assert shares["share"].to_list() == pytest.approx(tested["share"].to_list(), abs=2e-3)
