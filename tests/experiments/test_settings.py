"""What users type after `sqdl train`: obeyed, or refused with a cure that works."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

from sqdl import runs
from sqdl.errors import SqdlError
from sqdl.experiments.arguments import for_hydra

QUICK = ["features=bow", "quantifier=cc", "trainer.folds=2", "evaluation.samples=5"]


@pytest.fixture
def load(hydra_main, tmp_path, monkeypatch):
    """Runs the command up to the corpus, and returns that."""

    class Loaded(BaseException):
        pass

    def stop(experiment, corpus, *_):
        raise Loaded(corpus)

    def run(*overrides):
        with pytest.raises(Loaded) as loaded:
            hydra_main(*overrides)
        return loaded.value.args[0]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sqdl.training.run.train", stop)
    return run


def write(path, labels, label="label"):
    texts = [f"{Path(path).stem} post {number}" for number in range(len(labels))]
    pl.DataFrame({"text": texts, label: labels}).write_csv(path)


@pytest.mark.parametrize("name", ["Umfrage März (1), final.csv", "it's [a]=$b.csv", "2024"])
def test_paths_and_names_work_as_typed(load, tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / name, ["très bien", "++", "+"] * 5, "Note (1, 5)")
    typed = [f"data.path=~/{name}", "data.label=Note (1, 5)", "data.order=[+, ++, très bien]"]
    assert load("data=file", *typed, "hydra.run.dir=~/my run").classes == ["+", "++", "très bien"]
    assert runs.is_run(tmp_path / "my run")


def test_commas_sweep_unless_they_are_in_a_name_that_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a,b.csv").touch()
    typed = ["-m", "data.path=a,b.csv", "data.test_path=x.csv,é.csv", "data.text=null"]
    assert for_hydra(typed)[1:] == ["data.path='a,b.csv'", "data.test_path=x.csv,'é.csv'", typed[3]]
    assert for_hydra(for_hydra(typed)) == for_hydra(typed)


@pytest.mark.parametrize("odd", ["neutral", "très, bien", "2.5", "++", "it's"])
def test_both_cures_for_a_class_that_only_the_test_file_has(load, odd):
    write("a.csv", ["good", "very bad"] * 4 + ["very bad"])
    write("b.csv", ["good", odd])
    command = ["data=file", "data.path=a.csv", "data.test_path=b.csv"]
    with pytest.raises(SqdlError) as refusal:
        load(*command)
    merge, drop = re.search(r"another \((.*)\) or drop it \((.*)\)", str(refusal.value)).groups()
    assert load(*command, *shlex.split(merge)).test["label"].to_list() == [0, 1]
    assert load(*command, *shlex.split(drop)).test["label"].to_list() == [0]


def test_both_cures_for_minus_one_and_a_mapping_of_labels(load):
    write("a.csv", [-1, 0, 1, 2] * 5)
    command = ["data=file", "data.path=a.csv"]
    with pytest.raises(SqdlError) as refusal:
        load(*command)
    drop, keep = re.findall(r"\+data\S*\w", str(refusal.value))
    assert [len(load(*command, cure).classes) for cure in (drop, keep)] == [3, 4]
    mapping = "data.labels={-1: null, 0: très mal, 1: true, 2: true}"
    assert load(*command, mapping).classes == ["true", "très mal"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("seed=1.5", "seed must be a whole number"),
        ("seed=true", "seed must be a whole number"),
        ("cache=no", "cache must be true or false"),
        ("cleaning.lower_case=no", "^cleaning.lower_case must be true or false"),
        ("model=mlp model.hidden_sizes=[8,wide]", "Each of model.hidden_sizes must be a whole"),
        ("trainer.max_epochs=many", "a whole number or null"),
        ("features=hfe +features.features.parts.bow.tfidf=off", "parts.bow.tfidf must be true"),
        ("+data.text=1", "no column '1'"),
        ("+data.order={a:b}", "must be a list"),
        ("+by=0", "cannot be 'by'"),
        ("features=handcrafted cleaning.stem=true", "cleaning.stem has no effect"),
        ("cleaning.stemmer=german", "without cleaning.stem=true"),
        ("model=mlp trainer.folds=3", "trainer.folds has no effect"),
        ("data=file data.test_path=b.csv data.test_size=0.5", "data.test_size has no effect"),
        ("-m seed=0,1 summary.show=3", "summary.show must be a list"),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_refused(load, overrides, message):
    with pytest.raises(SqdlError, match=message):
        load(*overrides.split())


@pytest.mark.parametrize("name", ["config.yaml", "report.html", "metrics.json", "run.json"])
def test_a_folder_of_the_users_is_refused_before_anything_is_written(hydra_main, tmp_path, name):
    (tmp_path / name).write_text('{"name": "mine"}')
    with pytest.raises(SqdlError, match=f"would replace its {name}"):
        hydra_main(f"hydra.run.dir={tmp_path}")
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("content", ['{"name": "x", "steps": 3}', "[1]", '{"format": "2"}', "{"])
def test_another_tools_record_is_left_out(demo_run, tmp_path, caplog, content):
    (tmp_path / "run.json").write_text(content)
    assert runs.finished_runs([tmp_path, demo_run]) == [demo_run]
    assert "is not sqdl's" in caplog.text


def test_any_task_of_a_slurm_job_is_a_whole_run(train, monkeypatch):
    for name, value in {"NTASKS": "4", "PROCID": "2", "LOCALID": "2", "JOB_NAME": "x"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert train(*QUICK)[1]["test/accuracy"] > 0.4
