"""The limits of `bounded` for YAML, whose parser only a few commands need to import."""

from itertools import islice
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError

from radar_fleet.config.bounded import DEPTH_LIMIT, DIGIT_LIMIT, TOO_DEEP, TOO_LONG

VALUE_LIMIT = 100_000  # on one level, with aliases written out: a few lines can stand for billions


def parse_yaml(text: str, yaml: YAML) -> Any:
    """Raises ValueError, with words that can follow a colon."""
    yaml.max_depth = DEPTH_LIMIT
    try:
        data = yaml.load(text)
    except MaxDepthExceededError:
        raise ValueError(TOO_DEEP) from None
    except (YAMLError, ValueError, TypeError) as error:
        if "digits" in str(error) and isinstance(error, ValueError):  # Python's own, wider limit
            raise ValueError(TOO_LONG) from None
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise ValueError(f"it is not valid YAML{where}") from None
    level = [data]
    for _ in range(DEPTH_LIMIT):
        if any(isinstance(value, int) and abs(value) >= 10**DIGIT_LIMIT for value in level):
            raise ValueError(TOO_LONG)
        level = list(islice((part for value in level for part in _parts(value)), VALUE_LIMIT + 1))
        if len(level) > VALUE_LIMIT:
            raise ValueError(f"it is over the limit of {VALUE_LIMIT:,} values")
        if not level:
            return data
    raise ValueError(TOO_DEEP)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return list(value) if isinstance(value, list | tuple) else []
