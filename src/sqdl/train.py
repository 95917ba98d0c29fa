"""`python -m sqdl.train`: compose an experiment with Hydra and run it."""

from sqdl.errors import clear_errors
from sqdl.experiments.entry import launch

if __name__ == "__main__":
    with clear_errors():
        launch()
