"""The format `xml`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

from bucketwire.records.model import Anchor, Block, Unreadable, too_deep, too_large
from bucketwire.records.options import Settings
from bucketwire.records.source import Source

_DOCTYPE = re.compile(rb"""<!DOCTYPE(?:[^>"']|"[^"]*"|'[^']*')*>""")


def read_xml(source: Source, start: Anchor) -> Iterator[Block]:
    settings = source.settings
    # Without encoding=, the parser goes by the document's own declaration.
    encoding = "utf-8" if settings.encoding else None
    chunks = source.text()
    prolog = _prolog(chunks, encoding, settings.max_record_size)
    if not prolog.removeprefix(b"\xef\xbb\xbf").strip():
        return
    # An element opened by hand gives a hold on the tree as it grows, at no cost per element.
    builder = TreeBuilder()
    tree = _Tree(builder.start("", {}), settings)
    parser = XMLParser(target=builder, encoding=encoding)
    step = max(settings.max_record_size // 8, 1)
    pending = 0
    try:
        for chunk in chain([prolog], chunks):
            for at in range(0, len(chunk), step):
                parser.feed(piece := chunk[at : at + step])
                records, shrunk = tree.harvest(ended=False)
                pending = 0 if shrunk else pending + len(piece)
                if pending > settings.max_record_size:
                    raise too_large(settings.max_record_size, None)
                if records:
                    yield Block(records)
        parser.close()
    except ParseError as error:
        raise _malformed(error.code, error.position[0]) from None
    if records := tree.harvest(ended=True)[0]:
        yield Block(records)
    tree.require_match()


def _malformed(code: int, line: int) -> Unreadable:
    return Unreadable(
        f"not XML: {expat.ErrorString(code)}. Mend it, or check format= and encoding=.", line
    )


def _prolog(chunks: Iterator[bytes], encoding: str | None, limit: int) -> bytes:
    """The chunks up to the root element, less any DOCTYPE.

    With an external DTD in sight, expat would drop unknown entities from attributes in silence.
    """
    guard = expat.ParserCreate(encoding)
    doctypes: list[str] = []

    def doctype(name: str, _system: object, _public: object, has_subset: int) -> None:
        if has_subset:
            raise _has_dtd(guard.CurrentLineNumber)
        doctypes.append(name)

    def root(*_: object) -> None:
        raise StopIteration

    guard.StartDoctypeDeclHandler, guard.StartElementHandler = doctype, root
    head = bytearray()
    try:
        with suppress(StopIteration):
            for chunk in chunks:
                if len(head) > limit:
                    raise too_large(limit, guard.CurrentLineNumber)
                head += chunk
                guard.Parse(chunk)
            # Recent versions of expat put off parsing, even of a DOCTYPE, until told of the end.
            if head.removeprefix(b"\xef\xbb\xbf").strip():
                guard.Parse(b"", True)
    except expat.ExpatError as error:
        raise _malformed(error.code, error.lineno) from None
    except (LookupError, ValueError) as error:
        if guard.ErrorCode != expat.errors.codes[expat.errors.XML_ERROR_UNKNOWN_ENCODING]:
            raise
        raise Unreadable(f"its declared encoding fails ({error}). Give encoding=.", 1) from None
    if not doctypes:
        return bytes(head)
    cleared, count = _DOCTYPE.subn(lambda found: b"\n" * found[0].count(b"\n"), bytes(head), 1)
    if not count:
        raise _has_dtd(None)
    return cleared


def _has_dtd(line: int | None) -> Unreadable:
    return Unreadable("DTDs and their entities are never expanded. Remove the DOCTYPE.", line)


class _Tree:
    """A growing document, from which finished elements are taken away."""

    def __init__(self, holder: Element, settings: Settings) -> None:
        self._holder = holder
        self._limit = settings.max_depth
        self._wanted = (settings.records_at or "").rpartition(":")[2]
        self._matched = ""
        self._passed: dict[str, None] = {}

    def harvest(self, *, ended: bool) -> tuple[list[Any], bool]:
        """The finished records, and whether anything was taken. Only last children can be open."""
        records: list[Any] = []
        parent, depth, shrunk, in_record = self._holder, 1, False, False
        while len(parent):
            if depth > self._limit:
                raise too_deep(self._limit, None)
            if not in_record:
                finished = len(parent) if ended else len(parent) - 1
                self._gather(parent[:finished], depth, records)
                del parent[:finished]
                shrunk = shrunk or finished > 0
                if ended:
                    break
                in_record = self._is_record(parent[-1], depth)
            parent, depth = parent[-1], depth + 1
        return records, shrunk

    def _is_record(self, element: Element, depth: int) -> bool:
        name = _local(element.tag)
        if name == self._matched:
            return True
        if not (name == self._wanted if self._wanted else depth == 2):
            return False
        if self._matched:
            raise Unreadable(
                f"the root holds both <{self._matched}> and <{name}>. "
                "Give records_at= the name of the element that is a record."
            )
        self._matched = name
        return True

    def _gather(self, elements: list[Element], depth: int, records: list[Any]) -> None:
        if elements and depth > self._limit:
            raise too_deep(self._limit, None)
        for element in elements:
            if self._is_record(element, depth):
                records.append(self._value(element, depth))
                continue
            has_value = (element.text or "").strip() or (depth > 1 and element.keys())
            if has_value and len(self._passed) < 20:
                self._passed[_local(element.tag)] = None
            self._gather(list(element), depth + 1, records)

    def require_match(self) -> None:
        if self._passed and not self._matched:
            raise Unreadable(
                f"there is no <{self._wanted or 'child'}> element, but there are values in "
                f"{', '.join(f'<{name}>' for name in self._passed)}. Check records_at=."
            )

    def _value(self, element: Element, depth: int) -> Any:
        value: dict[str, Any] = {}
        for name, attribute in element.items():
            key = f"@{_local(name)}"
            value[key if key == f"@{name}" or _is_free(key, element) else f"@{name}"] = attribute
        text = element.text or ""
        if not len(element):
            return {**value, "#text": text} if value and text.strip() else value or text
        if depth >= self._limit:
            raise too_deep(self._limit, None)
        for child in element:
            if "}" in (name := child.tag):
                name = _local(name)
            item = self._value(child, depth + 1) if len(child) or child.keys() else child.text or ""
            if name not in value:
                value[name] = item
            elif isinstance(value[name], list):
                value[name].append(item)
            else:
                value[name] = [value[name], item]
            if child.tail:
                text += child.tail
        if text := text.strip():
            value["#text"] = text
        return value


def _is_free(key: str, element: Element) -> bool:
    """Whether an attribute can lose its namespace without taking another's name."""
    return sum(f"@{_local(name)}" == key for name in element.attrib) == 1


@lru_cache(maxsize=1024)
def _local(name: str) -> str:
    return name.rpartition("}")[2]
