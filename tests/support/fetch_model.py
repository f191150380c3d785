"""The small real model, downloaded and converted once: `python -m tests.support.fetch_model`."""

from pathlib import Path

from ralph.agents.local import models


def model_path():
    return models.find_model(models.TINY, "agent", Path.cwd(), print).path


if __name__ == "__main__":
    print(model_path())
