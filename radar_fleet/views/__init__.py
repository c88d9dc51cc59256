"""Read models that every face shares. Their text is raw: each face makes it safe its own way."""

from typing import Any

Json = dict[str, Any]
