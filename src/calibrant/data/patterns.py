"""Columns given by patterns, and the groups that they fall into."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from calibrant.data.measured import as_names
from calibrant.errors import CalibrantError
from calibrant.words import count, listing, suggestion

Groups = Mapping[Any, Any] | Sequence[Any]


def split_commas(given: Iterable[str], names: Collection[str] = ()) -> list[str]:
    """Items typed as ``a,b`` or one by one. A name that holds a comma stays whole."""
    return [
        part
        for item in given
        for part in ([item] if item in names else map(str.strip, item.split(",")))
    ]


def expand(patterns: Iterable[str], names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """The columns that names or patterns stand for. No pattern takes a `reserved` one."""
    known, free = set(names), [name for name in names if name not in reserved]
    found: list[str] = []
    for pattern in patterns:
        if not (matches := [pattern] if pattern in known else _matches(pattern, free)):
            problem = "No column matches" if _is_pattern(pattern) else "There is no column"
            raise CalibrantError(f"{problem} '{pattern}'. {suggestion(pattern, names)}")
        found += matches
    return list(dict.fromkeys(found))


def group_of(members: Sequence[str], groups: Groups) -> list[Any]:
    """Each member's group, from any of the ways in which people write that down.

    These are: pieces of the names, one label for each member, a mapping from group to names or
    patterns, and a mapping from name or pattern to group.
    """
    keyed = dict(groups.items()) if hasattr(groups, "items") else {}  # a pandas Series is, too
    if isinstance(groups, Mapping) or keyed.keys() & set(members):
        return _assign(members, _claims_of_mapping(members, keyed))
    given = list(groups) if _is_several(groups) else [groups]
    claims = {piece: _containing(str(piece), members) for piece in given}
    claims = {piece: _unless_longer(piece, claims) for piece in claims}
    if len(given) == len(members) and sorted(map(len, claims.values())) != [1] * len(members):
        return given
    for piece in (piece for piece, taken in claims.items() if not taken):
        raise CalibrantError(
            f"No member has '{piece}' in its name. groups takes pieces of the members' names, or "
            f"one label for each of the {count(len(members), 'member')}."
        )
    return _assign(members, claims)


def _claims_of_mapping(members: Sequence[str], groups: dict[Any, Any]) -> dict[Any, list[str]]:
    def named(patterns: Any) -> list[str]:
        listed = as_names(list(patterns) if _is_several(patterns) else str(patterns))
        return [member for pattern in listed for member in _matches(pattern, members)]

    by_group = {group: named(patterns) for group, patterns in groups.items()}
    by_member: dict[Any, list[str]] = {}
    if not any(map(_is_several, groups.values())):
        for pattern, group in groups.items():
            by_member.setdefault(group, []).extend(named(pattern))
    return max(by_member, by_group, key=lambda claims: len(set().union(*claims.values())))


def _unless_longer(piece: Any, claims: Mapping[Any, list[str]]) -> list[str]:
    """What a piece claims once ``vgg16_bn`` has taken its own from ``vgg16``."""
    longer = [other for other in claims if other != piece and str(piece) in str(other)]
    taken = {member for other in longer for member in claims[other]}
    return [member for member in claims[piece] if member not in taken]


def _assign(members: Sequence[str], claims: Mapping[Any, list[str]]) -> list[Any]:
    homes: dict[str, dict[Any, None]] = {member: {} for member in members}
    for group, taken in claims.items():
        for member in taken:
            homes[member][group] = None
    if homeless := [member for member in members if not homes[member]]:
        raise CalibrantError(f"No group takes {listing(homeless)}. Give every member a group.")
    for member in (member for member in members if len(homes[member]) > 1):
        raise CalibrantError(
            f"'{member}' falls in the groups {listing(homes[member])}. Give it only one."
        )
    return [next(iter(homes[member])) for member in members]


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def _containing(piece: str, names: Sequence[str]) -> list[str]:
    return _matches(piece, names) if _is_pattern(piece) else [n for n in names if piece in n]


def _matches(pattern: str, names: Sequence[str]) -> list[str]:
    """``*`` is any text and ``?`` any character. Brackets are common in headers, so are plain."""
    if pattern in names:
        return [pattern]
    return [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))]
