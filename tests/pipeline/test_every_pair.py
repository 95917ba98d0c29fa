"""Every model with every features option that can feed it: train, save, reload."""

from unittest import mock

import pytest
import torch

from sqdl.errors import IncompatibleError
from sqdl.experiments.build import options
from sqdl.pipeline.saving import load_pipeline
from sqdl.runs import RunInfo
from sqdl.text.posts import Posts
from sqdl.training import run
from sqdl.training.loggers import Csv

QUICK = ["quantifier=pcc", "trainer.max_epochs=1", "trainer.folds=2", "evaluation.samples=9"]
SEQUENCES = {"bow", "ngram", "tfidf", "glove", "word2vec"}
FED_BY = {"rnn": SEQUENCES, "cnn_lstm": SEQUENCES, "transformer": {"encoder"}}
SMALL = {
    "rf": ["model.n_estimators=5"],
    "adaboost": ["model.n_estimators=5"],
    "dbn": ["model.pretrain_epochs=1"],
}


@pytest.mark.parametrize("model", options("model"))
@pytest.mark.parametrize("features", options("features"))
def test_a_reloaded_model_gives_the_same_probabilities(
    features, model, experiment, tiny_encoder, tmp_path
):
    encoder = tiny_encoder["BertModel"]
    local = {
        "glove": ["features.vectors=train", "features.epochs=2"],
        "encoder": [f"features.name={encoder}"],
        "encoder_hybrid": [f"features.parts.encoder.name={encoder}"],
    }
    overrides = [
        f"features={features}",
        f"model={model}",
        *QUICK,
        *local.get(features, []),
        *SMALL.get(model, []),
    ]
    if features not in FED_BY.get(model, {features}):
        with pytest.raises(IncompatibleError, match="It takes features="):
            experiment(*overrides)
        return
    setup = experiment(*overrides)
    corpus = setup.load_corpus()
    with mock.patch.object(run, "save_pipeline", side_effect=run.save_pipeline) as save:
        results = run.train(setup, corpus, RunInfo(tmp_path), Csv())
    trained, reloaded = (
        pipeline.predict(Posts(corpus.test))
        for pipeline in (save.call_args.args[0], load_pipeline(tmp_path))
    )
    assert torch.allclose(trained, reloaded, atol=1e-6)
    assert torch.allclose(reloaded.mean(0).double(), results.own["natural"].shares[0], atol=1e-5)
    assert reloaded.std(0).max() > 0
