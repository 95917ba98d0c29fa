"""Build the static word embeddings that ship in the package.

    pip install "model2vec[distill]"
    python scripts/distil_word_embeddings.py

Each WordPiece token is passed alone through all-MiniLM-L6-v2, and keeps its leading principal
components as 8-bit integers.
"""

from pathlib import Path

from huggingface_hub import snapshot_download
from model2vec.distill import distill

SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
DIMENSIONS = 192
FOLDER = Path(__file__).parents[1] / "src/sqdl/uncertainty/word_embeddings"

source = snapshot_download(SOURCE, revision=REVISION, allow_patterns=["*.json", "*.safetensors"])
# Words are weighted by their rarity in the user's own file, so no weights are built in.
model = distill(source, device="cpu", pca_dims=DIMENSIONS, sif_coefficient=None, quantize_to="int8")
model.config["tokenizer_name"] = SOURCE  # in place of the folder that it was downloaded to
model.normalize = False
model.save_pretrained(FOLDER)
for unneeded in ("README.md", "modules.json"):
    (FOLDER / unneeded).unlink(missing_ok=True)
print(f"{FOLDER}: {sum(file.stat().st_size for file in FOLDER.iterdir()) / 1e6:.1f} MB")
