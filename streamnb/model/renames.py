"""The names of renamed fields.

`renames` maps each former name to the present one, and a name also stands for all that is nested in
it. Of a field's former names, the one that it had first comes first. Its weights are hashed by that
name, so a field that has got its first name back keeps an entry.
"""

from collections.abc import Iterator, Mapping


def is_within(name: str, outer: str) -> bool:
    """Whether this is the field `outer`, or is nested in it."""
    return name == outer or name.startswith(outer + ".")


def moved(name: str, old: str, new: str) -> str:
    return new + name[len(old) :] if is_within(name, old) else name


def present_name(renames: Mapping[str, str], name: str) -> str:
    """
    >>> [present_name({"user": "buyer"}, name) for name in ("user.zip", "buyer.zip", "users")]
    ['buyer.zip', 'buyer.zip', 'users']
    """
    for outer in _outwards(name):
        if outer in renames:
            # When `price` has become `price.net`, `price.tax` is another field.
            if outer == name or not renames[outer].startswith(outer + "."):
                return moved(name, outer, renames[outer])
        elif outer in renames.values():
            break
    return name


def all_names(renames: Mapping[str, str], name: str) -> list[str]:
    """Every name of the field that now has this one, starting with its first."""
    formers = [
        moved(name, outer, former)
        for outer in _outwards(name)
        for former, present in renames.items()
        if present == outer
    ]
    return list(dict.fromkeys([*(n for n in formers if present_name(renames, n) == name), name]))


def with_rename(renames: Mapping[str, str], old: str, new: str) -> dict[str, str]:
    """`old` is a present name.

    >>> with_rename({"a": "b"}, "b", "c"), with_rename({"a": "b"}, "b", "a")
    ({'a': 'c', 'b': 'c'}, {'a': 'a', 'b': 'a'})
    """
    chained = dict.fromkeys(all_names(renames, old), new)
    for former, present in renames.items():
        chained.setdefault(former, moved(present, old, new))
    for former, present in renames.items():
        if former.startswith(old + "."):  # It can now come in the object's new name too.
            chained.setdefault(moved(former, old, new), moved(present, old, new))
    return chained


def _outwards(name: str) -> Iterator[str]:
    """The name, and then that of each object around it."""
    while name:
        yield name
        name = name.rpartition(".")[0]
