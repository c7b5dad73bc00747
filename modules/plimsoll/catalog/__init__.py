"""Finds, inspects, downloads and converts models."""

from plimsoll.catalog.catalog import Catalog

__all__ = ["Catalog"]
