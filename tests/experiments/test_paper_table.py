"""From a sweep's raw results to the paper's table and plots."""

import json
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import rankdata, wilcoxon

import sqdl
from sqdl import measures, protocols, provenance, runs
from sqdl.errors import SqdlError
from sqdl.evaluation.comparison import overview, rank
from sqdl.evaluation.significance import holm
from sqdl.reports import latex

QUICK = ["features=tfidf", "quantifier=pcc", "evaluation.samples=60", "trainer.folds=2"]
ODD_NAME = "a_50%&b.csv"


@pytest.fixture(scope="module")
def sweep(hydra_main, demo, tmp_path_factory):
    """Two corpora, of which one has only four groups, and four quantifiers."""
    folder = tmp_path_factory.mktemp("paper")
    demo.with_columns(topic=pl.col("topic").rank("dense") % 4).write_csv(folder / ODD_NAME)
    demo.filter(pl.col("label") != "neutral").write_csv(folder / "two.csv")
    hydra_main(
        *("-m", "data=file", f"data.path={folder / ODD_NAME},{folder}/two.csv", "data.group=topic"),
        *(*QUICK, "compare=[cc,pacc,smm]", "evaluation.grid_points=2", "evaluation.npp_samples=5"),
        f"hydra.sweep.dir={folder}/runs",
    )
    return folder / "runs"


@pytest.fixture(scope="module")
def run(sweep):
    return next(sweep.glob("*a_50*"))


def app_shares(path):
    table = pl.read_parquet(path).filter(protocol="app")
    return (table[column].to_numpy().reshape(60, -1) for column in ("true", "share"))


def test_the_samples_give_the_runs_scores(run):
    table, metrics = pl.read_parquet(run / "samples.parquet"), runs.read_metrics(run)
    assert table.columns[:6] == ["protocol", "sample", "class", "n", "true", "share"]
    errors = table.group_by("protocol").agg((pl.col("share") - pl.col("true")).abs().mean())
    names = ["natural", "app", "group", "grid", "npp"]
    assert dict(errors.rows()) == pytest.approx({p: metrics[f"test/{p}/ae"] for p in names})


def test_the_probabilities_give_a_compared_quantifiers_answers_without_training(run):
    held, test = (pl.read_parquet(run / f"probabilities_{p}.parquet") for p in ("heldout", "test"))
    assert "text" not in held.columns and held["group"].n_unique() == 4
    pacc = sqdl.quantifier("pacc").fit(held.select("^p_.*$"), held["label"])
    rows, true = protocols.app(test["label"], samples=60, size=100, seed=0)
    kept_true, kept_shares = app_shares(run / "samples_pacc.parquet")
    assert true == pytest.approx(kept_true)
    assert pacc.predict(test.select("^p_.*$"), rows) == pytest.approx(kept_shares, abs=1e-5)


