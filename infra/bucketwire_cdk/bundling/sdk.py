"""Which of botocore's service models a bundle keeps.

The models of some 400 services are most of a bundle's files and of its zipped size. A model is
kept if any bundled code holds its name as a string.
"""

import ast
import re
from collections.abc import Mapping
from pathlib import Path

# The SDK names every service somewhere, but calls only these by itself, for credentials.
_SDK = ("boto3/", "botocore/", "s3transfer/")
_CREDENTIAL_SERVICES = {"signin", "sso", "sso-oidc", "sts"}
_QUOTED_WORD = re.compile(rb"""["']([a-z][a-z0-9-]{1,60})(?=["'])""")
_MODEL = re.compile(r"botocore/data/([^/]+)/")
_CLIENT_MAKERS = {"client", "create_client", "resource"}


def words_in(files: Mapping[str, Path]) -> set[str]:
    code = (f for name, f in files.items() if name.endswith(".py") and not name.startswith(_SDK))
    return {word.decode() for file in code for word in _QUOTED_WORD.findall(file.read_bytes())}


def computes_a_service_name(file: Path) -> bool:
    """Whether the file may ask for a client by a name that it does not spell out."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if (
                name in _CLIENT_MAKERS
            ):
                named = [k.value for k in node.keywords if k.arg in ("service_name", None)]
                if any(not isinstance(value, ast.Constant) for value in (node.args or named)[:1]):
                    return True
    return False


def is_unused_model(path: str, words: set[str]) -> bool:
    model = _MODEL.match(path)
    return model is not None and model[1] not in words and model[1] not in _CREDENTIAL_SERVICES
