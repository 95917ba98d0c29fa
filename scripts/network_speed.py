"""Networks beside a textbook Lightning loop with the same layers, batch size and epochs.

Both sides go from text to one trained network, and from text to scores, with the word vectors
already parsed. On a CPU, the textbook takes the better of one thread and all of them. With --gpu,
it has a fused optimiser and takes the best of float32 and mixed precision, with and without
processes that load its batches.
"""

import argparse
import os
import re
import tempfile
from collections import Counter
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import TOKEN, experiment, header, row, timed, times
from gensim.models import KeyedVectors
from pytorch_lightning import LightningModule, Trainer
from sklearn.metrics import f1_score
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
from torch.utils.data import DataLoader

from sqdl.features.vector_files import load_vectors
from sqdl.hardware import own_threads, torch_threads
from sqdl.models.recurrent import CnnLstm
from sqdl.text.posts import Posts
from sqdl.training.data_module import PostData
from sqdl.training.trainer import assemble, on_device

EPOCHS = 4
PLAIN_RECIPE = "trainer.validation_size=0.01 features.valence=false model.balance=0"
PLAIN_RECIPE += " model.averaged_epochs=0 model.hide_topics=false cache=false"


@cache
def glove():
    load_vectors(Path(os.environ["SQDL_GLOVE"]))
    return KeyedVectors.load_word2vec_format(os.environ["SQDL_GLOVE"], no_header=True)


class Textbook(LightningModule):
    """Random padded batches and packed sequences."""

    def __init__(self, like, posts, classes):
        super().__init__()
        self.settings, size = like.settings(), glove().vector_size
        commonest = Counter(word for post in posts for word in post).most_common(5_000)
        self.vocabulary = {word: at for at, (word, _) in enumerate(commonest, 1)}
        self.learned = nn.Embedding.from_pretrained(torch.zeros(5_001, size), freeze=False)
        self.register_buffer("fixed", torch.from_numpy(np.pad(glove().vectors, ((0, 1), (0, 0)))))
        self.dropout, self.convolution = nn.Dropout(like.dropout), None
        if isinstance(like, CnnLstm):
            self.convolution = nn.Conv1d(size, like.filters[0], like.kernel_size, padding="same")
            size = like.filters[0]
        self.lstm = nn.LSTM(size, like.hidden_size, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * like.hidden_size, classes)

    def loader(self, posts, labels, batch_size, shuffle, **options):
        own, known = self.vocabulary, glove().key_to_index
        ids = [torch.tensor([(own.get(w, 0), known.get(w, -1)) for w in post]) for post in posts]

        def collate(batch):
            ids, labels = zip(*batch, strict=True)
            # Packing needs the lengths on the CPU, where Lightning leaves a NumPy array.
            return pad_sequence(ids, True), np.array([*map(len, ids)]), torch.tensor(labels)

        pairs = [*zip(ids, labels, strict=True)]
        return DataLoader(pairs, batch_size, shuffle, collate_fn=collate, **options)

    def forward(self, ids, lengths):
        steps = self.dropout(self.learned(ids[..., 0]) + self.fixed[ids[..., 1]])
        if self.convolution:
            pool = self.settings["pool_size"]
            steps = nn.functional.max_pool1d(
                self.convolution(steps.mT).relu(), pool, ceil_mode=True
            ).mT
            lengths = (lengths + pool - 1) // pool
        lengths = torch.from_numpy(lengths)
        packed = pack_padded_sequence(steps, lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, padding_value=-1e4)
        return self.output(self.dropout(states.max(1).values))

    def training_step(self, batch, index):
        return nn.functional.cross_entropy(self(*batch[:-1]), batch[-1])

    def configure_optimizers(self):
        fused = True if self.device.type == "cuda" else None
        return torch.optim.AdamW(self.parameters(), self.settings["lr"], fused=fused)


def words(table):
    return [re.findall(TOKEN, text.lower()) for text in table["text"]]


