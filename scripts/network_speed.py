"""Network training beside a textbook Lightning loop with the same layers, batch size and epochs."""

import copy
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import experiment, header, row, timed, times
from pytorch_lightning import LightningModule, Trainer
from sklearn.metrics import f1_score
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

from sqdl.models.recurrent import CnnLstm
from sqdl.text.posts import Posts
from sqdl.training.data_module import PostData
from sqdl.training.trainer import assemble

EPOCHS = 4


class Textbook(LightningModule):
    """Random padded batches and packed sequences, in float32."""

    def __init__(self, ours):
        super().__init__()
        self.settings = ours.settings()
        self.embedding = copy.deepcopy(ours.embedding.learned)
        self.lstm, self.output = copy.deepcopy(ours.recurrent), copy.deepcopy(ours.output)
        self.dropout = nn.Dropout(ours.dropout)
        self.convolution = None
        if isinstance(ours, CnnLstm):
            self.convolution = nn.Conv1d(
                ours.embedding.size, ours.filters[0], ours.kernel_size, padding="same"
            )

    def forward(self, ids, vectors, lengths):
        steps = self.dropout(self.embedding(ids) + vectors)
        if self.convolution:
            pool = self.settings["pool_size"]
            steps = nn.functional.max_pool1d(
                self.convolution(steps.mT).relu(), pool, ceil_mode=True
            ).mT
            lengths = (lengths + pool - 1) // pool
        packed = pack_padded_sequence(steps, lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, padding_value=-1e4)
        return self.output(states.max(1).values)

    def training_step(self, batch, index):
        return nn.functional.cross_entropy(self(*batch[:-1]), batch[-1])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), self.settings["lr"])


def loader(sequences, labels, batch_size, shuffle):
    lengths = np.diff(sequences.offsets).tolist()
    ids = torch.from_numpy(sequences.ids).long().split(lengths)
    vectors = torch.from_numpy(sequences.vectors[sequences.vector_rows]).split(lengths)

    def collate(posts):
        ids, vectors, labels = zip(*posts, strict=True)
        lengths = torch.tensor([max(len(post), 1) for post in ids])
        return pad_sequence(ids, True), pad_sequence(vectors, True), lengths, torch.tensor(labels)

    return DataLoader(
        list(zip(ids, vectors, labels, strict=True)), batch_size, shuffle, collate_fn=collate
    )


def race(model, overrides, epochs):
    """For us and then the textbook: seconds to train, seconds to predict, and macro F1."""
    setup = experiment(
        f"model={model}", "features=glove", f"trainer.max_epochs={epochs}", *overrides
    )
    setup.trainer.lightning = {"limit_val_batches": 0}
    data = PostData(setup, setup.load_corpus())
    module, trainer = assemble(data, [], False, Path(tempfile.mkdtemp()))
    trainer.callbacks.clear()  # the textbook loop does not validate either
    test = Posts(data.corpus.test)
    inputs = data.prepared.transform(test)
    textbook, size, truth = Textbook(setup.model), setup.model.batch_size, test.labels

    ours = [timed(lambda: trainer.fit(module, datamodule=data))[1]]
    scored, seconds = timed(lambda: setup.model.predict(inputs))
    ours += [seconds, f1_score(truth, scored.argmax(1), average="macro")]

    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    batches = loader(data.prepared.inputs, data.train.labels, size, True)
    theirs = [
        timed(
            lambda: Trainer(max_epochs=epochs, accelerator="cpu", **quiet).fit(textbook, batches)
        )[1]
    ]
    batches = loader(inputs, truth, 256, False)
    with torch.no_grad():
        scored, seconds = timed(
            lambda: torch.cat([textbook.eval()(*batch[:-1]) for batch in batches])
        )
    theirs += [seconds, f1_score(truth, scored.argmax(1), average="macro")]
    return len(data.train) * epochs, ours, theirs


if __name__ == "__main__":
    header("model", "posts/s", "textbook", "ratio", "macro F1", "textbook")
    for model in sys.argv[1:] or ["rnn", "cnn_lstm"]:
        runs = [race(model, ["data=airline", f"seed={seed}"], EPOCHS) for seed in range(3)]
        posts, ours, theirs = (np.mean(column, axis=0) for column in zip(*runs, strict=True))
        row(
            model,
            posts / ours[0],
            posts / theirs[0],
            times(theirs[0] / ours[0]),
            ours[2],
            theirs[2],
        )
