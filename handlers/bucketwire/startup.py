"""Keeps the cold start short."""

import gc
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def loading() -> Iterator[None]:
    """Pause the collector: a library or an API model is many new objects and no garbage."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def model_reader() -> Any:
    """Reads botocore's API models into plain dicts, twice as fast as into its ordered ones."""
    from botocore.loaders import JSONFileLoader

    class ModelReader(JSONFileLoader):  # type: ignore[misc]
        def _load_file(self, path: str, opener: Callable[..., Any]) -> Any:
            try:
                with opener(path, "rb") as file:
                    return json.load(file)
            except FileNotFoundError:
                return None

    return ModelReader()
