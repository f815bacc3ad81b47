"""An alert's texts without the values that it quotes from results, errors and incidents."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from dq_assets.privacy.messages import NOTE, without_text

_QUOTING_ERRORS = ("crashed", "check")  # No attempt has their error, so its text cannot be looked up.
_FRAMED = re.compile(r"(Look: .*\nNext: .*\n\n)((?s:.*))(\n\nBlocked downstream: .*(?:\nOwner: .*)?)")
_ENOUGH = 30  # Characters that tell a message from the rest of an alert.


@dataclass(frozen=True)
class AlertMask:
    messages: Mapping[str, str]  # The stored messages that masking changes, and what each becomes.
    incidents: Mapping[int, str]  # Each incident's sentence, masked.

    def __call__(self, kind: str, title: str, body: str) -> tuple[str, str]:
        if body.startswith("Next: dq validate\n"):  # A mistake in a file is found before any row is read.
            return title, body
        if kind in _QUOTING_ERRORS and NOTE not in body:
            framed = _FRAMED.fullmatch(body)
            return title, framed[1] + without_text(framed[2]) + framed[3] if framed else without_text(body)
        return self._text(title), self._text(body)

    def _text(self, text: str) -> str:
        for old, new in self.messages.items():
            text = text.replace(old, new)
        for old, new in self.messages.items():  # An alert may have cut it short.
            alike = next((index for index, char in enumerate(old) if new[index : index + 1] != char), len(old))
            start = old[: max(alike + 1, _ENOUGH)]
            if start in text and start not in new:
                before, _, rest = text.partition(start)
                text = before + new + "".join(rest.partition("\n")[1:])
        # An incident that was evaluated again has another sentence than its alert quotes.
        text = re.sub(r"(Incident (\d+) \([\d-]+\): ).*", self._incident, text)
        return re.sub(r"( drifted on [\d-]+): (.*)", self._title, text)

    def _incident(self, line: re.Match[str]) -> str:
        return line[1] + self.incidents[int(line[2])] if int(line[2]) in self.incidents else line[0]

    def _title(self, line: re.Match[str]) -> str:
        current = any(sentence.startswith(line[2].rstrip("…")) for sentence in self.incidents.values())
        return line[0] if current else line[1]
