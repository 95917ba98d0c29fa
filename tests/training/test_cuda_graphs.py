"""The bookkeeping around CUDA graphs, with a stand-in that replays a recorded call on the CPU."""

from functools import partial
from unittest import mock

import torch

from sqdl.training.cuda_graphs import GraphedGradients
from sqdl.training.network_module import NetworkModule


def test_replays_from_shared_buffers_train_the_same_networks(train, monkeypatch):
    setup = ["model=rnn", "features=bow", "model.hidden_size=8", "quantifier=pcc"]
    setup += ["trainer.folds=2", "trainer.max_epochs=2", "trainer.precision=32-true"]
    _, plain = train(*setup)

    compute, recording, graphs = GraphedGradients._compute, [], []

    class Graph:
        def capture_begin(self, *_, **__):
            recording.append(self)

        def capture_end(self):
            graphs.append(recording.pop())

    def record_or_compute(*arguments):
        if recording:
            recording[0].replay = partial(compute, *arguments)
        else:
            compute(*arguments)

    for name in ("Stream", "stream", "current_stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, mock.MagicMock())
    fork_rng = torch.random.fork_rng
    monkeypatch.setattr(torch.random, "fork_rng", lambda devices: fork_rng([]))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(GraphedGradients, "_compute", record_or_compute)
    monkeypatch.setattr(NetworkModule, "_can_replay_steps", lambda _: True)
    assert train(*setup)[1] == plain
    assert len(graphs) > 2  # each fold has met several shapes of batch
