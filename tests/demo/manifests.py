"""What the reference manifests declare, read without the project's own parser."""

from typing import NamedTuple
from xml.etree import ElementTree

from tests.support.shared import shared

LEVELS = {"win:Critical": 1, "win:Error": 2, "win:Warning": 3, "win:Informational": 4, "win:Verbose": 5}


class Declared(NamedTuple):
    provider: str
    id: int
    version: int
    level: int
    task: int
    opcode: int
    keywords: int


def declared_events(name):
    root = ElementTree.parse(shared(f"reference/{name}.xml")).getroot()

    def numbers(tag, attribute):
        return {item.get("name"): int(item.get(attribute), 0) for item in root.iterfind(f".//{{*}}{tag}")}

    tasks, opcodes, keywords = (
        numbers("task", "value"),
        numbers("opcode", "value"),
        numbers("keyword", "mask"),
    )
    return [
        Declared(
            root.find(".//{*}provider").get("guid").strip("{}").lower(),
            int(event.get("value")),
            int(event.get("version")),
            LEVELS.get(event.get("level"), 0),
            tasks.get(event.get("task"), 0),
            opcodes.get(event.get("opcode"), 0),
            sum(keywords.get(keyword, 0) for keyword in event.get("keywords", "").split()),
        )
        for event in root.iterfind(".//{*}event")
    ]
