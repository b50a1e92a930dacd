"""YAML as users write it, with repeated keys and runaway nesting refused."""

import re
from collections.abc import Iterable

import yaml

from varscape.core.errors import InputError

MAX_CHARACTERS = 5_000_000
MAX_DEPTH = 20
MAX_VALUES = 1_000_000


class TextBlock(str):
    """A `|` block that knows which line of its file it starts on."""

    line = 1


class _Loader(yaml.SafeLoader):
    def construct_yaml_str(self, node: yaml.ScalarNode) -> str:
        if node.style != "|":
            return str(node.value)
        block = TextBlock(node.value)
        block.line = node.start_mark.line + 2
        return block


_Loader.add_constructor("tag:yaml.org,2002:str", _Loader.construct_yaml_str)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
# YAML 1.1 takes 1e-3 for text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def parse(text: str, source: str) -> object:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{source} is past the limit of {MAX_CHARACTERS:,} characters.")
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check_nodes(root, source)
        return _unshared(loader.construct_document(root))
    except RecursionError:
        raise InputError(f"{source} is nested past the limit of {MAX_DEPTH} levels.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {str(error).splitlines()[0]}.") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not (key := key.strip()):
            raise InputError(f"--set needs KEY=VALUE, not '{assignment}'.")
        if key in overrides:
            raise InputError(f"--set {key} is repeated. Keep one.")
        overrides[key] = parse(value, f"--set {key}")
    return overrides


def _check_nodes(root: yaml.Node, source: str) -> None:
    pending, values = [(root, 0)], 0
    while pending:
        (node, depth), values = pending.pop(), values + 1
        if depth > MAX_DEPTH:
            raise RecursionError
        if values > MAX_VALUES:
            raise InputError(f"{source} expands past the limit of {MAX_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            _refuse_repeats(node, source)
            pending += [(item, depth + 1) for _, item in node.value]


def _refuse_repeats(mapping: yaml.MappingNode, source: str) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{source}, line {line}: a key must be a plain name.")
        if key.value in lines:
            problem = f"the key '{key.value}' is repeated from line {lines[key.value]}"
            raise InputError(f"{source}, line {line}: {problem}. Keep one.")
        lines[key.value] = line
        if key.tag != "tag:yaml.org,2002:merge":
            key.tag = "tag:yaml.org,2002:str"  # a label such as `no` or `1` is a name too


def _unshared(value: object) -> object:
    """A copy without aliases, so that overriding one place changes no other."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value