def ours(setup, corpus):
    with own_threads():
        data = PostData(setup, corpus)
        module, trainer = assemble(data, [], False, Path(tempfile.mkdtemp()))
        trainer.callbacks.clear()  # the textbook loop does not validate either
        with on_device(trainer, setup.trainer):
            trainer.fit(module, datamodule=data)
    features = data.prepared.features
    return lambda: module.classifier.predict(features.to_sequences(Posts(corpus.test)))


def textbook(setup, corpus, precision="32-true", workers=0):
    posts, epochs = words(corpus.train), setup.trainer.max_epochs
    network = Textbook(setup.model, posts, len(corpus.classes))
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    accelerator = setup.trainer.accelerator
    loading = {"num_workers": workers, "persistent_workers": workers > 0, "pin_memory": workers > 0}
    batches = network.loader(posts, corpus.train["label"], setup.model.batch_size, True, **loading)
    trainer = Trainer(
        max_epochs=epochs, accelerator=accelerator, devices=1, precision=precision, **quiet
    )
    trainer.fit(network, batches)

    @torch.no_grad()
    def predict():
        batches = network.loader(words(corpus.test), corpus.test["label"], 256, False)
        return torch.cat([network.eval()(*batch[:-1]) for batch in batches])

    return predict


def measure(side, model, overrides, epochs):
    """Return the seconds to train, the seconds to predict, and the macro F1.

    Lightning ends by moving the network to the CPU, so the time includes all of a GPU's work.
    """
    recipe = [f"model={model}", "features=glove", f"trainer.max_epochs={epochs}"]
    setup = experiment(*recipe, *PLAIN_RECIPE.split(), *overrides)
    setup.trainer.lightning = {"limit_val_batches": 0}
    corpus, _ = setup.load_corpus(), glove()
    torch.manual_seed(setup.seed)
    predict, training = timed(lambda: side(setup, corpus))
    scored, predicting = timed(predict, 3)
    return training, predicting, f1_score(corpus.test["label"], scored.argmax(1), average="macro")


def best_textbook(*job):
    with torch_threads(1):
        single = measure(textbook, *job)
    return (*np.minimum(single, measure(textbook, *job))[:2], single[2])


def compare_on_cpu(models, epochs):
    measure(ours, "rnn", [], 1)  # so that neither side pays for the first imports
    for model in models:
        theirs = best_textbook(model, ["data=airline"], epochs)
        for precision in ("auto", "32-true"):
            own = measure(ours, model, ["data=airline", f"trainer.precision={precision}"], epochs)
            row(model, precision, own[0], theirs[0], times(theirs[0] / own[0]), own[2], theirs[2])


def compare_on_gpu(models, epochs, repeats):
    """Each side's best time counts. They take turns, after a round that loads the GPU's kernels."""
    textbooks = [
        partial(textbook, precision=precision, workers=workers)
        for precision, workers in product(["32-true", "16-mixed"], [0, 2])
    ]
    sides = [(ours, ["trainer=gpu", f"trainer.precision={each}"]) for each in ("auto", "32-true")]
    sides += [(side, ["trainer=gpu"]) for side in textbooks]
    for model in models:
        for side, overrides in sides:
            measure(side, model, [*overrides, "data=sanders"], 1)
        rounds = [
            [
                measure(side, model, [*overrides, "data=airline"], epochs)
                for side, overrides in sides
            ]
            for _ in range(repeats)
        ]
        mixed, single, *others = (min(runs) for runs in zip(*rounds, strict=True))
        theirs = min(others)
        for precision, own in (("auto", mixed), ("32-true", single)):
            row(model, precision, own[0], theirs[0], times(theirs[0] / own[0]), own[2], theirs[2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["rnn", "cnn_lstm"])
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--repeats", type=int, default=2, help="of each side, with --gpu")
    given = parser.parse_args()
    header("model", "precision", "train (s)", "textbook's", "ratio", "macro F1", "textbook's")
    if given.gpu:
        compare_on_gpu(given.models, given.epochs, given.repeats)
    else:
        compare_on_cpu(given.models, given.epochs)
