"""Turns a handler into Lambda code, without Docker."""

from bucketwire_cdk.bundling.asset import Bundle, bundle
from bucketwire_cdk.bundling.target import default_architecture, default_runtime

__all__ = ["Bundle", "bundle", "default_architecture", "default_runtime"]
