"""Encoders on a CUDA GPU beside sentence-transformers, and the ready model `accurate`.

Both sides go from text to vectors in the CPU's memory, with their weights loaded. Every repeat
has posts of its own, since sqdl would otherwise remember their embeddings.
"""

import polars as pl
import torch
from common import experiment, header, row, timed, times
from sentence_transformers import SentenceTransformer

import sqdl
from sqdl.features.base import Plan
from sqdl.hardware import own_threads
from sqdl.text.posts import Posts

ENCODERS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-base-v2"]
REPEATS = 3
TUNED_BATCHES = [128, 256, 512, 1024]


def real_posts():
    corpus = experiment("data=airline").data.load(0)
    return pl.concat([corpus.train["text"], corpus.test["text"]]).unique(maintain_order=True)


def best_rates(sides, posts):
    """Return each side's most posts a second. They take turns, after a round to warm up."""
    rounds = []
    for repeat in range(1 + REPEATS):
        texts = posts + f" {repeat}"
        rounds.append([timed(lambda: side(texts))[1] for side in sides])  # noqa: B023
    return [len(posts) / min(seconds) for seconds in zip(*rounds[1:], strict=True)]


def our_encoder(name, posts):
    encoder = experiment("features=encoder", f"features.name={name}").features
    encoder.plan(Plan("vectors", english=True, use_cache=False))
    encoder.fit(Posts(posts[:1_000].to_frame()), 0)
    return encoder


def their_encoder(name, dtype, batch_size, like):
    model = SentenceTransformer(name, device="cuda").to(dtype)
    model.max_seq_length = like.max_length
    return lambda texts: model.encode((like.prefix_ + texts).to_list(), batch_size=batch_size)


def compare_encoder(name, posts):
    encoder = our_encoder(name, posts)

    @own_threads("cuda")
    def ours(texts):
        return encoder.to_vectors(Posts(texts.to_frame()))

    default = their_encoder(name, torch.float32, 32, encoder)
    tuned = [their_encoder(name, torch.bfloat16, size, encoder) for size in TUNED_BATCHES]
    own, by_default, *if_tuned = best_rates([ours, default, *tuned], posts)
    row(name, own, by_default, times(own / by_default), max(if_tuned), times(own / max(if_tuned)))
    return by_default, max(if_tuned)


if __name__ == "__main__":
    posts = real_posts()
    print(f"{torch.cuda.get_device_name()}, {len(posts):,} posts")
    header("encoder", "posts/s", "default `encode`", "ratio", "bfloat16, best batch", "ratio")
    by_default, if_tuned = [compare_encoder(name, posts) for name in ENCODERS][-1]

    # Theirs only encodes, whereas `accurate` also reads the words, classifies and quantifies.
    model = sqdl.load("accurate", device="cuda")
    [own] = best_rates([lambda texts: model.quantify(texts.to_frame(), encode_all=True)], posts)
    row(
        "all of `accurate`",
        own,
        by_default,
        times(own / by_default),
        if_tuned,
        times(own / if_tuned),
    )
