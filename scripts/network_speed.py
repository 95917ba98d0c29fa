"""Networks beside a textbook Lightning loop with the same layers, batch size and epochs.

Both sides go from text to one trained network, and from text to scores, with the word vectors
already parsed. The textbook takes the better of one thread and all of them.
"""

import os
import re
import sys
import tempfile
from collections import Counter
from functools import cache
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
from sqdl.training.trainer import assemble

EPOCHS = 4
PLAIN_RECIPE = "trainer.validation_size=0.01 features.valence=false model.balance=0"
PLAIN_RECIPE += " model.averaged_epochs=0 model.hide_topics=false cache=false"


@cache
def glove():
    load_vectors(Path(os.environ["SQDL_GLOVE"]))
    return KeyedVectors.load_word2vec_format(os.environ["SQDL_GLOVE"], no_header=True)


class Textbook(LightningModule):
    """Random padded batches and packed sequences, in float32."""

    def __init__(self, like, posts, classes):
        super().__init__()
        self.settings, size = like.settings(), glove().vector_size
        commonest = Counter(word for post in posts for word in post).most_common(5_000)
        self.vocabulary = {word: at for at, (word, _) in enumerate(commonest, 1)}
        self.learned = nn.Embedding.from_pretrained(torch.zeros(5_001, size), freeze=False)
        self.fixed = torch.from_numpy(np.pad(glove().vectors, ((0, 1), (0, 0))))
        self.dropout, self.convolution = nn.Dropout(like.dropout), None
        if isinstance(like, CnnLstm):
            self.convolution = nn.Conv1d(size, like.filters[0], like.kernel_size, padding="same")
            size = like.filters[0]
        self.lstm = nn.LSTM(size, like.hidden_size, batch_first=True, bidirectional=True)
        self.output = nn.Linear(2 * like.hidden_size, classes)

    def loader(self, posts, labels, batch_size, shuffle):
        own, known = self.vocabulary, glove().key_to_index
        ids = [torch.tensor([(own.get(w, 0), known.get(w, -1)) for w in post]) for post in posts]

        def collate(batch):
            ids, labels = zip(*batch, strict=True)
            return pad_sequence(ids, True), torch.tensor([*map(len, ids)]), torch.tensor(labels)

        return DataLoader([*zip(ids, labels, strict=True)], batch_size, shuffle, collate_fn=collate)

    def forward(self, ids, lengths):
        steps = self.dropout(self.learned(ids[..., 0]) + self.fixed[ids[..., 1]])
        if self.convolution:
            pool = self.settings["pool_size"]
            steps = nn.functional.max_pool1d(
                self.convolution(steps.mT).relu(), pool, ceil_mode=True
            ).mT
            lengths = (lengths + pool - 1) // pool
        packed = pack_padded_sequence(steps, lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, padding_value=-1e4)
        return self.output(self.dropout(states.max(1).values))

    def training_step(self, batch, index):
        return nn.functional.cross_entropy(self(*batch[:-1]), batch[-1])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), self.settings["lr"])


def words(table):
    return [re.findall(TOKEN, text.lower()) for text in table["text"]]


def ours(setup, corpus):
    with own_threads():
        data = PostData(setup, corpus)
        module, trainer = assemble(data, [], False, Path(tempfile.mkdtemp()))
        trainer.callbacks.clear()  # the textbook loop does not validate either
        trainer.fit(module, datamodule=data)
    features = data.prepared.features
    return lambda: module.classifier.predict(features.to_sequences(Posts(corpus.test)))


def textbook(setup, corpus):
    posts, epochs = words(corpus.train), setup.trainer.max_epochs
    network = Textbook(setup.model, posts, len(corpus.classes))
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    batches = network.loader(posts, corpus.train["label"], setup.model.batch_size, True)
    Trainer(max_epochs=epochs, accelerator="cpu", **quiet).fit(network, batches)

    @torch.no_grad()
    def predict():
        batches = network.loader(words(corpus.test), corpus.test["label"], 256, False)
        return torch.cat([network.eval()(*batch[:-1]) for batch in batches])

    return predict


def measure(side, model, overrides, epochs):
    """Seconds to train, seconds to predict, and macro F1."""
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


if __name__ == "__main__":
    header("model", "precision", "train (s)", "textbook's", "ratio", "macro F1", "textbook's")
    measure(ours, "rnn", [], 1)  # so that neither side pays for the first imports
    for model in sys.argv[1:] or ["rnn", "cnn_lstm"]:
        theirs = best_textbook(model, ["data=airline"], EPOCHS)
        for precision in ("auto", "32-true"):
            own = measure(ours, model, ["data=airline", f"trainer.precision={precision}"], EPOCHS)
            row(model, precision, own[0], theirs[0], times(theirs[0] / own[0]), own[2], theirs[2])
