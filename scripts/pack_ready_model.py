"""Put a run's model into the package, as the ready model NAME.

sqdl train experiment=ready_general hydra.run.dir=outputs/general
python scripts/pack_ready_model.py general outputs/general
"""

import argparse

from sqdl.pipeline.ready import READY_FOLDER, READY_MODELS
from sqdl.pipeline.saving import load_pipeline, save_pipeline

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", choices=READY_MODELS)
parser.add_argument("run")
options = parser.parse_args()

pipeline = load_pipeline(options.run)
folder = READY_FOLDER / options.name
save_pipeline(pipeline, folder)
print(f"{folder}: {sum(file.stat().st_size for file in folder.iterdir()) / 1e6:.1f} MB")
