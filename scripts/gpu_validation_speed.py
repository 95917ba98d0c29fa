"""One validation by the training callback, on a CUDA GPU and on the CPU, for every quantifier.

It fits three copies of the quantifier to held-out probabilities, and scores them on all protocols.
"""

import argparse

import torch
from common import experiment, header, in_turns, row, times

from sqdl.experiments.build import named_quantifier, options
from sqdl.hardware import deterministic_kernels, own_threads
from sqdl.training.data_module import PostData
from sqdl.training.estimator_module import EstimatorModule
from sqdl.training.quantification import Quantification

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("quantifiers", nargs="*", default=options("quantifier"))
parser.add_argument("--samples", type=int, default=1_000)
parser.add_argument("--sample-size", type=int, default=100)
given = parser.parse_args()

sampling = [f"evaluation.samples={given.samples}", f"evaluation.sample_size={given.sample_size}"]
setup = experiment("data=airline", "features=tfidf", *sampling)
data = PostData(setup, setup.load_corpus())
module = EstimatorModule(setup.model, data)
module.training_step(None, 0)
probabilities = module.validation_step(None, 0)


@own_threads()
def on_cpu():
    return Quantification(data).measure(probabilities).scores


@own_threads()
def on_gpu():
    with deterministic_kernels():
        return Quantification(data).measure(probabilities.cuda()).scores


print(f"{torch.cuda.get_device_name()}, {len(probabilities):,} held-out posts")
header("quantifier", "GPU (s)", "CPU (s)", "ratio", "difference in app AE")
for name in given.quantifiers:
    setup.quantifiers = {name: named_quantifier(name)}
    (gpu_scores, gpu), (cpu_scores, cpu) = in_turns([on_gpu, on_cpu], 2)
    difference = abs(gpu_scores["val/app/ae"] - cpu_scores["val/app/ae"])
    row(name, gpu, cpu, times(cpu / gpu), f"{difference:.0e}")
