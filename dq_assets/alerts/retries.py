"""The retry policy: after a try, whether a message is done, waits, or is given up."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from dq_assets.alerts.outcomes import DELIVERED, REFUSED, REJECTED, UNANSWERED, UNCONFIRMED, Outcome
from dq_assets.clock import now
from dq_assets.ledger.records import Message

_FIRST_WAIT, _LONGEST_WAIT = 15, 1800  # Seconds. Each wait is twice the one before.
_UNANSWERED_WAIT = 600  # It gets only one more try, so the server is given time to recover.
_TIME_TO_FIX = timedelta(days=1)
_FINAL = (DELIVERED, REFUSED, UNCONFIRMED)


def is_due(message: Message, retry_now: bool) -> bool:
    return message.not_before <= now() or (retry_now and message.tries > 0 and UNANSWERED not in _statuses(message))


def finished(message: Message) -> set[str]:
    """The recipients that need no further try."""
    return {recipient for recipient, (status, _) in message.recipients.items() if status in _FINAL}


def record(message: Message, outcomes: Mapping[str, Outcome], held_by: Message | None = None) -> None:
    """Records a try. `held_by` is an earlier message that some recipients must get first."""
    before = {recipient: Outcome(*outcome) for recipient, outcome in message.recipients.items()}
    after = {recipient: outcome for recipient, outcome in before.items() if outcome.status in _FINAL}
    for recipient, outcome in outcomes.items():
        again = outcome.status == UNANSWERED and before.get(recipient) == outcome
        after[recipient] = Outcome(UNCONFIRMED, outcome.reason) if again else outcome
    message.recipients = {recipient: list(outcome) for recipient, outcome in after.items()}
    message.tries, message.last_error = message.tries + 1, explain(after.values())
    pending = _statuses(message).difference(_FINAL)
    message.rejected_since = (message.rejected_since or now()) if pending == {REJECTED} else None
    if held_by:
        message.not_before = held_by.not_before
    elif not pending or (message.rejected_since and now() - message.rejected_since >= _TIME_TO_FIX):
        message.ended_at = now()
    else:
        wait = min(_FIRST_WAIT * 2 ** min(message.tries - 1, 10), _LONGEST_WAIT)
        message.not_before = now() + timedelta(seconds=_UNANSWERED_WAIT if UNANSWERED in pending else wait)


def explain(outcomes: Collection[Outcome]) -> str | None:
    """None if every recipient has the message."""
    reasons = [outcome.reason for outcome in outcomes if outcome.status != DELIVERED]
    share = f"For {len(reasons)} of {len(outcomes)} recipients: " if len(outcomes) > 1 else ""
    return share + " ".join(dict.fromkeys(reasons)) if reasons else None


def state_of(message: Message) -> str:
    if not message.ended_at:
        return "retrying" if message.tries else "waiting"
    if not message.last_error:
        return "sent"
    if DELIVERED in _statuses(message):
        return "partly sent"
    return "unconfirmed" if UNCONFIRMED in _statuses(message) else "given up"


def _statuses(message: Message) -> set[str]:
    return {status for status, _ in message.recipients.values()}
