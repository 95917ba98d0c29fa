from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sqdl.features.base import UNKNOWN, Sequences
from sqdl.features.topic_words import hide_topic_words
from sqdl.hardware import torch_threads
from sqdl.models.committee import Committee
from sqdl.pipeline.saving import load_pipeline
from sqdl.training.data_module import PostData
from sqdl.training.trainer import assemble

RNN = ["model=rnn", "features=bow", "model.hidden_size=16", "quantifier=pcc"]


def test_each_post_validates_the_one_network_that_never_trains_on_it(experiment):
    setup = experiment(*RNN)
    data = PostData(setup, setup.load_corpus())
    data.trainer = SimpleNamespace(current_epoch=0, world_size=1, global_rank=0)
    trained, validated = [[] for _ in range(5)], [[] for _ in range(5)]
    for steps in data.train_dataloader():
        for step in steps:
            trained[step.fold] += step.rows.tolist()
    for step in data.val_dataloader():
        validated[step.fold] += data.held_rows[step.rows.numpy()].tolist()
    everyone, groups = list(range(len(data.train))), data.train.groups
    assert sorted(np.concatenate(validated)) == everyone
    for fit, held in zip(trained, validated, strict=True):
        assert sorted(fit + held) == everyone
        assert not set(groups[fit]) & set(groups[held])


def test_the_folds_are_saved_unless_one_split_is_asked_for(train):
    def classifier(*overrides):
        return load_pipeline(train(*RNN, "trainer.max_epochs=1", *overrides)[0]).classifier

    assert len(classifier("trainer.folds=3").members) == 3
    assert classifier("trainer.validation_size=0.2").id == "sqdl:rnn"


def test_the_number_of_cores_changes_no_score(train):
    def metrics(cores):
        with torch_threads(cores):
            return train(*RNN, "trainer.max_epochs=1", "trainer.folds=3")[1]

    assert metrics(1) == metrics(3)


def test_a_committee_averages_log_odds():
    members = [
        SimpleNamespace(predict=lambda _, p=p: torch.tensor([[p, 1 - p]])) for p in (0.5, 0.9)
    ]
    assert Committee(members).predict(None)[0].tolist() == pytest.approx([0.75, 0.25])  # √(1 · 9)


def test_the_weights_kept_trail_those_that_learn(experiment, tmp_path):
    setup = experiment(*RNN, "trainer.validation_size=0.2", "model.batch_size=9999")
    setup.model.averaged_epochs, setup.trainer.max_epochs = 100, 1
    setup.trainer.lightning = {"limit_val_batches": 0}
    data = PostData(setup, setup.load_corpus())
    module, trainer = assemble(data, [], False, tmp_path)
    trainer.callbacks.clear()
    before = module.classifier.output[1].bias.clone()
    trainer.fit(module, datamodule=data)
    moved = module.learners[0].output[1].bias - before
    assert moved.abs().min() > 0
    assert torch.allclose(module.classifier.output[1].bias - before, moved / 1.25, atol=1e-7)


@pytest.mark.parametrize("with_vectors", [False, True])
def test_a_word_of_one_group_is_hidden_and_a_word_of_all_is_not(with_vectors):
    ids = np.array([2, 3, 2, 3, 5])  # word 2 is in two posts of one group, and word 3 in two groups
    posts = Sequences(ids, np.array([0, 2, 3, 5]), 6)
    if with_vectors:
        posts.vector_rows, posts.vectors = ids, np.ones((6, 2), np.float32)
    hidden = hide_topic_words(posts, np.array([0, 0, 1]), np.random.default_rng(0))
    assert hidden.ids.tolist() == [UNKNOWN, 3, UNKNOWN, 3, 5]
    assert posts.ids.tolist() == [2, 3, 2, 3, 5]
    if with_vectors:
        assert hidden.vectors[hidden.vector_rows, 0].tolist() == [0, 1, 0, 1, 1]
