"""Follows a live bucket's events to wherever they go, and says what is wrong on the way."""

from bucketwire.operate.diagnosis.examination import Diagnosis, Finding
from bucketwire.operate.diagnosis.sources import doctor

__all__ = ["Diagnosis", "Finding", "doctor"]
