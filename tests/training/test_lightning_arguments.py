"""What users pass to Lightning's Trainer adds to what sqdl passes."""

import polars as pl
import pytest

from sqdl.errors import SqdlError

QUICK = ["features=tfidf", "quantifier=pcc", "evaluation.samples=9"]
LIGHTNING = "_target_:pytorch_lightning"


def test_callbacks_and_loggers_run_beside_sqdls_own(train, tmp_path):
    saving = f"{{{LIGHTNING}.callbacks.ModelCheckpoint,dirpath:'{tmp_path}',monitor:val/error}}"
    folder, metrics = train(
        *(*QUICK, "model=mlp", "model.lr=0.002", "model.schedule=constant", "trainer.max_epochs=2"),
        f"+trainer.lightning.callbacks=[{saving},{{{LIGHTNING}.callbacks.TQDMProgressBar}}]",
        f"+trainer.lightning.logger={{{LIGHTNING}.loggers.CSVLogger,save_dir:'{tmp_path}'}}",
    )
    assert "val/error" in metrics and len(list(tmp_path.glob("*.ckpt"))) == 1
    for place in (folder, tmp_path):
        [curves] = place.rglob("metrics.csv")
        rates = pl.read_csv(curves)["train/lr"].drop_nulls()
        assert rates.to_list() == pytest.approx([0.002, 0.002])


def test_a_callback_that_is_none_is_refused(train):
    with pytest.raises(SqdlError, match="_target_"):
        train(*QUICK, "+trainer.lightning.callbacks=[ModelCheckpoint]")
