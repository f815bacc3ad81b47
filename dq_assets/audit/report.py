"""What `check()` returns."""

import re
from dataclasses import dataclass
from typing import Any

from dq_assets.results import Light, Result, left_out_sentence, light_of


@dataclass(frozen=True)
class Report:
    checks: tuple[Result, ...]
    left_out: tuple[str, ...] = ()  # What the source holds besides its rows, such as a title or a README.

    @property
    def light(self) -> Light:
        return light_of(self.checks)

    @property
    def passed(self) -> bool:
        """Whether the data would be published: green or yellow."""
        return self.light != "red"

    def to_dict(self) -> dict[str, Any]:
        checks = [result.to_dict() for result in self.checks]
        return {"light": self.light, "checks": checks, "left_out": list(self.left_out)}

    def to_junit(self, name: str = "dq check") -> str:
        """Only what makes the light red is a failure or an error; a warning passes, with its text as output."""
        from xml.etree.ElementTree import Element, SubElement, indent, tostring

        root = Element("testsuites")
        suite = SubElement(root, "testsuite", name=name, tests=str(len(self.checks)))
        for result in self.checks:
            case = SubElement(suite, "testcase", name=result.name, classname=name)
            text = "\n".join([result.message, *map(str, result.samples)])
            if result.failed and result.severity == "block":
                SubElement(case, "error" if result.status == "error" else "failure", message=result.message).text = text
            elif result.failed:
                SubElement(case, "system-out").text = f"Warning: {text}"
        suite.attrib |= {f"{kind}s": str(len(suite.findall(f"*/{kind}"))) for kind in ("failure", "error")}
        indent(root)
        # XML cannot hold control characters, even escaped.
        return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "?", tostring(root, "unicode", xml_declaration=True))

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = [f"{result.status:8}{result.name}: {result.message}" for result in self.checks]
        return "\n".join(filter(None, [self.light, *lines, left_out_sentence(self.left_out)]))
