"""The hook through which the ledger passes each record that it reads, so that sensitive values can be hidden."""

from dq_assets.ledger.records import Alert, Attempt, DriftDay, Incident, Message


class Mask:
    """This one changes nothing. A project's hides the values of columns that were marked after they were stored."""

    def attempt(self, attempt: Attempt) -> Attempt:
        return attempt

    def alert(self, alert: Alert) -> Alert:
        return alert

    def message(self, message: Message) -> Message:
        return message

    def incident(self, incident: Incident) -> Incident:
        return incident

    def drift_day(self, table: str, day: DriftDay) -> DriftDay:
        return day


UNMASKED = Mask()