def test_a_run_records_its_software(run, tmp_path, monkeypatch):
    assert json.loads((run / "run.json").read_text())["versions"]["torch"] == metadata.version(
        "torch"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert "working_directory" not in provenance.git_commits()
    if not shutil.which("git"):
        pytest.skip("needs git")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=0"]
    Path("notes").write_text("one")
    for arguments in (["init", "-q"], ["add", "notes"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    Path("notes").write_text("another")
    commit = subprocess.check_output([*git, "log", "--format=%H"], text=True).strip()
    found = provenance.git_commits()["working_directory"]
    assert found == {"commit": commit, "uncommitted_changes": True}


def test_one_seed_gives_wilcoxons_test_of_the_ranked_measure(run):
    [ranking] = rank([run], "val/app/rae")
    assert ranking.tested_on == "test/app/rae"
    errors = []
    for setup in ranking.setups:
        true, shares = app_shares(run / runs.samples_file(setup.first.compared))
        errors.append(measures.rae(true, shares, 100))
        assert setup.values("test/app/rae") == pytest.approx(errors[-1].mean())
    assert [setup.config["quantifier"] for setup in ranking.setups][:2] == ["pacc", "smm"]
    low, high = sorted(wilcoxon(each, errors[0]).pvalue for each in errors[2:])
    expected = [3 * low, max(3 * low, 2 * high), 1]
    assert sorted(s.p_value for s in ranking.setups[1:]) == pytest.approx(expected, rel=1e-6, abs=0)
    assert rank([run], "test/group/ae")[0].setups[-1].p_value is not None


def test_ranking_by_a_compared_quantifier_tests_that_quantifier(run, tmp_path):
    """The other run has the same answers for its own quantifier, and CC's in place of PACC's."""
    other = shutil.copytree(run, tmp_path / "other", ignore=shutil.ignore_patterns("model"))
    record = runs.Record.read(other)
    record.config["model.C"] = 99
    record.write(other)
    shutil.copy(run / "samples_cc.parquet", other / "samples_pacc.parquet")
    [ranking] = rank([run, other], "compare/pacc/app/ae")
    errors = [measures.ae(*app_shares(folder / "samples_pacc.parquet")) for folder in (run, other)]
    assert len(ranking.setups) == 2
    differences = np.subtract(*errors).round(12)  # so that equal differences tie
    assert ranking.setups[1].p_value == pytest.approx(wilcoxon(differences).pvalue, rel=1e-6, abs=0)


def test_holms_correction_by_hand():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])


def test_methods_get_their_average_rank_over_the_data_sets(sweep):
    keys = {"pcc": "test", **{name: f"compare/{name}" for name in ("cc", "pacc", "smm")}}
    scores = [
        [runs.read_metrics(run)[f"{prefix}/app/ae"] for prefix in keys.values()]
        for run in runs.find_runs(sweep)
    ]
    found = overview(rank(runs.find_runs(sweep), "val/app/ae"))
    ranks = {method.differences["quantifier"]: method.average_rank for method in found.methods}
    assert ranks == dict(zip(keys, rankdata(scores, axis=1).mean(0), strict=True))


def test_compare_writes_the_table_and_the_plots(sweep, command, tmp_path):
    assert "Methods by data sets" in command("compare", sweep, "--output", tmp_path / "t.tex")
    command("compare", next(sweep.glob("*two*")), "--plots", tmp_path)
    plots = list(tmp_path.glob("*.pdf"))
    assert len(plots) == 3 and all(path.read_bytes().startswith(b"%PDF") for path in plots)
    table = (tmp_path / "t.tex").read_text()
    assert all(part in table for part in (r"\toprule", r"\textbf{0.", r"a\_50\%\&b.csv", "PACC &"))
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile the table")
    odd = latex.table("", [["a"]], [[latex.Cell("[x] \\input{no} ^~#$|<\n\n")], [latex.Cell("*")]])
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}\input{{t}}{odd}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-interaction=batchmode", "paper"], cwd=tmp_path, check=True)


def test_a_run_of_an_earlier_release_says_that_it_cannot_be_plotted(command, tmp_path):
    released = Path(__file__).parents[1] / "pipeline" / "released_run"
    with pytest.raises(SystemExit, match="Train them again"):
        command("compare", released, "--plots", tmp_path)


def test_a_search_is_given_the_objective(hydra_main, tmp_path, monkeypatch):
    import optuna

    told = []
    monkeypatch.setattr(optuna.Study, "tell", lambda study, trial, value: told.append(value))
    search = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.trials=1", "model.C=1,3", *QUICK]
    for key in ("val/app/rae", "val/f1"):  # the second finds the first's job finished
        hydra_main(*search, f"objective={key}", f"hydra.sweep.dir={tmp_path}")
    [metrics] = map(runs.read_metrics, runs.find_runs(tmp_path))
    assert told == [metrics["val/app/rae"], -metrics["val/f1"]]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("objective=test/app/ae", "Use objective=val/app/ae"),
        ("objective=val/app/emd", "objective cannot be"),
        ("evaluation.grid_points=500", "Use fewer points"),
    ],
)
def test_what_cannot_be_measured_is_refused_before_training(setting, message, train):
    with pytest.raises(SqdlError, match=message):
        train(setting)
